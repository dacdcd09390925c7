// Starts the page, and shows the view and the record that its address names.

import { get } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { listenToKeys } from "./keyboard.js";
import { loader } from "./loader.js";
import { address, route } from "./route.js";
import { offerThemes } from "./theme.js";
import { boardView } from "./views/board.js";
import { contextView } from "./views/context.js";
import { recordView } from "./views/record.js";
import { countReview, reviewView } from "./views/review.js";
import { searchView } from "./views/search.js";

const VIEWS = { search: searchView, board: boardView, context: contextView, review: reviewView };
const [main, panel] = [byId("view"), byId("record")];
const tabOf = (view) => [...document.querySelectorAll("nav a")][Object.keys(VIEWS).indexOf(view)];
const viewAddress = () => address({ ...route(), record: "" });
const loadRecord = loader(panel, async () => route().record && recordView(route().record));
let shownView = "";
let opener = null;

const loadView = loader(main, async () => {
  const project = await get("/inspector/project");
  document.title = `${project.name} · Lorebook`;
  fill(byId("project"), project.name);
  byId("read-only").hidden = !project.readOnly;
  return tabOf(route().view) ? VIEWS[route().view](project) : el("p.error", "There is no such view.");
});

/** Each tab leads back to its view as it was left. */
function noteView() {
  shownView = viewAddress();
  tabOf(route().view)?.setAttribute("href", shownView);
}

async function showView() {
  noteView();
  for (const view of Object.keys(VIEWS)) tabOf(view).ariaCurrent = view === route().view ? "page" : null;
  await loadView();
  if (panel.hidden) (main.querySelector("[type=search]") ?? main).focus();
}

async function showRecord() {
  const [wasOpen, { record }] = [!panel.hidden, route()];
  if (main.contains(document.activeElement) && record) opener = document.activeElement;
  for (const link of main.querySelectorAll("[data-record]")) link.ariaCurrent = link.dataset.record === record || null;
  panel.hidden = !record;
  if (!record && wasOpen) (opener?.isConnected ? opener : main).focus();
  await loadRecord();
  if (record) {
    panel.scrollTop = 0;
    panel.focus();
  }
}

function show() {
  showRecord();
  if (viewAddress() !== shownView) showView();
}

offerThemes();
listenToKeys();
main.addEventListener("input", noteView);
addEventListener("records-changed", loadRecord);
addEventListener("hashchange", show);
show();
if (route().view !== "review") get("/inspector/review").then(countReview, () => {}); // The view reports any failure.
