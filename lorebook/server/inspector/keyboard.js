// Shortcuts. Everything also works by Tab and Enter alone.

import { byId, el, facts } from "./dom.js";
import { openPanel, route } from "./route.js";

const KEYS = {
  "/": "Search",
  "1 2 3 4 5": "Search, Board, Context, Review, Activity",
  "↓ ↑ j k": "Next and previous item",
  Enter: "Open it",
  e: "Explain a hit's score, or edit the open record",
  n: "New memory, or on the board a new task",
  "Shift+→ Shift+←": "Move a task on, or back",
  "+ -": "Raise or lower a task's priority",
  "r o b s": "In Review: keep the newer, the older, both; they are the same",
  "y x": "In Review: still true, no longer true",
  u: "Undo",
  "Ctrl+Enter": "Save a form",
  Esc: "Leave a field, or close the record",
  "?": "This list",
};

export function keyList() {
  const row = ([keys, what]) => [keys.split(" ").map((key) => [el("kbd", key), " "]), what];
  return el("div", { id: "keys", popover: "auto" }, el("h3", "Keyboard"), facts(Object.entries(KEYS).map(row)));
}

const pane = () => document.activeElement.closest("aside") ?? byId("view");

/** Move among the links marked `item`, in the pane that has the focus. */
function move(step) {
  const items = [...pane().querySelectorAll(".item")];
  const here = document.activeElement.closest(".row, .case")?.querySelector(".item") ?? document.activeElement;
  const next = items[items.indexOf(here) + step];
  (next ?? (step < 0 ? pane().querySelector("[type=search]") : null))?.focus();
}

/** From the search box to the first result, once the results are those of what was typed. */
function enterResults(box) {
  if (document.activeElement !== box) return;
  if (pane().querySelector("[aria-busy]")) setTimeout(enterResults, 30, box);
  else move(1);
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
  Escape: () => (byId("keys").matches(":popover-open") ? byId("keys").hidePopover() : openPanel({})),
  u: () => document.querySelector("#toast button:not(.quiet)")?.click(),
};

/** A button names its own key in `data-key`. One in a row or a case listens only while the focus is there. */
function pressing(key, target) {
  const groupOf = (node) => node.closest(".row, .case");
  const buttons = [...pane().querySelectorAll(`[data-key="${CSS.escape(key)}"]`)];
  const found = buttons.find((button) => [groupOf(target), null].includes(groupOf(button)));
  const tab = /^[1-9]$/.test(key) && document.querySelectorAll("nav a")[key - 1];
  return (found || tab) && (() => (found || tab).click());
}

function action({ key, target, repeat }) {
  if (key.startsWith("Arrow") && !target.matches("[type=search], .item, .row *, body")) return null;
  if (target.matches("select, textarea, input:not([type=checkbox], [type=radio], [type=range])")) {
    if (key === "Escape") return () => pane().focus();
    const leaves = target.type === "search" && (key === "ArrowDown" || key === "Enter");
    return leaves && (() => setTimeout(enterResults, 0, target));
  }
  if (target.closest(".editor") && key !== "Escape") return null;
  return (!repeat && pressing(key, target)) || SHORTCUTS[key]; // A key that is held would settle case after case.
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    const taken = event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented;
    const act = !taken && action(event);
    if (!act) return;
    event.preventDefault();
    act();
  });
}
