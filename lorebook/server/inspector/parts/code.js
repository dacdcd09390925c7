// A file's lines, some of which are marked. A click on a number marks that line, and one with Shift extends the mark.

import { el } from "../dom.js";
import { number } from "../format.js";
import { useLayoutEffect, useMemo, useRef, useState } from "../vendor/preact-hooks.js";
import { highlighted } from "./highlighting.js";

/** `offer` makes the controls for the marked lines, from their place and the revision of the file shown. */
export function Code({ file: { path, revision, first, lines, total }, passage, offer }) {
  const [[start, end], setMarked] = useState(passage);
  const coloured = useMemo(() => highlighted(lines, path), [lines.join("\n"), path]);
  const frame = useRef();
  useLayoutEffect(() => {
    const line = frame.current.querySelector(".passage");
    if (line) frame.current.scrollTop = line.offsetTop - 3 * line.offsetHeight;
  }, []);
  function onclick({ target, shiftKey }) {
    const at = Number(target.closest(".gutter")?.textContent);
    if (at) setMarked(shiftKey ? [Math.min(start, at), Math.max(start, at)] : [at, at]);
  }
  const line = (text, at) =>
    el(first + at >= start && first + at <= end ? "div.passage" : "div", el("span.gutter", first + at), text);
  const bound = (label, value, set) =>
    el("input", {
      type: "number",
      "aria-label": label,
      value,
      min: 1,
      max: total,
      oninput: (e) => set(e.target.value),
    });
  return el(
    "div.file",
    offer &&
      el(
        "div.controls",
        "Lines",
        bound("First line", start, (value) => setMarked([value, end])),
        "to",
        bound("Last line", end, (value) => setMarked([start, value])),
        offer({ path, start: Number(start), end: Number(end), fileRevision: revision }),
      ),
    el("pre.code", { ref: frame, tabindex: 0, onclick }, coloured.map(line)),
    lines.length < total &&
      el("p.dim", `Lines ${number(first)} to ${number(first + lines.length - 1)} of ${number(total)}.`),
  );
}
