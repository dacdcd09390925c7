// What needs a person: conflicts and stale memories, each settled in a click.

import { get, send } from "../api.js";
import { byId, el, empty, notice, section } from "../dom.js";
import { day, shortId } from "../format.js";
import { loader } from "../loader.js";
import { evidence } from "../parts/evidence.js";
import { flag, standing, typeLabel } from "../parts/labels.js";
import { recordLink } from "../route.js";
import { toast } from "../toast.js";

export function countReview({ total }) {
  byId("to-review").textContent = total;
  byId("to-review").hidden = !total;
}

export function reviewView(project) {
  const body = el("div.review");
  const load = loader(body, async () => {
    const queue = await get("/inspector/review");
    const { conflicts, stale, total } = queue;
    countReview(queue);
    if (!total) return empty("Nothing to review: no memories conflict, and all evidence matches the code.");
    return [
      project.readOnly && notice("This server is read-only, so nothing can be settled here."),
      conflicts.length > 0 &&
        section(
          "Conflicts",
          conflicts.map((conflict) => conflictCase(conflict, action)),
        ),
      stale.length > 0 &&
        section(
          "Stale memories",
          stale.map((record) => staleCase(record, action)),
        ),
      total > conflicts.length + stale.length && notice("More follow as you settle these."),
    ];
  });

  function reload() {
    dispatchEvent(new Event("records-changed"));
    return load();
  }

  /** A button that settles a case. The focus then goes to the case that takes its place. */
  function action(label, done, settle, undo) {
    async function onclick({ target, detail }) {
      if (detail > 1) return; // The second click of two would settle the next case.
      const place = [...body.querySelectorAll(".case")].indexOf(target.closest(".case"));
      target.closest(".case").inert = true;
      await settle().then(() => toast(done, undo && revert), report);
      await reload();
      const cases = body.querySelectorAll(".case");
      (cases[Math.min(place, cases.length - 1)]?.querySelector(".item") ?? byId("view")).focus();
    }
    const report = (error) => toast(error.message);
    const revert = () => undo().then(reload, report);
    return el("button", { onclick, disabled: project.readOnly }, label);
  }
  load();
  return body;
}

function claim(record, rival = record) {
  return [
    recordLink("a.item.title", record.id, against(record.title, rival.title)),
    el("p.text", against(record.statement, rival.statement)),
    el(
      "p.meta",
      typeLabel(record),
      standing(record),
      el("span", day(record.createdAt)),
      el("span.mono", shortId(record.id)),
    ),
  ];
}

function conflictCase({ id, possible, condition, sides }, action) {
  const path = `/conflicts/${encodeURIComponent(id)}`;
  const settle = (label, done, choice) =>
    action(
      label,
      done,
      () => send("POST", path, choice),
      () => send("POST", path, { undo: true }),
    );
  const side = (record, at) =>
    el(
      "div.side",
      claim(record, sides[1 - at]),
      settle("Keep this one", `Kept “${record.title}” and superseded the other.`, { keep: record.id }),
    );
  return el(
    "article.case",
    el(
      "header",
      flag(possible ? "possible conflict" : "conflict"),
      el("span.dim", condition),
      settle("Keep both", "Kept both.", { keep: "both" }),
    ),
    el("div.sides", sides.map(side)),
  );
}

/** The text with the words marked that the other lacks, unless the two have little in common. */
function against(text, other) {
  const split = (whole) => whole.split(/([\p{L}\p{N}]+)/u); // Every second piece is a word.
  const [pieces, theirs] = [split(text), new Set(split(other.toLowerCase()))];
  const own = (piece, at) => at % 2 === 1 && !theirs.has(piece.toLowerCase());
  const alike = pieces.filter(own).length <= pieces.length / 6;
  return pieces.map((piece, at) => (alike && own(piece, at) ? el("mark", piece) : piece));
}

function staleCase(record, action) {
  const update = (changes) => () => send("PATCH", `/records/${record.id}`, changes);
  const name = `“${record.title}”`;
  const remaining = record.evidence.map(({ today }) => today).filter(Boolean);
  const gone = remaining.length < record.evidence.length;
  const cited = remaining.length ? { evidence: remaining } : { clear: ["evidence"] };
  const confirm = update({ confirm: true, ...(gone && cited) });
  const invalidate = update({ status: "invalidated", reason: "Reviewed: no longer true" });
  return el(
    "article.case",
    el(
      "div.side",
      claim(record),
      record.evidence.filter((item) => item.stale).map(evidence),
      el(
        "div.controls",
        action(gone ? "Still true, without that code" : "Still true", `Confirmed ${name}.`, confirm),
        action(
          "No longer true",
          `Invalidated ${name}.`,
          invalidate,
          update({ status: record.status, reason: "Undone" }),
        ),
      ),
    ),
  );
}
