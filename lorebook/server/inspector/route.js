// The page's state, kept in its address: `#/view?name=value&record=id`.

import { queryString } from "./api.js";
import { el, options } from "./dom.js";

/** `values` are the view's. The `panel` beside it shows a `record`, opened `at` some lines, or a `form`. */
export function route() {
  const [view, query] = location.hash.slice(2).split("?");
  const { record, at, form, cite, ...values } = Object.fromEntries(new URLSearchParams(query));
  return { view: view || "search", values, panel: { record, at, form, cite } };
}

export const address = ({ view, values, panel }) => `#/${view}${queryString({ ...values, ...panel })}`;

export function openPanel(panel) {
  location.hash = address({ ...route(), panel });
}

/** Change some of the view's values. Back does not step through them. */
export function setValues(changed) {
  history.replaceState(null, "", address({ ...route(), values: { ...route().values, ...changed } }));
  dispatchEvent(new Event("hashchange"));
}

/** A link that opens a record beside the view. `target` is its id, or `{ record, at }` and attributes of the link. */
export function recordLink(selector, target, ...children) {
  const { record, at, ...attributes } = typeof target === "string" ? { record: target } : target;
  const href = address({ ...route(), panel: { record, at } });
  const marks = { "data-record": record, "aria-current": record === route().panel.record ? "true" : null };
  return el(selector, { href, ...marks, ...attributes }, ...children);
}

// Controls that mirror one of the view's values.

export const bound = (name, usual = "") => ({
  name,
  value: route().values[name] ?? usual,
  oninput: ({ target }) => setValues({ [name]: target.value }),
});

export const field = (name, label, attributes = {}) =>
  el("input", { ...bound(name), placeholder: label, "aria-label": label, autocomplete: "off", ...attributes });

export const select = (name, any, values) =>
  el("select", { ...bound(name), "aria-label": any }, options([["", any], ...values], route().values[name]));
