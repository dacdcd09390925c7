// The page's state, kept in its address: `#/view?name=value&record=id`.

import { queryString } from "./api.js";
import { el } from "./dom.js";

export function route() {
  const [view, query] = location.hash.slice(2).split("?");
  const { record = "", ...values } = Object.fromEntries(new URLSearchParams(query));
  return { view: view || "search", values, record };
}

export const address = ({ view, values = {}, record }) => `#/${view}${queryString({ ...values, record })}`;

export function openRecord(record) {
  location.hash = address({ ...route(), record });
}

/** A link that opens a record beside whichever view is showing. */
export function recordLink(selector, id, ...children) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openRecord(id);
  }
  const { view, record } = route();
  const marks = { "data-record": id, "aria-current": id === record && "true" };
  return el(selector, { href: address({ view, record: id }), ...marks, onclick }, children);
}

/** A form whose named fields mirror the address. Its checkboxes are ticked unless the address lists them. */
export function addressForm(selector, changed, ...children) {
  const form = el(selector, { onsubmit: (event) => event.preventDefault(), oninput }, children);
  const fields = [...form.elements].filter((field) => field.name);
  const { values } = route();
  for (const field of fields) {
    if (field.type === "checkbox") field.checked = !values[field.name]?.split(",").includes(field.value);
    else if (field.type === "radio") field.checked = field.value === (values[field.name] ?? "");
    else if (field.name in values) field.value = values[field.name];
  }
  function oninput() {
    const given = {};
    for (const { name, type, value, checked } of fields) {
      if (value && (type === "checkbox" ? !checked : type !== "radio" || checked)) (given[name] ??= []).push(value);
    }
    history.replaceState(null, "", address({ ...route(), values: given }));
    changed();
  }
  return form;
}
