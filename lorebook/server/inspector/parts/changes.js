// What changed in a record: by an event of its history, or since it was shown.

import { el } from "../dom.js";
import { minute, plain, words } from "../format.js";

const LONGEST_VALUE = 160;
const AUTHORS = { inspector: "the inspector", mcp: "an agent", http: "the API" };
const COMPARED = [
  ...["title", "statement", "details", "status", "tags", "files", "expires", "importance", "metadata"],
  ...["priority", "criteria", "waitingFor", "reason"],
];

/** The command line and Python programs leave no name. */
export function author({ agent, data }) {
  const named = String(data?.author ?? "");
  return named === "inspector" ? AUTHORS[named] : agent || (Object.hasOwn(AUTHORS, named) ? AUTHORS[named] : named);
}

function brief(name, value) {
  const short = {
    evidence: (item) => `${item.path}:${item.start}-${item.end}`,
    links: (item) => plain(item).slice(0, -28),
  };
  if (name === "verified_at" && value) return minute(value);
  if (name === "verified_commit" && value) return String(value).slice(0, 7);
  const text = plain(Object.hasOwn(short, name) && Array.isArray(value) ? value.map(short[name]) : value) || "none";
  return text.replace(new RegExp(`^(.{${LONGEST_VALUE}}).+`, "su"), "$1…");
}

const change = (name, from, to) => el("p.dim", `${words(name)}: `, from != null && [el("del", from), " → "], to);

/** What an event says, and the fields that it changed. A move's message says what its metadata would repeat. */
export function eventDetails({ reason, message, changes = {} }) {
  const fields = Object.entries(changes).filter(([name]) => !(message && changes.status && name === "metadata"));
  return [
    [reason !== "maintenance" && reason, message].map((text) => text && el("p.text", text)),
    fields.map(([name, { from, to }]) => change(name, from == null ? null : brief(name, from), brief(name, to))),
  ];
}

/** The notice that records are no longer as they were shown. `pairs` holds each as it was and as it is. */
export function hasChanged(pairs, ...more) {
  const differences = ([was, is]) => {
    const shown = (record, name) => plain(record[name]) || "none";
    const changed = COMPARED.filter((name) => shown(was, name) !== shown(is, name));
    const [[content, state], [newContent, newState]] = [was, is].map(({ revision }) =>
      revision.split("@").pop().split("."),
    );
    return [
      changed.map((name) => change(name, shown(was, name), shown(is, name))),
      is.kind !== "task" && state !== newState && el("p.dim", "The code that it cites has changed."),
      !changed.length && content !== newContent && el("p.dim", "Its history has the change."),
    ];
  };
  return el("div.changed", { role: "alert" }, el("b", "This has changed."), pairs.map(differences), more);
}
