// The board, as columns or as the graph of what waits for what.

import { get } from "../api.js";
import { el, empty, select } from "../dom.js";
import { counted, shortId, words } from "../format.js";
import { loader } from "../loader.js";
import { graph } from "../parts/graph.js";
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
    el("div.choice", { role: "radiogroup", "aria-label": "Show as" }, choice("", "Columns"), choice("graph", "Dependencies")),
    project.boards.length > 1 && select("board", "All boards", project.boards),
  );
  load();
  return [form, body];
}

function drawn({ tasks, total }) {
  if (!total) return empty("No tasks yet. Add one with `lorebook board add`, or a plan with `lorebook board ingest`.");
  const placed = tasks.map((task) => ({ ...task, column: columnOf(task) }));
  return [
    total > tasks.length && el("p.notice", `Showing ${tasks.length} of ${counted(total, "task")}, open ones first.`),
    route().values.as === "graph" ? dependencies(placed) : columns(placed),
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
    el("span.title", task.title),
    el("span.meta", el("span.mono", task.handle || shortId(task.id)), urgent && el("span.flag", task.priority), more),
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

function dependencies(tasks) {
  const cards = new Map(tasks.map((task) => [task.id, card(task, el("span", words(task.column)))]));
  const needs = (task) => task.dependsOn.map(({ id }) => id).filter((id) => cards.has(id));
  const edges = tasks.flatMap((task) => needs(task).map((id) => [cards.get(id), cards.get(task.id)]));
  const placed = layers(tasks, needs).map((layer) => layer.map((task) => cards.get(task.id)));
  return graph("div.dependencies", placed, edges);
}

/** Each task goes to the right of all that it needs, and as level with them as the others allow. */
function layers(tasks, needs) {
  const rows = new Map();
  const needed = new Set(tasks.flatMap(needs));
  const level = (task) =>
    needs(task).length
      ? needs(task).reduce((sum, id) => sum + (rows.get(id) ?? 0), 0) / needs(task).length
      : Number(!needed.has(task.id));
  const result = [];
  for (let left = tasks; left.length; left = left.filter((task) => !rows.has(task.id))) {
    const free = left.filter((task) => needs(task).every((id) => rows.has(id)));
    const layer = (free.length ? free : left).toSorted((a, b) => level(a) - level(b)); // A merge can bring a cycle.
    layer.forEach((task, row) => rows.set(task.id, row));
    result.push(layer);
  }
  return result;
}
