// A hit's score: the bar that splits it by stage, and the full account.

import { el, facts } from "../dom.js";
import { signed } from "../format.js";

// Each part of a score: the stage whose colour it takes, and what it stands for.
const PARTS = {
  keyword: ["keyword", "shares words"],
  literal: ["keyword", "matches word for word"],
  title: ["keyword", "its title has the words"],
  words: ["keyword", "how many of the words it has, and how close together"],
  path: ["keyword", "its file's path is asked about"],
  headline: ["keyword", "matches the query's first line"],
  vector: ["vector", "close in meaning"],
  late: ["rescore", "rescored token by token"],
  graph: ["graph", "reached through the graph"],
  defines: ["graph", "defines a name in the query"],
  link: ["graph", "linked to a good match"],
  context: ["graph", "what precedes it matches"],
  thread: ["graph", "how well its thread matches"],
  question: ["graph", "asks rather than answers"],
  reply: ["graph", "follows a question that matches"],
  scope: ["graph", "has the tag that is asked about"],
  tag: ["graph", "has a tag that is named"],
  newer: ["time", "is newer than a better match on its subject"],
  area: ["graph", "shares a tag with the best matches"],
  time: ["time", "recent, or in the period"],
  period: ["time", "among the best of the period"],
  age: ["time", "how old a commit or a release is"],
  when: ["time", "says when something happened"],
  files: ["other", "anchored in a given file"],
  file: ["other", "how well its whole file matches"],
  kind: ["other", "what it is: a test, a config file, a changelog"],
  intent: ["other", "how its kind suits what the question is after"],
  record: ["other", "a record among documents"],
  hearsay: ["other", "only said in a conversation"],
  stale: ["other", "its code has changed"],
  stub: ["other", "has almost no text"],
};
const ORDER = [...Object.keys(PARTS), undefined];

function parts(hit) {
  const place = (name) => ORDER.indexOf(name in PARTS ? name : undefined);
  return Object.entries(hit.explanation.parts)
    .sort(([a, x], [b, y]) => (x < 0) - (y < 0) || place(a) - place(b))
    .map(([name, value]) => {
      const [stage, meaning] = PARTS[name] ?? ["other", ""];
      const shown = name === "scope" ? "named-tag" : name; // It has nothing to do with a memory's scope.
      return { name: shown, value, meaning, stage: value < 0 ? "penalty" : stage };
    });
}

/** How long a hit's bar is. What a penalty takes away is drawn hatched, after the rest. */
export const barLength = (hit) => parts(hit).reduce((sum, { value }) => sum + Math.abs(value), 0);

export function scoreBar(hit, longest) {
  const segment = ({ name, value, stage }) =>
    el("i", {
      "data-stage": stage,
      title: `${name} ${signed(value)}`,
      style: { width: `${(100 * Math.abs(value)) / longest}%` },
    });
  return el("span.bar", parts(hit).map(segment));
}

export function explanation(hit) {
  const { signals, pairs, graphPath, confidence } = hit.explanation;
  const row = ({ name, value, stage, meaning }) =>
    el("tr", el("td.mono", signed(value)), el("th", el("i.dot", { "data-stage": stage }), name), el("td.dim", meaning));
  const signal = ([name, { rank, score, share }]) =>
    el("div", `${name} #${rank} `, el("span.dim", `score ${score.toFixed(3)}, RRF ${share.toFixed(4)}`));
  const pair = ({ query, entry, cosine }) => el("span.pair", `${query} ~ ${entry} `, el("span.dim", cosine.toFixed(2)));
  return [
    el("table", parts(hit).map(row), el("tr.sum", el("td.mono", hit.score.toFixed(3)), el("th", "score"), el("td"))),
    facts([
      ["Found by", Object.entries(signals).map(signal)],
      ["Paired", pairs.map(pair)],
      ["Graph", graphPath],
      ["Confidence", confidence?.toFixed(2)],
    ]),
  ];
}
