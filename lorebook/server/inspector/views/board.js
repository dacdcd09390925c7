// The board, as columns or as the graph of what waits for what.

import { moveTask, setPriority } from "../actions.js";
import { button, el, empty, failure, notice } from "../dom.js";
import { ago, counted, number, shortId, words } from "../format.js";
import { useFetched } from "../live.js";
import { dependencies } from "../parts/dependencies.js";
import { openPanel, recordLink, route, select, setValues } from "../route.js";
import { useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";

const PAGE = 100;
const ONLY_WITH_TASKS = ["waiting", "cancelled"];
const ONWARD = { pending: "in_progress", in_progress: "review", review: "done", blocked: "pending" };
const BACK = {
  in_progress: "pending",
  review: "in_progress",
  done: "pending",
  blocked: "pending",
  cancelled: "pending",
};
const NEVER_DONE = ["cancelled", "deleted", "missing", "ambiguous"];

export function Board({ project }) {
  const { board, as = "" } = route().values;
  const [limit, setLimit] = useState(PAGE);
  const { data, error } = useFetched("/inspector/board", { board, limit });
  const body = useKeptFocus();
  const moving = useMoves(project);
  const choice = (value, label) =>
    el(
      "label",
      el("input", { type: "radio", name: "as", checked: as === value, oninput: () => setValues({ as: value }) }),
      label,
    );
  const hidden = data?.columns.reduce((sum, { count, tasks }) => sum + count - tasks.length, 0);
  return [
    el(
      "div.head.controls",
      el(
        "div.choice",
        { role: "radiogroup", "aria-label": "Show as" },
        choice("", "Columns"),
        choice("graph", "Dependencies"),
      ),
      (project.boards.length > 1 || board) &&
        select(
          "board",
          "All boards",
          project.boards.map((name) => [name, name]),
        ),
      hidden > 0 && button(`Show more of ${counted(hidden, "other task")}`, () => setLimit(limit * 2)),
      !project.readOnly && button("New task", () => openPanel({ form: "task" }), { class: "end", "data-key": "n" }),
    ),
    failure(error),
    el("div.scroller", { ref: body }, data && drawn(data.columns, as, moving)),
  ];
}

/** A card that changes its column is made anew, and gets the focus back. */
function useKeptFocus() {
  const body = useRef();
  const focused = body.current?.contains(document.activeElement) && document.activeElement.dataset.record;
  useLayoutEffect(() => {
    if (focused && document.activeElement === document.body)
      body.current.querySelector(`[data-record="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  });
  return body;
}

/** The attributes with which cards and columns take drags and keys. A drag rests on the task as it was picked up. */
function useMoves({ readOnly, forms }) {
  const dragged = useRef();
  const [target, setTarget] = useState();
  if (readOnly) return { card: () => ({}), column: () => ({}) };
  const priorities = forms.task.find(({ name }) => name === "priority").choices;
  function press(task, event) {
    const status = event.shiftKey && { ArrowRight: ONWARD, ArrowLeft: BACK }[event.key]?.[task.status];
    const priority = priorities[priorities.indexOf(task.priority) + { "+": -1, "-": 1 }[event.key]];
    if (!(status || priority) || event.repeat || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (status) moveTask(task, status);
    else setPriority(task, priority);
  }
  function drop() {
    dragged.current = null;
    setTarget();
  }
  return {
    target,
    card: (task) => ({
      ondragstart: () => (dragged.current = task),
      ondragend: drop,
      onkeydown: (event) => press(task, event),
    }),
    column(name) {
      const status = name === "ready" || name === "waiting" ? "pending" : name;
      const taking = (act) => (event) => {
        if (!dragged.current) return;
        event.preventDefault(); // Or the browser would follow the card's link.
        if (dragged.current.status !== status) act();
      };
      const over = taking(() => setTarget(name));
      return { ondragenter: over, ondragover: over, ondrop: taking(() => (moveTask(dragged.current, status), drop())) };
    },
  };
}

function drawn(columns, as, moving) {
  if (columns.every(({ count }) => !count))
    return empty("No tasks yet. Add one with `lorebook board add`, or a plan with `lorebook board ingest`.");
  if (as === "graph") {
    const tasks = columns.flatMap(({ name, tasks }) => tasks.map((task) => ({ ...task, column: name })));
    return [
      columns.some(({ count, tasks }) => count > tasks.length) &&
        notice("Only the first tasks of each column are drawn."),
      dependencies(tasks, (task) => card(task, task.column, moving, el("span", words(task.column)))),
    ];
  }
  const column = ({ name, count, tasks }) =>
    el(
      name === moving.target ? "section.column.target" : "section.column",
      { key: name, "aria-label": words(name), ...moving.column(name) },
      el("h3", words(name), " ", el("span.count", number(count))),
      tasks.map((task) => card(task, name, moving)),
    );
  return el("div.columns", columns.filter(({ name, count }) => count || !ONLY_WITH_TASKS.includes(name)).map(column));
}

function card(task, column, moving, more) {
  const isOpen = !["done", "cancelled"].includes(column);
  const { claim, priority } = task;
  return recordLink(
    "a.card.node.item",
    { record: task.id, key: task.id, "data-column": column, ...moving.card(task) },
    el("span.title", { title: task.title }, task.title),
    el(
      "span.meta",
      el("span.mono", task.board !== "default" && `${task.board}/`, task.handle || shortId(task.id)),
      isOpen && priority !== "medium" && el(priority === "low" ? "span.type" : "span.flag", priority),
      more,
      claim && el("span", [claim.agent || "claimed", claim.at && ago(claim.at)].filter(Boolean).join(", ")),
      claim?.quiet && el("span.flag", "gone quiet"),
      task.reason && el("span", task.reason),
      isOpen && task.dependsOn.filter(({ status }) => status !== "done").map((need) => wait(task, need)),
    ),
  );
}

/** A wait on a task that will never be done stands out. */
function wait(task, { name, board, status }) {
  const text = `after ${board && board !== task.board && !name.includes("/") ? `${board}/` : ""}${name}`;
  return NEVER_DONE.includes(status) ? el("span.trouble", `${text}, which is ${status}`) : el("span", text);
}
