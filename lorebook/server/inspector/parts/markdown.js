// Markdown as elements, made from markdown-it's tokens. HTML stays text, an image is its description, links are http(s).

import { el } from "../dom.js";
import MarkdownIt from "../vendor/markdown-it.js";
import { highlighted } from "./highlighting.js";

const parser = new MarkdownIt({ html: false, linkify: true });
const FRONT_MATTER = /^---\n([^]*?\n)---(?=\n|$)/;

/** The blocks that touch `passage`, a first and a last line counted from 1, are marked. */
export function markdown(text, passage) {
  const tokens = text && parser.parse(text.replace(FRONT_MATTER, "~~~~yaml\n$1~~~~"), {});
  return tokens && el("div.prose", elements(tokens, passage));
}

function elements(tokens, passage) {
  const open = [{ children: [] }];
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    if (token.nesting > 0) open.push({ token, children: [] });
    else {
      const closed = token.nesting < 0 && open.pop();
      open.at(-1).children.push(closed ? container(closed, passage) : leaf(token, passage));
    }
  }
  return open[0].children;
}

function marks({ map, tag }, passage) {
  const isInside = passage && map && map[0] < passage[1] && map[1] >= passage[0];
  return isInside && /^(p|h\d|li|tr|code)$/.test(tag) ? { class: "passage" } : {};
}

function container({ token, children }, passage) {
  if (token.tag !== "a") return el(token.tag, { ...marks(token, passage), start: token.attrGet("start") }, children);
  const href = token.attrGet("href");
  const outward = { href, title: href, target: "_blank", rel: "noopener noreferrer" };
  return /^https?:\/\//i.test(href) ? el("a", outward, children) : children;
}

function leaf(token, passage) {
  switch (token.type) {
    case "inline":
      return elements(token.children);
    case "softbreak":
      return " ";
    case "hardbreak":
    case "hr":
      return el(token.tag);
    case "code_inline":
      return el("code", token.content);
    case "fence":
    case "code_block": {
      const lines = highlighted(token.content.trimEnd().split("\n"), token.info.trim().split(" ")[0]);
      return el(
        "pre",
        marks(token, passage),
        lines.map((line) => [line, "\n"]),
      );
    }
    case "image":
      return el("span.dim", `[image: ${token.content}]`);
    default:
      return token.content;
  }
}
