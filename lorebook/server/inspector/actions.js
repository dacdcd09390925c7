// Changes that need no form. Each names the revision that is shown.

import { recordPath, send } from "./api.js";
import { words } from "./format.js";
import { openPanel } from "./route.js";
import { announce, report } from "./toast.js";

export const update = ({ id, revision }, fields) => send("PATCH", recordPath(id), { ...fields, revision });

/** Follow a change to its end, and say how it went. */
export const tell = (record, done, changing) =>
  changing.then(({ warnings }) => announce(`“${record.title}” ${done}.`, record.id, warnings), report);

export function moveTask(task, status) {
  if (status === "blocked") return openPanel({ record: task.id, form: "block" });
  return tell(task, status === "review" ? "is in review" : `is ${words(status)}`, update(task, { status }));
}

export const setPriority = (task, priority) => tell(task, `has ${priority} priority`, update(task, { priority }));

export const verdict = (word, memory, ...others) =>
  send("POST", "/review", {
    id: memory.id,
    verdict: word,
    other: others.map(({ id }) => id),
    revision: [memory, ...others].map(({ revision }) => revision),
  });

export const lacksCode = (memory) => memory.evidence.some(({ today, wholeFile }) => !today && !wholeFile);

/** Confirm a memory against today's code. Evidence whose code is gone is dropped. */
export function confirm(memory) {
  if (!lacksCode(memory)) return verdict("holds", memory);
  const evidence = memory.evidence.map(({ today }) => today).filter(Boolean);
  return update(memory, { confirm: true, ...(evidence.length ? { evidence } : { clear: ["evidence"] }) });
}
