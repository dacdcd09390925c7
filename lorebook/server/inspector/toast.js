// What came of an action, with a way back.

import { get, send } from "./api.js";
import { button, el } from "./dom.js";
import { refresh, useEvent } from "./live.js";
import { route } from "./route.js";
import { useLayoutEffect } from "./vendor/preact-hooks.js";

export const toast = (message, undo) => dispatchEvent(new CustomEvent("toast", { detail: { message, undo } }));

export function Toast() {
  const { message, undo } = useEvent("toast")?.detail ?? {};
  useLayoutEffect(() => void (undo || toast()), [route().view]); // Only a way back is of use in another view.
  return el(
    "div",
    { id: "toast", role: "status" },
    message && [
      el("span", message),
      undo && button("Undo", undo),
      button("×", () => toast(), { class: "quiet", "aria-label": "Dismiss" }),
    ],
  );
}

/** Say why a change was refused. */
export function report(error) {
  toast(error.current ? "This has changed, so nothing was done. The page now shows it as it is." : error.message);
  refresh();
}

/** Say that a change to a record is made, and offer to take it back. */
export async function announce(message, id, warnings) {
  refresh();
  const { changes } = await get("/inspector/activity", { limit: 10 }).catch(() => ({ changes: [] }));
  const last = changes.find((change) => change.id === id);
  const isOurs = last?.canUndo && last.data?.author === "inspector";
  toast([message, ...(warnings ?? [])].join(" "), isOurs && (() => takeBack(last)));
}

/** Undo a change of the activity list. */
export function takeBack({ id, number, revision, title }) {
  toast();
  return send("POST", "/inspector/undo", { id, number, revision }).then(() => {
    toast(`Undid the change to “${title}”.`);
    refresh();
  }, report);
}
