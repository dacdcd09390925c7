// One hit of a search.

import { el, fill, marked } from "../dom.js";
import { day } from "../format.js";
import { recordLink } from "../route.js";
import { flag, standing, tagLink, typeLabel } from "./labels.js";
import { explanation, scoreBar } from "./score.js";

/**
 * `moved` is how many places it rose against the full pipeline, or null if that did not list it.
 * `inFull` fetches the hit again with its paired words, which take too long to find while typing.
 */
export function hitRow(hit, { rank, moved, longest, inFull }) {
  const isRecord = hit.kind === "memory" || hit.kind === "task";
  const details = el("div.details.explanation", { hidden: true }, explanation(hit));
  const score = el(
    "button.score",
    { "aria-expanded": "false", "aria-label": `Explain the score, ${hit.score.toFixed(2)}`, onclick: toggle },
    scoreBar(hit, longest),
    el("span.mono", hit.score.toFixed(2)),
  );
  async function toggle() {
    details.hidden = !details.hidden;
    score.ariaExpanded = !details.hidden;
    fill(details, explanation((await inFull(hit).catch(() => null)) ?? hit));
  }
  return el(
    "li.row.hit",
    el("span.rank", rank, movement(moved)),
    recordLink("a.item.title", hit.id, hit.heading || hit.id),
    score,
    hit.kind === "code" ? el("pre.snippet.mono", numbered(hit)) : el("p.snippet", marked(hit.snippet, hit.highlights)),
    el(
      "p.meta",
      typeLabel(hit),
      isRecord ? standing(hit.stale ? { ...hit, status: "active" } : hit) : el("span", hit.location ?? (hit.untrusted ? hit.id : hit.id.slice(0, 10))),
      ["weak", "stale", "untrusted"].filter((name) => hit[name]).map(flag),
      hit.time && el("span", day(hit.time)),
      hit.tags.map(tagLink),
      hit.also.map(({ id, title }) => recordLink("a", id, `also: ${title}`)),
    ),
    details,
  );
}

function numbered({ snippet, snippetLines }) {
  const width = String(Math.max(...snippetLines)).length;
  const line = (text, at) => `${String(snippetLines[at] ?? "").padStart(width)}  ${text}`;
  return snippet.split("\n").map(line).join("\n");
}

function movement(moved) {
  const title = "Against the ranking with every stage on";
  if (moved === null) return el("small.up", { title }, "new");
  return (
    moved !== 0 && el(moved > 0 ? "small.up" : "small.down", { title }, `${moved > 0 ? "↑" : "↓"}${Math.abs(moved)}`)
  );
}
