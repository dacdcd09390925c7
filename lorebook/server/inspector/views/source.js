// An entry of a source, at its place in its file, conversation or pull request.

import { button, el, facts, failure, h } from "../dom.js";
import { counted, day, minute, words } from "../format.js";
import { useFetched } from "../live.js";
import { Code } from "../parts/code.js";
import { flag, standing, typeLabel } from "../parts/labels.js";
import { markdown } from "../parts/markdown.js";
import { openPanel, recordLink, route } from "../route.js";
import { useLayoutEffect, useMemo, useRef, useState } from "../vendor/preact-hooks.js";

const MARKDOWN = /\.(md|mdx|mdc|markdown)$/i;

export function Source({ project, entry, at }) {
  const { file, thread } = entry;
  const [asLines, setAsLines] = useState(false);
  const body = useRef();
  const passage = /^\d+-\d+$/.test(at) ? at.split("-").map(Number) : entry.lines;
  const isProse = file && MARKDOWN.test(file.path);
  useLayoutEffect(() => {
    const best = bestOf([...body.current.querySelectorAll(".scrolled .passage")]);
    if (best) best.closest(".scrolled").scrollTop = best.offsetTop - 40;
  }, [asLines]);
  const remember = ({ path, start, end, fileRevision }) =>
    button("Remember about these lines", () =>
      openPanel({ record: entry.id, form: "memory", cite: `${path}:${start}-${end}@${fileRevision}` }),
    );
  return el(
    "div.source",
    { ref: body },
    el(
      "p.meta",
      typeLabel(entry),
      el("span.mono", entry.location || entry.id),
      day(entry.time),
      isProse &&
        button(asLines ? "Show it rendered" : "Show its lines", () => setAsLines(!asLines), { class: "quiet" }),
    ),
    entry.untrusted && el("p.meta", flag("untrusted"), "Text by strangers on GitHub."),
    el("h2", entry.heading || entry.title || entry.id),
    file &&
      (isProse && !asLines
        ? h(Rendered, { file, passage })
        : h(Code, { file, passage, offer: !project.readOnly && remember })),
    file && h(About, { path: file.path }),
    thread &&
      el(
        "ol.scrolled.thread",
        thread.map((part) => threadPart(part, entry)),
      ),
    entry.omitted > 0 && el("p.dim", `${counted(entry.omitted, "more part")}; open the first or the last to read on.`),
    entry.text && markdown(entry.text),
    entry.files &&
      el(
        "ul.mono",
        entry.files.map((path) => el("li", recordLink("a", path, path))),
      ),
  );
}

/** A passage can be longer than the pane, so it opens at the block that has most of the query's words. */
function bestOf(blocks) {
  const asked =
    route()
      .values.query?.toLowerCase()
      .match(/[\p{L}\p{N}]{3,}/gu) ?? [];
  const held = (block) => asked.filter((word) => block.textContent.toLowerCase().includes(word)).length;
  return blocks.toSorted((a, b) => held(b) - held(a))[0];
}

function Rendered({ file, passage }) {
  const text = file.lines.join("\n");
  const shown = useMemo(
    () =>
      markdown(
        text,
        passage.map((line) => line - file.first + 1),
      ),
    [text, String(passage)],
  );
  return el("div.scrolled", { tabindex: 0 }, shown);
}

function threadPart({ id, kind, type, title, time, text }, opened) {
  const name = ["conversation", "issue"].includes(kind) ? words(type) : title;
  return el(
    id === opened.id ? "li.passage" : "li",
    { key: id },
    el("p.meta", recordLink("a.title", id, name || id), time && el("time", minute(time))),
    kind === "code" ? el("pre", text) : markdown(text),
  );
}

/** What an agent is told before it edits the file. */
function About({ path }) {
  const { data, error } = useFetched("/about", { name: path });
  if (!data) return el("section.about", failure(error));
  const list = (items, line) => items.map((item) => el("div", line(item)));
  const file = ({ path, places }) => recordLink("a.mono", places?.length ? `${path}:${places[0].line}` : path, path);
  const dated = ({ id, title, time }) => [recordLink("a", id, title), " ", el("time", day(time))];
  return el(
    "section.about",
    el("h3", "About this file"),
    facts([
      ["Memories", list(data.memories, (memory) => [recordLink("a", memory.id, memory.title), " ", standing(memory)])],
      [
        "Rules",
        list(data.rules, (rule) => recordLink("a", `${rule.path}:${rule.line}`, rule.text.slice(0, 200) || rule.path)),
      ],
      ["Commits", list(data.commits, dated)],
      ["Discussed in", list(data.discussions, (issue) => [dated(issue), " ", flag("untrusted")])],
      ["Tests", list(data.tests, file)],
      ["Used by", list(data.users, file)],
      ["Changes with", list(data.changesWith, file)],
    ]) || el("p.dim", "No memory, commit or other file refers to it."),
    data.notes.map((note) => el("p.dim", note)),
  );
}
