// A form in the panel. It rests on the record as it was when the form opened, and keeps what was typed.

import { get, recordPath } from "../api.js";
import { button, el, failure } from "../dom.js";
import { refresh } from "../live.js";
import { hasChanged } from "../parts/changes.js";
import { input, sent, typed } from "../parts/inputs.js";
import { openPanel, route } from "../route.js";
import { announce } from "../toast.js";
import { useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";
import { FORMS } from "./forms.js";

const drafts = new Map(); // A form that is left without Cancel comes back as it was.
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export function Editor({ project, form, record, cite }) {
  const name = JSON.stringify([form, record?.id, cite]);
  const [{ basis, edits }, setDraft] = useState(drafts.get(name) ?? { basis: record, edits: {} });
  const [{ error, overtaken, saving }, setOutcome] = useState({});
  const node = useRef();
  useLayoutEffect(() => node.current.querySelector("textarea, input").focus(), []);

  const plan = FORMS[form]({ forms: project.forms, record: basis, cite, board: route().values.board });
  const fields = plan.fields(edits.type ?? plan.start.type);
  const valueOf = (field) => edits[field.name] ?? typed(field, plan.start[field.name]);
  const keep = (changed) => setDraft((old) => drafts.set(name, { ...old, ...changed(old) }).get(name));
  const control = (field) =>
    input(field, valueOf(field), (value) => keep((old) => ({ edits: { ...old.edits, [field.name]: value } })));
  function close(id) {
    drafts.delete(name);
    openPanel({ record: id });
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (saving) return;
    const given = fields.filter((field) => !plan.sendsEdits || field.name in edits);
    if (!given.length) return close(basis.id);
    setOutcome({ saving: true });
    try {
      const saved = await plan.save(
        Object.fromEntries(given.map((field) => [field.name, sent(field, valueOf(field))])),
      );
      close(saved.id);
      announce(plan.done, saved.id, saved.warnings);
    } catch (error) {
      const current = error.current?.length && (await get(`/inspector${recordPath(basis.id)}`).catch(() => null));
      if (current) keep(() => ({ basis: current }));
      setOutcome(current ? { overtaken: [basis, current] } : { error });
      refresh();
    }
  }

  const onkeydown = ({ key, ctrlKey, metaKey }) =>
    key === "Enter" && (ctrlKey || metaKey) && node.current.requestSubmit();
  const rare = fields.filter((field) => field.rare);
  const isBehind = basis && record.revision !== basis.revision && record.revision !== overtaken?.[0].revision;
  return el(
    "form.editor",
    { ref: node, onsubmit, onkeydown },
    el("h2", plan.heading),
    basis && el("p.dim", basis.title),
    fields.filter((field) => !field.rare).map(control),
    rare.length > 0 && el("details", el("summary", "More fields"), rare.map(control)),
    el(
      "footer",
      overtaken
        ? hasChanged([overtaken], el("p", "Nothing was saved. What you typed is kept; save again to apply it on top."))
        : isBehind && !saving && hasChanged([[basis, record]]),
      failure(error),
      el(
        "div.controls",
        el("button.primary", { "aria-disabled": saving }, "Save"),
        button("Cancel", () => close(route().panel.record)),
      ),
    ),
  );
}
