// A record's neighbourhood: itself, its links and topics, and what these lead to.

import { el, empty, h } from "../dom.js";
import { counted, words } from "../format.js";
import { address, recordLink } from "../route.js";
import { Graph } from "./graph.js";

const LINKED = 6;

export function neighbourhood(record) {
  const linked = Map.groupBy(record.links, ({ link }) => link);
  const groups = [...[...linked].map(([link, all]) => ({ link, members: all.slice(0, LINKED) })), ...record.neighbours];
  if (!groups.length) return empty("It has no links, and shares no topic with another entry.");
  const centre = ["centre", el("span.node.centre", { title: record.title })];
  const entries = new Map();
  const edges = [];
  const hubs = groups.map((group) => {
    const hub = group.topic ? `topic ${group.topic}` : `link ${group.link}`;
    edges.push(["centre", hub]);
    for (const member of group.members) {
      if (!entries.has(member.id)) entries.set(member.id, entryNode(member));
      edges.push([hub, member.id]);
    }
    return [hub, group.topic ? topicNode(group) : el("span.node.hub.link", words(group.link))];
  });
  return h(Graph, { selector: "div.neighbourhood", columns: [[centre], hubs, [...entries]], edges });
}

function topicNode({ topic, entries }) {
  const file = topic.startsWith("file:") && topic.slice(5);
  const title = `${file || topic}: ${counted(entries, "entry", "entries")}`;
  const href = address({ view: "search", values: { topics: topic } });
  return el("a.node.hub", { href, title }, el("span", file ? file.split("/").pop() : topic), el("small", entries));
}

function entryNode({ id, title }) {
  return recordLink("a.node.leaf.item", { record: id, title }, title || id);
}
