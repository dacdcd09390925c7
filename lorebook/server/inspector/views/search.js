// Search as you type.

import { get } from "../api.js";
import { el, empty, facts, field, notice, section, select } from "../dom.js";
import { counted, day, minute, number, words } from "../format.js";
import { loader } from "../loader.js";
import { hitRow } from "../parts/hit.js";
import { recordLine } from "../parts/labels.js";
import { barLength } from "../parts/score.js";
import { address, addressForm, route } from "../route.js";

const HITS = 20;
const STAGES = ["keyword", "vector", "rescore", "graph", "time", "spelling", "abstain"];
const KINDS = ["memory", "task", "document", "code", "commit", "issue", "conversation", "row"];
const RARER = ["boards", "origins", "paths", "since", "until", "why_not"];

export function searchView(project) {
  const results = el("div.results");
  const load = loader(results, () => (route().values.query?.trim() ? hits(route().values) : start()));
  load();
  return [form(project, load), results];
}

function form(project, load) {
  const rarer = el(
    "div.controls",
    { hidden: !RARER.some((name) => name in route().values) },
    select("boards", "Any board", project.boards),
    select("origins", "Any origin", ["project", "worktree", "source", ...(project.userStore ? ["user"] : [])]),
    field("paths", "Paths"),
    el("label", "From", field("since", "From", { type: "date" })),
    el("label", "to", field("until", "Until", { type: "date" })),
    field("why_not", "Why not this id?"),
  );
  function onclick({ target }) {
    rarer.hidden = !rarer.hidden;
    target.ariaExpanded = !rarer.hidden;
  }
  const stage = (name) =>
    el("label.stage", { "data-stage": name }, el("input", { type: "checkbox", name: "off", value: name }), name);
  return addressForm(
    "form.head",
    load,
    field("query", "Ask in plain words", { type: "search", "aria-label": "Search" }),
    el(
      "div.controls",
      select("kinds", "Any kind", KINDS),
      select(
        "types",
        "Any type",
        project.types.map((type) => [type, words(type)]),
      ),
      field("tags", "Tags"),
      el("button.quiet", { type: "button", "aria-expanded": String(!rarer.hidden), onclick }, "More"),
    ),
    rarer,
    el("div.controls.stages", { role: "group", "aria-label": "Stages" }, el("span.dim", "Stages"), STAGES.map(stage)),
  );
}

async function hits(values) {
  const asked = { ...values, limit: HITS, log: false };
  const found = await get("/search", { ...asked, explain: true, pairs: false });
  let paired;
  const inFull = async (hit) =>
    (await (paired ??= get("/search", { ...asked, explain: true }))).hits.find(({ id }) => id === hit.id);
  const usual = (values.off ? await get("/search", { ...asked, off: "" }) : found).hits.map((hit) => hit.id);
  const longest = Math.max(...found.hits.map(barLength));
  const row = (hit, at) =>
    hitRow(hit, { rank: at + 1, longest, inFull, moved: usual.includes(hit.id) ? usual.indexOf(hit.id) - at : null });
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

/** Before anything is typed: what agents asked, and the latest records that pass the filters. */
async function start() {
  const { kinds, types, tags, boards, origins } = route().values;
  const filters = { kind: kinds, types, tags, boards, origins };
  const filtered = Object.values(filters).some(Boolean);
  if (KINDS.slice(2).includes(kinds)) return empty("Type a question to search the sources.");
  const { records, total, queries } = await get("/inspector/latest", filters);
  const asked = ({ query, by, at }) =>
    el(
      "li.row.line",
      el("a.item", { href: address({ view: "search", values: { query } }) }, query),
      el("span.type", by),
      el("time", minute(at)),
    );
  const line = (record) => recordLine(record, el("time", day(record.updatedAt)));
  const title = `${total > records.length ? "The latest of " : ""}${counted(total, "record")}`;
  return [
    !filtered && queries.length > 0 && section("Recently asked", el("ul", queries.map(asked))),
    total || filtered
      ? section(title, el("ul", records.map(line)))
      : empty("No records yet. Type a question to search the documents, or ask an agent to remember something."),
  ];
}
