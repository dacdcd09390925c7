// Code in colours. highlight.js answers with HTML, which is read here as text and never given to the browser to parse.

import { el } from "../dom.js";
import hljs from "../vendor/highlight.js";

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
const MOST_CHARACTERS = 200_000;

/** Each line as elements. `name` is a file's path or a language's name. */
export function highlighted(lines, name = "") {
  const [language, code] = [name.split(/[./]/).pop(), lines.join("\n")];
  if (!code || code.length > MOST_CHARACTERS || !hljs.getLanguage(language)) return lines;
  const [open, result] = [[], [[]]];
  for (const piece of hljs.highlight(code, { language, ignoreIllegals: true }).value.split(/(<[^>]*>|\n)/)) {
    if (piece === "\n") result.push([]);
    else if (piece === "</span>") open.pop();
    else if (piece.startsWith("<")) open.push(piece.split('"')[1]);
    else if (piece) {
      const text = piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity]);
      result.at(-1).push(open.length ? el("span", { class: open.at(-1) }, text) : text);
    }
  }
  return result;
}
