// The queue of `lorebook review`. Each case is settled with a click or a key.

import { confirm, lacksCode, update, verdict } from "../actions.js";
import { button, byId, el, empty, failure, h, notice, section } from "../dom.js";
import { counted, day, shortId } from "../format.js";
import { refresh } from "../live.js";
import { hasChanged } from "../parts/changes.js";
import { evidence } from "../parts/evidence.js";
import { flag, standing, typeLabel } from "../parts/labels.js";
import { openPanel, recordLink } from "../route.js";
import { announce, report } from "../toast.js";
import { useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";

const keyOf = ({ memories }) =>
  memories
    .slice(0, 2)
    .map(({ id }) => id)
    .join();

export function Review({ project, queue: { data, error } }) {
  const body = useFocusInQueue();
  const order = useRef([]); // A case that arrives goes to the end, so that none moves under the pointer.
  const cases = new Map(data?.cases.map((found) => [keyOf(found), found]));
  order.current = [...new Set([...order.current, ...cases.keys()])].filter((key) => cases.has(key));
  return el(
    "div.review",
    { ref: body },
    failure(error),
    data && [
      data.notices.map(notice),
      data.unreadable.length > 0 &&
        section(
          "Records that cannot be read",
          data.unreadable.map((problem) => el("p.error", problem)),
        ),
      data.total > 0
        ? section(
            counted(data.total, "case"),
            order.current.map((key) => h(Case, { key, project, ...cases.get(key) })),
          )
        : empty("Nothing to review: no memories conflict or repeat each other, and all evidence matches the code."),
      data.total > data.cases.length && notice("More follow as you settle these."),
    ],
  );
}

/** When the case with the focus is settled here, the focus goes to the one that takes its place. */
function useFocusInQueue() {
  const body = useRef();
  const cases = () => [...(body.current?.querySelectorAll(".case") ?? [])];
  const focused = document.activeElement.closest(".case");
  const place = cases().indexOf(focused);
  useLayoutEffect(() => {
    if (place < 0 || focused.isConnected) return;
    // If someone else settled it, a key that was meant for it must not settle the next.
    const next = focused.ariaBusy && cases()[Math.min(place, cases().length - 1)];
    (next?.querySelector(".item") ?? byId("view")).focus({ preventScroll: !next });
  });
  return body;
}

/** It shows the memories as they are now. A verdict names them as they were first shown, until a change is seen. */
function Case({ project, kind, why, memories }) {
  const [seen, setSeen] = useState(memories);
  const [overtaken, setOvertaken] = useState([]);
  const [settling, setSettling] = useState();
  const revisions = memories.map(({ revision }) => revision).join();
  const asSeen = (memory) => seen.find(({ id }) => id === memory.id) ?? memory;
  const changed = memories
    .map((memory) => [asSeen(memory), memory])
    .filter(([was, is]) => was.revision !== is.revision);

  function action(label, key, done, settle, ...about) {
    async function onclick({ detail }) {
      if (detail > 1 || settling === revisions) return; // The second click of two would settle the next case.
      setSettling(revisions);
      try {
        const { warnings } = await settle(...about.map(asSeen));
        announce(done, about[0].id, warnings);
      } catch (error) {
        setSettling();
        if (!error.current?.length) return report(error);
        const current = (memory) => error.current.find(({ id }) => id === memory.id) ?? asSeen(memory);
        setOvertaken(error.current.map((memory) => [asSeen(memory), memory]));
        setSeen(memories.map(current));
        refresh();
      }
    }
    return (
      !project.readOnly &&
      button([label, key && el("kbd", { "aria-hidden": "true" }, key)], onclick, { "data-key": key })
    );
  }

  const [memory, ...others] = memories;
  const acknowledge = button("I have read the change", () => (setSeen(memories), setOvertaken([])));
  const isNews = changed.some(([, is]) => !overtaken.some(([was]) => was.revision === is.revision));
  const edit =
    !project.readOnly &&
    button("Correct it", () => openPanel({ record: memory.id, form: "edit" }), { "data-key": "e" });
  return el(
    "article.case",
    { "aria-busy": settling === revisions ? "true" : null },
    el("header", flag(kind), el("span.dim", why)),
    isNews
      ? hasChanged(changed, acknowledge)
      : overtaken.length > 0 && hasChanged(overtaken, el("p", "Nothing was done. Decide again.")),
    others.length
      ? others.map((other, at) => pair(memory, other, action, at === 0))
      : alone(memory, kind, action, edit),
  );
}

function claim(record, rival, isItem) {
  return [
    recordLink(isItem ? "a.item.title" : "a.title", record.id, against(record.title, rival.title)),
    record.statement !== record.title && el("p", against(record.statement, rival.statement)),
    record.evidence.filter((item) => item.stale).map(evidence),
    el(
      "p.meta",
      typeLabel(record),
      standing(record),
      el("span", day(record.eventAt ?? record.createdAt)),
      el("span.mono", shortId(record.id)),
    ),
  ];
}

/** The keys act on a case's first pair. */
function pair(newer, older, action, isFirst) {
  const saying = (word) => (memory, other) => verdict(word, memory, other);
  const keep = (kept, other, key) =>
    action(
      "Keep this one",
      isFirst && key,
      `Kept “${kept.title}” and superseded the other.`,
      saying("replaces"),
      kept,
      other,
    );
  return [
    el(
      "div.sides",
      el("div.side", claim(older, newer, isFirst), keep(older, newer, "o")),
      el("div.side", claim(newer, older, false), keep(newer, older, "r")),
    ),
    el(
      "footer.controls",
      action("Keep both", isFirst && "b", "Kept both.", saying("both"), newer, older),
      action("They say the same", isFirst && "s", "Folded them into one.", saying("same"), older, newer),
    ),
  ];
}

function alone(memory, kind, action, edit) {
  const name = `“${memory.title}”`;
  const invalidate = (shown) => update(shown, { status: "invalidated", reason: "Reviewed: no longer true" });
  const end = kind === "stale" ? invalidate : (shown) => verdict("ended", shown);
  const holds = ({ revision }) => confirm({ ...memory, revision });
  return [
    el("div.side", claim(memory, memory, true)),
    el(
      "footer.controls",
      action(
        lacksCode(memory) ? "Still true, without that code" : "Still true",
        "y",
        `Confirmed ${name}.`,
        holds,
        memory,
      ),
      action("No longer true", "x", `Retired ${name}.`, end, memory),
      edit,
    ),
  ];
}

/** The text with the words marked that the other lacks, unless the two have little in common. */
function against(text, other) {
  const split = (whole) => whole.split(/([\p{L}\p{N}]+)/u); // Every second piece is a word.
  const [pieces, theirs] = [split(text), new Set(split(other.toLowerCase()))];
  const own = (piece, at) => at % 2 === 1 && !theirs.has(piece.toLowerCase());
  const alike = pieces.filter(own).length <= pieces.length / 6;
  return pieces.map((piece, at) => (alike && own(piece, at) ? el("mark", piece) : piece));
}
