// The pane beside the view: a record, an entry of a source, or a form.

import { recordPath } from "../api.js";
import { button, byId, el, failure, h } from "../dom.js";
import { useFetched } from "../live.js";
import { openPanel } from "../route.js";
import { useLayoutEffect, useRef } from "../vendor/preact-hooks.js";
import { Editor } from "./editor.js";
import { FORMS, needsRecord } from "./forms.js";
import { recordView } from "./record.js";
import { Source } from "./source.js";

export function Panel({ project, record, at, form, cite }) {
  const [pane, opener] = [useRef(), useRef()];
  if (document.activeElement.closest("main")) opener.current = document.activeElement;
  if (project.readOnly || !Object.hasOwn(FORMS, form)) form = undefined;
  useLayoutEffect(() => {
    pane.current.scrollTop = 0;
    if (!pane.current.querySelector(".editor :focus")) pane.current.focus();
  }, [record, at, form]);
  useLayoutEffect(() => () => queueMicrotask(() => giveBackFocus(opener.current)), []);
  return el(
    "aside",
    { ref: pane, tabindex: -1, "aria-label": "Record" },
    button("×", () => openPanel({}), { class: "quiet close", "aria-label": "Close the record" }),
    form && !needsRecord(form)
      ? h(Editor, { key: `${form} ${cite}`, project, form, cite })
      : record && h(Opened, { key: `${record} ${at} ${form}`, project, name: record, at, form }),
  );
}

function giveBackFocus(opener) {
  if (document.activeElement === document.body) (opener?.isConnected ? opener : byId("view")).focus();
}

function Opened({ project, name, at, form }) {
  const isFile = useRef(false); // The pulse does not cover the text of files.
  const { data, error } = useFetched(`/inspector${recordPath(name)}`, {}, isFile.current ? ["beat"] : undefined);
  isFile.current = Boolean(data?.file);
  if (!data) return failure(error);
  if (!("history" in data)) return [failure(error), h(Source, { project, entry: data, at })];
  return [failure(error), form ? h(Editor, { project, form, record: data }) : recordView(project, data)];
}
