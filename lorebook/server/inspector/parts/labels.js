// The small labels that go with a record or a hit.

import { el } from "../dom.js";
import { words } from "../format.js";
import { address, recordLink } from "../route.js";

export const typeLabel = ({ kind, type }) => el("span.type", words(kind && kind !== "memory" ? kind : type));

export const flag = (name) => el("span.flag", words(name));

export const tagLink = (tag) => el("a.tag", { href: address({ view: "search", values: { tags: tag } }) }, `#${tag}`);

/** What is out of the ordinary about a record. */
export function standing({ kind, status, origin }) {
  return [
    status &&
      status !== "active" &&
      (kind === "task" ? el("span.type", words(status)) : flag(status.replace("potentially_", ""))),
    origin && origin !== "project" && el("span.type", origin),
  ];
}

/** A record on one line. */
export function recordLine(record, ...more) {
  const link = recordLink("a.item", record.id, record.title);
  return el("li.row.line", { key: record.id }, link, typeLabel(record), standing(record), more);
}
