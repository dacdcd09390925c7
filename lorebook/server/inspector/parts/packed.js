// A context or a work package, exactly as an agent gets it, with its headings set off.

import { el } from "../dom.js";

export function packed(text) {
  const pieces = text.split(/^(#{1,3} .*)$/m);
  return el("pre.packed", pieces.map((piece, at) => (at % 2 ? el("b", piece) : piece)));
}
