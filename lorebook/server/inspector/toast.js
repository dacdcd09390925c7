// What came of an action, with a way back.

import { byId, el, fill } from "./dom.js";

export function toast(message, undo) {
  const node = byId("toast");
  const dismiss = () => fill(node);
  fill(
    node,
    el("span", message),
    undo && el("button", { onclick: () => (dismiss(), undo()) }, "Undo"),
    el("button.quiet", { onclick: dismiss, "aria-label": "Dismiss" }, "×"),
  );
}
