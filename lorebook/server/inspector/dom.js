// Building elements. A string always becomes a text node, so stored text is never parsed as HTML.

/** `el("a.title", { href, onclick }, ...children)`. Attributes are optional; false and null are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const byId = (id) => document.getElementById(id);

export const section = (title, ...children) => el("section", el("h3", title), children);

/** A message of the page's or the server's, in which commands are in backticks. */
const message = (text) => text.split("`").map((piece, at) => (at % 2 ? el("code", piece) : piece));

export const empty = (text) => el("p.empty", message(text));

export const notice = (text) => el("p.notice", message(text));

export const failure = (error) => el("p.error", { role: "alert" }, message(error.message));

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

/** A drop-down list of `[value, label]` pairs or plain values, whose first option, `any`, has no value. */
export function select(name, any, values) {
  const options = values.map((value) => (Array.isArray(value) ? value : [value, value]));
  return el(
    "select",
    { name, "aria-label": any },
    [["", any], ...options].map(([value, label]) => el("option", { value }, label)),
  );
}

export function field(name, label, attributes = {}) {
  return el("input", { name, placeholder: label, "aria-label": label, autocomplete: "off", ...attributes });
}
