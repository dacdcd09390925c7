// One hit of a search.

import { el, marked } from "../dom.js";
import { day } from "../format.js";
import { recordLink } from "../route.js";
import { useEffect, useState } from "../vendor/preact-hooks.js";
import { highlighted } from "./highlighting.js";
import { flag, standing, tagLink, typeLabel } from "./labels.js";
import { explanation, scoreBar } from "./score.js";

/**
 * `moved` is how many places it rose against the full pipeline, or null if that did not list it.
 * `inFull` fetches the hit again with its paired words, which take too long to find while typing.
 */
export function Hit({ hit, rank, moved, longest, inFull }) {
  const [isOpen, setOpen] = useState(false);
  const [full, setFull] = useState();
  useEffect(() => void (isOpen && inFull(hit).then(setFull, () => setFull())), [isOpen, inFull]);
  const isRecord = hit.kind === "memory" || hit.kind === "task";
  const label = `Explain the score, ${hit.score.toFixed(2)}`;
  const place = hit.location ?? (hit.kind === "commit" ? hit.id.slice(0, 10) : hit.id);
  return el(
    "li.row.hit",
    el("span.rank", rank, movement(moved)),
    recordLink(
      "a.item.title",
      { record: hit.id, at: hit.startLine && `${hit.startLine}-${hit.endLine}` },
      hit.heading || hit.id,
    ),
    el(
      "button.score",
      { "aria-expanded": isOpen, "aria-label": label, "data-key": "e", onclick: () => setOpen(!isOpen) },
      scoreBar(hit, longest),
      el("span.mono", hit.score.toFixed(2)),
    ),
    hit.kind === "code"
      ? el("pre.snippet.mono", numbered(hit))
      : el("p.snippet", marked(hit.snippet, hit.highlights)),
    el(
      "p.meta",
      typeLabel(hit),
      isRecord ? standing(hit.stale ? { ...hit, status: "active" } : hit) : el("span", place),
      ["weak", "stale", "lapsed", "untrusted"].filter((name) => hit[name]).map(flag),
      hit.time && el("span", day(hit.time)),
      hit.tags.map(tagLink),
      hit.newer && recordLink("a", hit.newer.id, `newer: ${hit.newer.title}`),
      hit.also.map(({ id, title }) => recordLink("a", id, `also: ${title}`)),
    ),
    isOpen && el("div.details.explanation", explanation(full ?? hit)),
  );
}

function numbered({ snippet, snippetLines, path }) {
  const width = String(Math.max(...snippetLines)).length;
  const line = (text, at) => el("div", el("span.dim", `${String(snippetLines[at] ?? "").padStart(width)}  `), text);
  // Lines are left out between these, so each is coloured by itself.
  return snippet.split("\n").map((text, at) => line(highlighted([text], path), at));
}

function movement(moved) {
  const title = "Against the ranking with every stage on";
  if (moved === null) return el("small.up", { title }, "new");
  return (
    moved !== 0 && el(moved > 0 ? "small.up" : "small.down", { title }, `${moved > 0 ? "↑" : "↓"}${Math.abs(moved)}`)
  );
}
