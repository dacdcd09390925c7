// Describing elements, which Preact keeps the page equal to. A string always becomes text, and is never parsed as HTML.

import { h } from "./vendor/preact.js";

export { h };

/** `el("a.title", { href, onclick }, ...children)`. Attributes are optional. `h(Component, props)` is for components. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return h(tag || "div", { class: classes.join(" ") || undefined, ...attributes }, ...children);
}

export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);

export const byId = (id) => document.getElementById(id);

export const section = (title, ...children) => el("section", el("h3", title), children);

/** A message of the page's or the server's, in which commands are in backticks. */
const message = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", piece) : piece));

export const empty = (text) => el("p.empty", message(text));

export const notice = (text) => el("p.notice", message(text));

export const failure = (error) => error && el("p.error", { role: "alert" }, message(error.message));

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value || value === 0));
  return (
    given.length > 0 &&
    el(
      "dl.facts",
      given.map(([name, value]) => [el("dt", name), el("dd", value)]),
    )
  );
}

/** Text with `[start, end]` ranges marked. The server counts code points, not UTF-16 units. */
export function marked(text, ranges) {
  const characters = [...text];
  let done = 0;
  const upTo = (end) => characters.slice(done, (done = end)).join("");
  return [ranges.map(([start, end]) => [upTo(start), el("mark", upTo(end))]), upTo(characters.length)];
}

/** Options of `[value, label]` pairs or plain values. A `chosen` value that is not among them is added. */
export function options(values, chosen) {
  const pairs = values.map((value) => (Array.isArray(value) ? value : [value, value.replaceAll("_", " ")]));
  if (chosen && !pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
  return pairs.map(([value, label]) => el("option", { key: value, value }, label));
}
