// Search as you type.

import { get } from "../api.js";
import { button, el, empty, facts, failure, h, notice, section } from "../dom.js";
import { counted, day, minute, number, plain } from "../format.js";
import { useLoaded } from "../live.js";
import { Hit } from "../parts/hit.js";
import { recordLine } from "../parts/labels.js";
import { barLength } from "../parts/score.js";
import { address, field, openPanel, route, select, setValues } from "../route.js";
import { useState } from "../vendor/preact-hooks.js";

const HITS = 20;
const STATUSES = [
  "active",
  "superseded",
  "invalidated",
  "expired",
  "deleted",
  "pending",
  "in_progress",
  "blocked",
  "done",
];
const FILTERS = ["kinds", "types", "statuses", "tags", "topics", "boards", "origins", "paths", "since", "until"];
const IN_SIGHT = ["query", "kinds", "types", "tags", "off", "personal"];
const ONLY_TAGS = /^\s*(#\p{L}\S*\s*)+$/u;

export function Search({ project }) {
  const { personal, ...values } = route().values;
  // A logged query, which has a `now`, is repeated word for word.
  const tags = !values.now && ONLY_TAGS.test(values.query) && values.query.match(/(?<=#)\S+/g).join();
  const isSearch = Boolean(values.query?.trim() || values.files) && !tags;
  const load = () =>
    isSearch ? searched(values) : listed({ ...values, tags: [values.tags, tags].filter(Boolean).join() });
  const { data, error, busy } = useLoaded(load, JSON.stringify(values), isSearch ? undefined : ["records", "queries"]);
  return [
    h(Controls, { project, values }),
    el(
      "div.results",
      { "aria-busy": busy || null },
      failure(error),
      personal &&
        !project.userStore &&
        notice("This query also searched your user store. `lorebook ui --user-store` includes that."),
      data && (data.found ? hits(data) : start(data)),
    ),
  ];
}

function Controls({ project, values }) {
  const [showsMore, setShowsMore] = useState(false);
  const off = values.off?.split(",") ?? [];
  const named = (names) => names.map((name) => [name, name]);
  const stage = ([name, isOn]) => {
    const oninput = ({ target }) =>
      setValues({ off: (target.checked ? off.filter((other) => other !== name) : [...off, name]).join() });
    const box = el("input", { type: "checkbox", checked: isOn && !off.includes(name), disabled: !isOn, oninput });
    return el("label.stage", { "data-stage": name, title: isOn ? null : "It is off in the settings" }, box, name);
  };
  const chip = ([name, value]) =>
    button(`${name}: ${value} ×`, () => setValues({ [name]: "" }), {
      key: name,
      class: "chip",
      "aria-label": `Remove ${name}: ${value}`,
    });
  const inMore = ["statuses", "boards", "origins", "paths", "since", "until", "why_not"];
  const unseen = Object.entries(values).filter(
    ([name]) => !IN_SIGHT.includes(name) && !(showsMore && inMore.includes(name)),
  );
  const typing = ({ target }) => setValues({ query: target.value, topics: "" }); // A search cannot filter by topic.
  return el(
    "div.head",
    field("query", "Ask in plain words, or #tag", { type: "search", "aria-label": "Search", oninput: typing }),
    el(
      "div.controls",
      select("kinds", "Any kind", project.kinds),
      select("types", "Any type", project.types),
      field("tags", "Tags"),
      button("More", () => setShowsMore(!showsMore), { class: "quiet", "aria-expanded": showsMore }),
      !project.readOnly && button("New memory", () => openPanel({ form: "memory" }), { class: "end", "data-key": "n" }),
    ),
    showsMore &&
      el(
        "div.controls",
        select("statuses", "Any status", STATUSES),
        select("boards", "Any board", named(project.boards)),
        select("origins", "Any origin", ["project", "worktree", "source", ...(project.userStore ? ["user"] : [])]),
        field("paths", "Paths"),
        field("since", "Since", { title: "A date, or like last week" }),
        field("until", "Until", { title: "A date, or like last week" }),
        field("why_not", "Why not this id?"),
      ),
    el("div.controls.applied", unseen.map(chip)),
    el(
      "div.controls.stages",
      { role: "group", "aria-label": "Stages" },
      el("span.dim", "Stages"),
      Object.entries(project.stages).map(stage),
    ),
  );
}

async function searched(values) {
  const asked = { limit: HITS, ...values, query: values.query || " ", log: false };
  const found = await get("/search", { ...asked, explain: true, pairs: false });
  const usual = (values.off ? await get("/search", { ...asked, off: "" }) : found).hits.map((hit) => hit.id);
  let paired;
  const inFull = async (hit) =>
    (await (paired ??= get("/search", { ...asked, explain: true }))).hits.find(({ id }) => id === hit.id);
  return { found, usual, inFull };
}

function hits({ found, usual, inFull }) {
  const longest = Math.max(...found.hits.map(barLength));
  const row = (hit, at) =>
    h(Hit, {
      key: hit.id,
      hit,
      rank: at + 1,
      longest,
      inFull,
      moved: usual.includes(hit.id) ? usual.indexOf(hit.id) - at : null,
    });
  const notices = [...found.notices, found.whyNot && `Why not? ${found.whyNot}`].filter(Boolean);
  return [reading(found), notices.map(notice), el("ol.hits", found.hits.map(row))];
}

/** One line on the search, which opens to how the query was read. */
function reading({ query, timings, hits }) {
  const total = Object.values(timings).reduce((sum, spent) => sum + spent, 0);
  const corrections = Object.entries(query.corrections).map(([wrong, right]) => `${wrong} → ${right}`);
  const { phrase, start, end } = query.period ?? {};
  const period = phrase && (start || end ? `${phrase}: ${day(start) ?? "any time"} to ${day(end) ?? "now"}` : phrase);
  const summary = [`${counted(hits.length, "hit")} in ${total.toFixed(0)} ms`, ...corrections, period].filter(Boolean);
  return el(
    "details.reading",
    el("summary", { "aria-live": "polite" }, summary.join(" · ")),
    facts([
      ["Terms", query.terms.map(({ word, entries }) => `${word} (in ${number(entries)})`).join(", ")],
      ["Literals", query.literals.join(", ")],
      ["Embedded as", query.embedded],
      [
        "Milliseconds",
        Object.entries(timings)
          .map(([stage, spent]) => `${stage} ${spent.toFixed(1)}`)
          .join(", "),
      ],
    ]),
  );
}

async function listed(values) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, values[name]]));
  return { ...(await get("/inspector/latest", filters)), filtered: Object.values(filters).some(Boolean) };
}

/** Before anything is typed: what was asked last, and the latest of what passes the filters. */
function start({ records, total, queries, filtered }) {
  const line = (record) =>
    recordLine(
      record,
      record.location && el("span.dim", record.location),
      el("time", day(record.updatedAt ?? record.time)),
    );
  const noun = records.every(({ updatedAt }) => updatedAt)
    ? counted(total, "record")
    : counted(total, "entry", "entries");
  return [
    !filtered && queries.length > 0 && section("Recently asked", el("ul.asked", queries.map(asked))),
    total || filtered
      ? section(`${total > records.length ? "The latest of " : ""}${noun}`, el("ul", records.map(line)))
      : empty("No records yet. Type a question to search the documents, or ask an agent to remember something."),
  ];
}

/** A link that repeats a query with its filters, its limit and its time. */
function asked({ query, by, at, options, personal }) {
  const { now, limit, ...filters } = options;
  const href = address({ view: "search", values: { query, ...options, personal: personal || "" } });
  return el(
    "li.row.line",
    { key: JSON.stringify([query, filters, limit]) },
    el("a.item", { href }, query || plain(filters)),
    el("span.type", by === "cli" ? "shell" : by),
    el("span.dim", query && plain(filters)),
    at && el("time", minute(at)),
  );
}
