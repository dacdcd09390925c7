// One record, in the pane beside the view.

import { get } from "../api.js";
import { el, facts, failure, section } from "../dom.js";
import { counted, day, minute, number, plain, shortId, words } from "../format.js";
import { loaded } from "../loader.js";
import { evidence } from "../parts/evidence.js";
import { recordLine, standing, tagLink, typeLabel } from "../parts/labels.js";
import { neighbourhood } from "../parts/neighbourhood.js";
import { packed } from "../parts/packed.js";
import { openRecord } from "../route.js";

const LONGEST_VALUE = 160;

export async function recordView(name) {
  const close = el("button.quiet.close", { onclick: () => openRecord(""), "aria-label": "Close the record" }, "×");
  try {
    const found = await get(`/inspector/records/${encodeURIComponent(name)}`);
    return [close, "history" in found ? body(found) : sourceEntry(found)];
  } catch (error) {
    return [close, failure(error)];
  }
}

/** A section of a document, a commit or a row. */
function sourceEntry(entry) {
  return [
    el("p.meta", typeLabel(entry), el("span.mono", entry.location ?? entry.id), day(entry.time)),
    entry.untrusted && el("p.meta", el("span.flag", "untrusted"), "Text by strangers on GitHub."),
    el("h2", entry.heading || entry.id),
    el(entry.kind === "code" ? "p.text.mono" : "p.text", entry.text),
    entry.files && el("p.text.mono", entry.files.join("\n")),
  ];
}

function body(record) {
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
  return [
    el("p.meta", typeLabel(record), standing(record), el("span.mono", shortId(record.id))),
    el("h2", record.title),
    record.conflicts?.length > 0 &&
      el("p.notice", el("a", { href: "#/review" }, "It conflicts with another memory. Review →")),
    [record.statement, record.details, record.notes].map((text) => text && el("p.text", text)),
    record.tags.length > 0 && el("p.meta", record.tags.map(tagLink)),
    list("Done when", record.criteria),
    list("Constraints", record.constraints),
    record.evidence.length > 0 && section("Evidence", record.evidence.map(evidence)),
    record.links.length > 0 && section("Links", el("ul", record.links.map(link))),
    record.kind === "task" && record.status !== "deleted" && section("Work package", workPackage(record)),
    section("Neighbourhood", neighbourhood(record)),
    section("Fields", fields(record)),
    record.history.length > 0 && section("History", el("ol.history", record.history.toReversed().map(event))),
  ];
}

function workPackage(task) {
  return loaded(async () => {
    const { package: text, budget } = await get(`/board/tasks/${task.id}/package`);
    const size = `${number([...text].length)} of ${counted(budget, "character")}. Looking claims nothing.`;
    return [el("p.dim", size), packed(text)];
  });
}

function fields(record) {
  return facts([
    ...["handle", "board", "priority", "reason", "scope", "importance", "confidence"].map((name) => [
      name,
      record[name],
    ]),
    ...Object.entries(record.metadata ?? {}).map(([name, value]) => [words(name), plain(value)]),
    ["claimed by", [record.claim?.agent, record.claim?.branch].filter(Boolean).join(" on ")],
    ["outcome", record.outcome?.summary],
    ["changed", record.outcome?.files.join(", ")],
    ["topics", record.topics?.join(", ")],
    ["files", record.files?.join(", ")],
    ["created", day(record.createdAt)],
    ["verified", day(record.verifiedAt)],
    ["stored in", el("span.mono", record.path)],
  ]);
}

function event({ at, action, agent, reason, message, changes = {} }) {
  const brief = (value) => plain(value).replace(new RegExp(`^(.{${LONGEST_VALUE}}).+`, "su"), "$1…");
  const change = ([name, { from, to }]) =>
    el("p.dim", `${words(name)}: `, from != null && [el("del", brief(from)), " → "], brief(to));
  return el(
    "li",
    el("time", minute(at)),
    el(
      "div",
      el("p", words(action), agent && ` by ${agent}`),
      [reason, message].map((text) => text && el("p.text", text)),
      Object.entries(changes).map(change),
    ),
  );
}
