// The context that an agent would get for a task, at any budget.

import { get } from "../api.js";
import { el, empty, failure, section } from "../dom.js";
import { counted, number } from "../format.js";
import { useLoaded } from "../live.js";
import { packed } from "../parts/packed.js";
import { bound, field, recordLink, route } from "../route.js";

const USUAL_BUDGET = 2000;

export function Context() {
  const { task, tags, files, budget = USUAL_BUDGET } = route().values;
  const asked = { task, tags, files, budget, explain: true };
  const { data, error, busy } = useLoaded(
    async () => (task || tags || files) && get("/context", asked),
    JSON.stringify(asked),
  );
  const slider = el("input", { type: "range", min: 100, max: 6000, step: 50, ...bound("budget", USUAL_BUDGET) });
  return [
    el(
      "div.head",
      field("task", "Describe a task", { type: "search" }),
      el(
        "div.controls",
        field("tags", "Tags"),
        field("files", "Files"),
        el("label.budget", "Budget", slider, el("output.mono", counted(Number(budget), "token"))),
      ),
    ),
    el(
      "div.context",
      { "aria-busy": busy || null },
      failure(error),
      data ? preview(data) : !error && empty("Describe a task to see what an agent would be told."),
    ),
  ];
}

function preview({ context, estimatedTokens, budget, choices, selectedIds }) {
  const { chosen = [], left = [] } = Object.groupBy(choices, ({ id }) =>
    selectedIds.includes(id) ? "chosen" : "left",
  );
  const list = (title, items) =>
    items.length > 0 && section(`${title} · ${items.length}`, el("ul", items.map(choiceRow)));
  return el(
    "div.preview",
    section(`${number(estimatedTokens)} of ${counted(budget, "token")}`, packed(context)),
    el("div", list("Chosen", chosen), list("Left out", left)),
  );
}

/** The id of a section or a piece of code names its file, which its title may not. */
function choiceRow({ id, title, shown, why }) {
  const isPlace = !/^[0-9a-f-]{36,}$/.test(id) && id !== title;
  return el(
    "li.row.chosen",
    { key: id },
    el("p.line", recordLink("a.item", id, title || id), el("span.dim", shown)),
    isPlace && el("p.mono.dim", id),
    el("p.dim", why),
  );
}
