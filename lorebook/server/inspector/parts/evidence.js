// The code that a memory cites: as it is today, or how it has changed.

import { el } from "../dom.js";
import { counted } from "../format.js";
import { recordLink } from "../route.js";
import { highlighted } from "./highlighting.js";
import { flag } from "./labels.js";

const WITHOUT_CODE = {
  missing: "The file is gone.",
  forbidden: "The file is ignored by git or lies outside the project, so it is not read.",
  unchecked: "Git cannot say whether the file may be read, so it is not.",
};
const SIGNS = { "+": "ins", "-": "del" };

export function evidence({ location, state, stale, today, lines, omitted, diff }) {
  const numbered = (text, at) => el("div", el("span.gutter", today.startLine + at), text);
  const changed = (text) => el(SIGNS[text[0]] ?? "div", el("span.sign", text[0]), text.slice(1));
  const code = diff.length ? diff.map(changed) : highlighted(lines, today?.path).map(numbered);
  const note = stale && !diff.length && lines.length > 0 && "Today's lines; git does not have the cited ones.";
  const file = today && { record: `${today.path}:${today.startLine}`, at: `${today.startLine}-${today.endLine}` };
  const place = file ? recordLink("a.mono", file, location) : el("span.mono", location);
  return el(
    "figure.evidence",
    el("figcaption", place, stale ? flag(state) : el("span.type", state), el("span.dim", note)),
    code.length > 0 && el("pre.code", { tabindex: 0 }, code),
    !today && el("p.dim", WITHOUT_CODE[state] ?? "The lines are gone."),
    omitted > 0 && !diff.length && el("p.dim", `and ${counted(omitted, "more line")}`),
  );
}
