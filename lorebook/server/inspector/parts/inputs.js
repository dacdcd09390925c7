// The controls of a form, by the kind of value that an argument or a type's field takes.

import { recordPath } from "../api.js";
import { button, el, failure, h, options } from "../dom.js";
import { plain, shortId, words } from "../format.js";
import { useFetched } from "../live.js";
import { useState } from "../vendor/preact-hooks.js";
import { Code } from "./code.js";

const PROSE = ["statement", "details", "notes", "rationale"];
const ON_ONE_LINE = ["tags", "topics", "links"];
const LISTS = ["array", "texts", "objects"];
const FLAGS = ["boolean", "flag"];
const CHOSEN = { evidence: Evidence, depends_on: Dependencies };

/** A stored value as its control holds it. */
export function typed({ name, kind }, value) {
  if (name in CHOSEN) return value ?? [];
  const text = (item) => (typeof item === "object" ? JSON.stringify(item) : String(item));
  if (LISTS.includes(kind))
    return [value ?? []]
      .flat()
      .map(text)
      .join(ON_ONE_LINE.includes(name) ? ", " : "\n");
  return value == null ? "" : text(value);
}

/** What a control holds, as the server takes it. The server reads numbers and flags from text. */
export function sent({ name, kind }, value) {
  if (name in CHOSEN || !LISTS.includes(kind)) return value;
  const items = value.split(ON_ONE_LINE.includes(name) ? "," : "\n").map((item) => item.trim());
  return items.filter(Boolean).map((item) => (kind === "objects" ? decoded(item) : item));
}

function decoded(item) {
  try {
    return item.startsWith("{") ? JSON.parse(item) : item;
  } catch {
    return item;
  }
}

export function input(field, value, set) {
  const { name, kind, help, required, label = words(name) } = field;
  if (name in CHOSEN) return el("fieldset", { key: name }, el("legend", label), h(CHOSEN[name], { value, set }));
  const choices = FLAGS.includes(kind)
    ? [
        ["true", "yes"],
        ["false", "no"],
      ]
    : (field.choices ?? []);
  const common = { name, value, required, "aria-label": label, oninput: ({ target }) => set(target.value) };
  const isList = LISTS.includes(kind);
  let control = el("input", { ...common, placeholder: help, autocomplete: "off" });
  if (choices.length) control = el("select", common, options(required && value ? choices : ["", ...choices], value));
  else if (PROSE.includes(name) || (isList && !ON_ONE_LINE.includes(name))) {
    const placeholder = [help, isList && "One on each line"].filter(Boolean).join(". ");
    control = el("textarea", { ...common, placeholder, rows: Math.min(value.split("\n").length + 2 - isList, 12) });
  }
  return el("label", { key: name }, el("span", label, required && " *"), control);
}

function chosen(items, name, set) {
  const remove = (item) => () => set(items.filter((other) => other !== item));
  const chip = (item) =>
    button(`${name(item)} ×`, remove(item), { class: "chip", "aria-label": `Remove ${name(item)}` });
  return el("div.controls", items.map(chip));
}

/**
 * Items are locations as typed, lines with the revision of the file that they were chosen from, or evidence as it is
 * stored. That keeps its hash, so that an edit confirms nothing.
 */
function Evidence({ value, set }) {
  const [[text, shown], setName] = useState(["", ""]);
  const name = (item) => (item.path ? `${item.path}:${item.start}-${item.end}` : plain(item));
  const show = () => setName([text, text.trim()]);
  function onkeydown(event) {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    show();
  }
  const add = (lines, replaced) =>
    set([...value.filter((item) => item !== replaced && name(item) !== name(lines)), lines]);
  function cite(lines) {
    add(lines);
    setName(["", ""]);
  }
  const label = "A file, path:line or path::symbol";
  const oninput = ({ target }) => setName([target.value, shown]);
  return [
    chosen(value, name, set),
    value
      .filter((item) => item.fileRevision)
      .map((item) => h(ChangedCode, { key: name(item), item, cite: (lines) => add(lines, item) })),
    el(
      "div.lookup",
      el("input", { value: text, placeholder: label, "aria-label": label, oninput, onkeydown }),
      button("Show the code", show),
    ),
    shown && h(CodeToCite, { key: shown, name: shown, cite }),
  ];
}

const useFile = (name) => useFetched(`/inspector${recordPath(name)}`, {}, ["beat"]);
const citing = (cite) => (lines) => button("Cite these lines", () => cite(lines));

/** Once the file of chosen lines has changed, it is shown as it is now, to choose from again. */
function ChangedCode({ item: { path, start, end, fileRevision }, cite }) {
  const [near, whole] = [useFile(`${path}:${start}`), useFile(path)]; // The file may no longer reach that line.
  const file = near.error ? whole.data?.file : near.data?.file;
  if (!file || file.revision === fileRevision) return null;
  return el(
    "div.changed",
    el("p", { role: "alert" }, el("b", "This has changed."), ` Choose the lines of ${path} again.`),
    h(Code, { file, passage: [start, end], offer: citing(cite) }),
  );
}

function CodeToCite({ name, cite }) {
  const { data, error } = useFile(name);
  if (data?.file) return h(Code, { file: data.file, passage: data.lines, offer: citing(cite) });
  return (
    (data || error) && [
      failure(error ?? { message: "That is not a file." }),
      button("Cite it as typed", () => cite(name)),
    ]
  );
}

/** Items are ids. */
function Dependencies({ value, set }) {
  const { data } = useFetched("/inspector/board", { limit: 1000 });
  const tasks = data?.columns.flatMap(({ tasks }) => tasks) ?? [];
  const names = new Map(tasks.map((task) => [task.id, `${task.handle || shortId(task.id)} ${task.title}`]));
  const others = [...names].filter(([id]) => !value.includes(id));
  const onchange = ({ target }) => target.value && set([...value, target.value]);
  return [
    chosen(value, (id) => names.get(id) ?? shortId(id), set),
    el(
      "select",
      { value: "", "aria-label": "Add a dependency", onchange },
      options([["", "Add a dependency"], ...others]),
    ),
  ];
}
