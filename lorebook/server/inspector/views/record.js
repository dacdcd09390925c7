// A memory or a task, with what can be done to it.

import { confirm, lacksCode, moveTask, setPriority, tell, update, verdict } from "../actions.js";
import { button, el, facts, failure, h, options, section } from "../dom.js";
import { ago, counted, day, minute, number, plain, shortId, words } from "../format.js";
import { useFetched } from "../live.js";
import { author, eventDetails } from "../parts/changes.js";
import { evidence } from "../parts/evidence.js";
import { recordLine, standing, tagLink, typeLabel } from "../parts/labels.js";
import { markdown } from "../parts/markdown.js";
import { neighbourhood } from "../parts/neighbourhood.js";
import { packed } from "../parts/packed.js";
import { openPanel } from "../route.js";

const TASK_STATUSES = ["pending", "in_progress", "review", "done", "blocked", "cancelled", "deleted"];
const RETIRED = ["invalidated", "superseded", "deleted", "expired"];

export function recordView(project, record) {
  const list = (title, items) =>
    items?.length > 0 &&
    section(
      title,
      el(
        "ul.bullets",
        items.map((item) => el("li", item)),
      ),
    );
  const link = (other) => recordLine(other, el("span.dim", words(other.link)));
  const isTask = record.kind === "task";
  return [
    el(
      "p.meta",
      typeLabel(record),
      standing(record),
      el("span.mono", shortId(record.id)),
      day(record.eventAt ?? record.createdAt),
    ),
    el("h2", record.title),
    record.conflicts?.length > 0 &&
      el("p.notice", el("a", { href: "#/review" }, "It conflicts with another memory. Review →")),
    markdown(record.statement),
    markdown(record.details),
    record.tags.length > 0 && el("p.meta", record.tags.map(tagLink)),
    !project.readOnly && el("div.controls.actions", isTask ? taskActions(project, record) : memoryActions(record)),
    list("Done when", record.criteria),
    list("Constraints", record.constraints),
    record.evidence.length > 0 && section("Evidence", record.evidence.map(evidence)),
    record.links.length > 0 && section("Links", el("ul", record.links.map(link))),
    isTask && record.status !== "deleted" && section("Work package", h(WorkPackage, { id: record.id })),
    section("Neighbourhood", neighbourhood(record)),
    section("Fields", fields(record)),
    record.history.length > 0 && section("History", el("ol.history", record.history.toReversed().map(event))),
  ];
}

const opens = (label, { id }, form, key) => button(label, () => openPanel({ record: id, form }), { "data-key": key });

function memoryActions(memory) {
  if (RETIRED.includes(memory.status))
    return button("Restore", () => tell(memory, "is restored", update(memory, { status: "restore" })));
  return [
    opens("Edit", memory, "edit", "e"),
    opens("Supersede", memory, "supersede"),
    button("Expire now", () => tell(memory, "has expired", verdict("ended", memory))),
    opens("Retire", memory, "retire"),
    memory.status === "potentially_stale" &&
      button(lacksCode(memory) ? "Still true, without that code" : "Still true", () =>
        tell(memory, "is confirmed", confirm(memory)),
      ),
  ];
}

function taskActions({ forms }, task) {
  const choice = (label, value, values, change) => {
    function onchange({ target }) {
      change(task, target.value);
      target.value = value; // Until the server has made the change.
    }
    return el("select", { "aria-label": label, value, onchange }, options(values));
  };
  return [
    opens("Edit", task, "edit", "e"),
    choice("Status", task.status, TASK_STATUSES, moveTask),
    choice("Priority", task.priority, forms.task.find(({ name }) => name === "priority").choices, setPriority),
    task.claim && button("Release the claim", () => tell(task, "is released", update(task, { status: "pending" }))),
  ];
}

function WorkPackage({ id }) {
  const { data, error } = useFetched(`/board/tasks/${encodeURIComponent(id)}/package`);
  if (!data) return failure(error);
  const size = `${number([...data.package].length)} of ${counted(data.budget, "character")}. Looking claims nothing.`;
  return [el("p.dim", size), packed(data.package)];
}

function fields({ claim, ...record }) {
  return facts([
    ...["handle", "board", "priority", "reason", "scope", "importance", "confidence"].map((name) => [
      name,
      record[name],
    ]),
    ...Object.entries(record.metadata ?? {}).map(([name, value]) => [words(name), plain(value)]),
    [
      "claimed",
      claim &&
        [claim.agent && `by ${claim.agent}`, claim.branch && `on ${claim.branch}`, claim.at && ago(claim.at)]
          .filter(Boolean)
          .join(" "),
    ],
    ["outcome", record.outcome?.summary],
    ["changed", record.outcome?.files.join(", ")],
    ["topics", record.topics?.join(", ")],
    ["files", record.files?.join(", ")],
    ["happened", day(record.eventAt)],
    ["created", day(record.createdAt)],
    ["verified", day(record.verifiedAt)],
    ["expires", day(record.expires)],
    ["stored in", el("span.mono", record.path)],
  ]);
}

function event(event) {
  const by = author(event);
  return el(
    "li",
    el("time", minute(event.at)),
    el("div", el("p", words(event.action), by && ` by ${by}`), eventDetails(event)),
  );
}
