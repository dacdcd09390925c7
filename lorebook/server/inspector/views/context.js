// The context that an agent would get for a task, at any budget.

import { get } from "../api.js";
import { el, empty, field, fill, section } from "../dom.js";
import { counted, number } from "../format.js";
import { loader } from "../loader.js";
import { packed } from "../parts/packed.js";
import { addressForm, recordLink, route } from "../route.js";

export function contextView() {
  const slider = el("input", { type: "range", name: "budget", min: 100, max: 6000, step: 50, value: 2000 });
  const budget = el("output.mono");
  const body = el("div.context");
  const load = loader(body, async () => {
    const { values } = route();
    if (!values.task && !values.tags && !values.files)
      return empty("Describe a task to see what an agent would be told.");
    return preview(await get("/context", { ...values, budget: slider.value, explain: true }));
  });
  function changed() {
    fill(budget, counted(Number(slider.value), "token"));
    load();
  }
  const form = addressForm(
    "form.head",
    changed,
    field("task", "Describe a task", { type: "search" }),
    el("div.controls", field("tags", "Tags"), field("files", "Files"), el("label.budget", "Budget", slider, budget)),
  );
  changed();
  return [form, body];
}

function preview({ context, estimatedTokens, budget, choices, selectedIds }) {
  const chosen = ({ id }) => selectedIds.includes(id);
  const list = (title, items) =>
    items.length > 0 && section(`${title} · ${items.length}`, el("ul", items.map(choiceRow)));
  return el(
    "div.preview",
    section(`${number(estimatedTokens)} of ${counted(budget, "token")}`, packed(context)),
    el(
      "div",
      list("Chosen", choices.filter(chosen)),
      list(
        "Left out",
        choices.filter((choice) => !chosen(choice)),
      ),
    ),
  );
}

function choiceRow({ id, title, shown, why }) {
  return el(
    "li.row.chosen",
    el("p.line", recordLink("a.item", id, title || id), el("span.dim", shown)),
    el("p.dim", why),
  );
}
