// Tasks as the graph of what waits for what.

import { el, h, section } from "../dom.js";
import { Graph } from "./graph.js";

/** `card` makes a task's node. */
export function dependencies(tasks, card) {
  const cards = new Map(tasks.map((task) => [task.id, card(task)]));
  const shown = (task) => task.dependsOn.map(({ id }) => id).filter((id) => cards.has(id));
  const needs = new Map(tasks.map((task) => [task.id, shown(task)]));
  const needed = new Set([...needs.values()].flat());
  const waiting = new Set(tasks.filter((task) => task.dependsOn.length).map((task) => task.id));
  const isLinked = (id) => needed.has(id) || waiting.has(id);
  const columns = layers([...cards.keys()].filter(isLinked), needs);
  const alone = [...cards.keys()].filter((id) => !isLinked(id));
  const nodes = columns.map((ids) => ids.map((id) => [id, cards.get(id)]));
  const edges = directEdges(columns.flat(), needs);
  const independent = alone.map((id) => cards.get(id));
  return [
    columns.length > 0 && h(Graph, { selector: "div.dependencies", columns: nodes, edges }),
    alone.length > 0 && el("div.independent", section("Independent", el("div", independent))),
  ];
}

/** Each task goes to the right of all that it needs, and as level with them as the others allow. */
function layers(ids, needs) {
  const rows = new Map();
  const level = (id) =>
    needs.get(id).reduce((sum, need) => sum + (rows.get(need) ?? 0), 0) / (needs.get(id).length || 1);
  const result = [];
  for (let left = ids; left.length; left = left.filter((id) => !rows.has(id))) {
    const free = left.filter((id) => needs.get(id).every((need) => rows.has(need)));
    const layer = (free.length ? free : left).toSorted((a, b) => level(a) - level(b)); // A merge can bring a cycle.
    layer.forEach((id, row) => rows.set(id, row));
    result.push(layer);
  }
  return result;
}

/** The edges that no longer path implies. In `ids`, each task follows those that it needs. */
function directEdges(ids, needs) {
  const ancestors = new Map();
  return ids.flatMap((id) => {
    const implied = new Set(needs.get(id).flatMap((need) => [...(ancestors.get(need) ?? [])]));
    ancestors.set(id, new Set([...implied, ...needs.get(id)]));
    return needs.get(id).flatMap((need) => (implied.has(need) ? [] : [[need, id]]));
  });
}
