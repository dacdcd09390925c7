// The board, as columns or as the graph of what waits for what.

import { get } from "../api.js";
import { el, empty, notice, select } from "../dom.js";
import { counted, shortId, words } from "../format.js";
import { loader } from "../loader.js";
import { dependencies } from "../parts/dependencies.js";
import { addressForm, recordLink, route } from "../route.js";

const COLUMNS = ["waiting", "ready", "in_progress", "blocked", "review", "done", "cancelled"];
const FOLLOW_MILLISECONDS = 3000;
const ALWAYS = ["ready", "in_progress", "done"];

export function boardView(project) {
  const body = el("div.scroller");
  const fetchBoard = () => get("/board", { board: route().values.board });
  let shown = "";
  const load = loader(body, async () => {
    const board = await fetchBoard();
    shown = JSON.stringify(board);
    return drawn(board);
  });

  /** Agents move tasks while one watches. */
  async function follow() {
    if (!body.isConnected) return;
    if (!document.hidden && (await fetchBoard().then(JSON.stringify, () => "")) !== shown) {
      const focused = body.contains(document.activeElement) && document.activeElement.dataset.record;
      await load();
      if (focused) body.querySelector(`[data-record="${CSS.escape(focused)}"]`)?.focus();
    }
    setTimeout(follow, FOLLOW_MILLISECONDS);
  }
  setTimeout(follow, FOLLOW_MILLISECONDS);

  const choice = (value, label) => el("label", el("input", { type: "radio", name: "as", value }), label);
  const form = addressForm(
    "form.head.controls",
    load,
    el(
      "div.choice",
      { role: "radiogroup", "aria-label": "Show as" },
      choice("", "Columns"),
      choice("graph", "Dependencies"),
    ),
    project.boards.length > 1 && select("board", "All boards", project.boards),
  );
  load();
  return [form, body];
}

function drawn({ tasks, total }) {
  if (!total) return empty("No tasks yet. Add one with `lorebook board add`, or a plan with `lorebook board ingest`.");
  const placed = tasks.map((task) => ({ ...task, column: columnOf(task) }));
  return [
    total > tasks.length && notice(`Showing ${tasks.length} of ${counted(total, "task")}, open ones first.`),
    route().values.as === "graph"
      ? dependencies(placed, (task) => card(task, el("span", words(task.column))))
      : columns(placed),
  ];
}

function columnOf({ status, waitingFor }) {
  if (status !== "pending") return status;
  return waitingFor.length ? "waiting" : "ready";
}

function card(task, ...more) {
  const urgent = ["critical", "high"].includes(task.priority) && task.column !== "done";
  const link = recordLink(
    "a.card.node.item",
    task.id,
    el("span.title", { title: task.title }, task.title),
    el(
      "span.meta",
      el("span.mono", task.board !== "default" && `${task.board}/`, task.handle || shortId(task.id)),
      urgent && el("span.flag", task.priority),
      more,
    ),
  );
  link.dataset.column = task.column;
  return link;
}

/** Who holds a task, or what holds it up. */
function note({ column, reason, claim, waitingFor }) {
  if (column === "waiting") return `after ${waitingFor.join(", ")}`;
  return reason ?? [claim?.agent, claim?.quiet && "gone quiet"].filter(Boolean).join(", ");
}

function columns(tasks) {
  const column = (name) => {
    const own = tasks.filter((task) => task.column === name);
    const cards = own.map((task) => card(task, el("span", note(task))));
    const heading = el("h3", words(name), " ", el("span.count", own.length));
    return (own.length > 0 || ALWAYS.includes(name)) && el("section.column", heading, cards);
  };
  return el("div.columns", COLUMNS.map(column));
}
