// Shortcuts. Everything also works by Tab and Enter alone.

import { byId } from "./dom.js";
import { openRecord, route } from "./route.js";

/** Move among the links marked `item`, in the pane that has the focus. */
function move(step) {
  const pane = document.activeElement.closest("aside") ?? byId("view");
  const items = [...pane.querySelectorAll(".item")];
  const here = document.activeElement.closest(".row")?.querySelector(".item") ?? document.activeElement;
  const next = items[items.indexOf(here) + step];
  (next ?? (step < 0 ? pane.querySelector("[type=search]") : null))?.focus();
}

function search() {
  if (route().view === "search") document.querySelector("[name=query]").select();
  else document.querySelector("nav a").click();
}

const SHORTCUTS = {
  "/": search,
  "?": () => byId("keys").togglePopover(),
  j: () => move(1),
  k: () => move(-1),
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  e: () => document.activeElement.closest(".row")?.querySelector("[aria-expanded]")?.click(),
  Escape: () => (byId("keys").matches(":popover-open") ? byId("keys").hidePopover() : openRecord("")),
  ...Object.fromEntries([...document.querySelectorAll("nav a")].map((link, at) => [at + 1, () => link.click()])),
};

function action({ key, target }) {
  if (key.startsWith("Arrow") && !target.matches("[type=search], .item, .row *, body")) return null;
  if (!target.matches("select, input:not([type=checkbox], [type=radio], [type=range])")) return SHORTCUTS[key];
  if (key === "Escape") return () => byId("view").focus();
  return target.type === "search" && (key === "ArrowDown" || key === "Enter") ? () => move(1) : null;
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    const act = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing) && action(event);
    if (!act) return;
    event.preventDefault();
    act();
  });
}
