// What each form asks for, and what it sends. The fields follow from the server's operations and its table of types.

import { update } from "../actions.js";
import { send } from "../api.js";
import { day, minute } from "../format.js";

const AT_FIRST_SIGHT = [
  "type",
  "statement",
  "title",
  "tags",
  "evidence",
  "notes",
  "criteria",
  "depends_on",
  "priority",
];
const REASON = { name: "reason", help: "The history keeps it" };

/** A memory's fields, with those of its type in place of `metadata`. */
function memoryFields({ memory, types }, type, isNew) {
  const own = (types[type]?.fields ?? []).map(({ key, required, implied, ...field }) => ({
    ...field,
    name: `metadata.${key}`,
    label: key.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`),
    required: isNew && required && !implied,
    rare: implied || !(required || key === "rationale" || key === "state"),
  }));
  // `update` can only add links, and `supersedes` has a form of its own.
  const offered = memory.filter(({ name, editable }) => (isNew ? name !== "supersedes" : editable && name !== "links"));
  return offered.flatMap((field) => (field.name === "metadata" ? own : ranked(field)));
}

const ranked = (field) => ({ ...field, rare: !AT_FIRST_SIGHT.includes(field.name) });

/** A record's values, under the names of its fields. */
function valuesOf(record) {
  const metadata = Object.entries(record.metadata ?? {}).map(([key, value]) => [`metadata.${key}`, value]);
  const end = record.expires;
  return {
    ...record,
    ...Object.fromEntries(metadata),
    notes: record.statement,
    expires: end && (/T00:00:00(Z|\+00:00)$/.test(end) ? day(end) : minute(end)),
    evidence: record.evidence.filter(({ wholeFile }) => !wholeFile).map(({ cited }) => cited),
    depends_on: record.dependsOn?.map(({ id }) => id),
  };
}

/** The arguments for these values. An empty value means "not given" to the server, so emptying has its own words. */
function argumentsOf(values, isNew) {
  const [given, metadata, clear] = [{}, {}, []];
  for (const [name, value] of Object.entries(values)) {
    if (isNew && !value.length) continue;
    if (name.startsWith("metadata.")) metadata[name.slice("metadata.".length)] = value.length ? value : null;
    else if (value.length) given[name] = value;
    else clear.push(name);
  }
  return { ...given, ...(Object.keys(metadata).length && { metadata }), ...(clear.length && { clear }) };
}

/** The address holds lines that were chosen in an open file as `path:start-end@revision`. */
function chosenLines(cite) {
  const [, path, start, end, fileRevision] = cite.match(/^(.+):(\d+)-(\d+)@(\w+)$/) ?? [];
  return path ? { path, start: Number(start), end: Number(end), fileRevision } : cite;
}

const remember = (values, more) => send("POST", "/records", { ...argumentsOf(values, true), ...more });

/**
 * Each takes `{ forms, record, cite, board }`. `fields` takes the type that is chosen. `save` takes the values of all
 * fields, or with `sendsEdits` only those that were edited.
 */
export const FORMS = {
  memory: ({ forms, cite }) => ({
    heading: "New memory",
    done: "Stored.",
    start: { type: "note", evidence: cite ? [chosenLines(cite)] : [] },
    fields: (type) => memoryFields(forms, type, true),
    save: remember,
  }),
  task: ({ forms, board }) => ({
    heading: "New task",
    done: "Added.",
    start: { board },
    fields: () => forms.task.map((field) => ({ ...ranked(field), ...(field.name === "type" && { rare: true }) })),
    save: (values) => send("POST", "/board/tasks", argumentsOf(values, true)),
  }),
  edit: ({ forms, record }) => ({
    heading: "Edit",
    done: "Saved.",
    start: valuesOf(record),
    sendsEdits: true,
    fields: () => [
      ...(record.kind === "task"
        ? forms.task.filter(({ name, editable }) => editable || name === "notes").map(ranked)
        : memoryFields(forms, record.type, false)),
      REASON,
    ],
    save: ({ notes, reason, ...values }) =>
      update(record, { ...argumentsOf(notes === undefined ? values : { ...values, statement: notes }), reason }),
  }),
  supersede: ({ forms, record }) => ({
    heading: "Supersede with a new memory",
    done: "Superseded.",
    start: { type: record.type, statement: record.statement, tags: record.tags },
    fields: (type) => memoryFields(forms, type, true),
    save: (values) => remember(values, { supersedes: record.id, revision: record.revision }),
  }),
  retire: ({ record }) => ({
    heading: "Retire",
    done: "Retired.",
    start: { status: "invalidated" },
    fields: () => [
      { name: "status", required: true, choices: ["invalidated", "superseded", "deleted"] },
      { ...REASON, required: true },
      { name: "by", label: "superseded by", help: "The id of a memory that is stored already", rare: true },
    ],
    save: (values) => update(record, values),
  }),
  block: ({ record }) => ({
    heading: "Block",
    done: "Blocked.",
    start: {},
    fields: () => [{ name: "reason", help: "What the next agent must wait for", required: true }],
    save: ({ reason }) => update(record, { status: "block", reason }),
  }),
};

export const needsRecord = (form) => !["memory", "task"].includes(form);
