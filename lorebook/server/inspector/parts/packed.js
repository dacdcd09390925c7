// A context or a work package, exactly as an agent gets it, with its headings set off.

import { el } from "../dom.js";

export function packed(text) {
  const line = (text) => el(text.startsWith("#") ? "b" : "span", `${text}\n`);
  return el("pre.packed", text.split("\n").map(line));
}
