// Starts the page, and shows the view and the panel that its address names.

import { button, byId, el, failure, h } from "./dom.js";
import { keyList, listenToKeys } from "./keyboard.js";
import { followChanges, useClock, useEvent, useFetched } from "./live.js";
import { address, route } from "./route.js";
import { switchTheme } from "./theme.js";
import { Toast } from "./toast.js";
import { useLayoutEffect } from "./vendor/preact-hooks.js";
import { render } from "./vendor/preact.js";
import { Activity } from "./views/activity.js";
import { Board } from "./views/board.js";
import { Context } from "./views/context.js";
import { Panel } from "./views/panel.js";
import { Review } from "./views/review.js";
import { Search } from "./views/search.js";

const VIEWS = new Map(
  Object.entries({ search: Search, board: Board, context: Context, review: Review, activity: Activity }),
);
const leftAt = new Map(); // Each tab leads back to its view as it was left.

function Page() {
  useEvent("hashchange");
  useClock();
  const { view, values, panel } = route();
  const { data: project, error } = useFetched("/inspector/project");
  const queue = useFetched("/inspector/review");
  const isOpen = Boolean(panel.record || panel.form);
  leftAt.set(view, values);
  useLayoutEffect(() => {
    if (project) document.title = `${project.name} · Lorebook`;
    byId("view").scrollTop = 0;
    if (!isOpen) (byId("view").querySelector("[type=search]") ?? byId("view")).focus();
  }, [view, project?.name]);
  const shown = VIEWS.has(view)
    ? project && h(VIEWS.get(view), { project, queue })
    : el("p.error", "There is no such view.");
  return [
    header(view, project, queue.data && queue.data.total + queue.data.unreadable.length),
    el(
      "div.panes",
      el("main", { id: "view", tabindex: -1 }, failure(error), shown),
      isOpen && project && h(Panel, { project, ...panel }),
    ),
    h(Toast),
    keyList(),
  ];
}

function header(current, project, toReview) {
  const tab = (view) =>
    el(
      "a",
      { href: address({ view, values: leftAt.get(view) }), "aria-current": view === current ? "page" : null },
      view[0].toUpperCase() + view.slice(1),
      view === "review" && el("span.count", { id: "to-review", hidden: !toReview }, toReview),
    );
  const icon = el("img", { src: "/inspector/icon.svg", alt: "Lorebook", width: 18, height: 18 });
  return el(
    "header.top",
    el("span.brand", icon, el("b", project?.name)),
    el("nav", { "aria-label": "Views" }, [...VIEWS.keys()].map(tab)),
    el("span.controls", { id: "account" }), // The hub fills this.
    project?.readOnly && el("span.flag", "read-only"),
    button("◐", switchTheme, { id: "theme", class: "quiet", "aria-label": "Switch between light and dark" }),
    el("button.quiet", { popovertarget: "keys", "aria-label": "Keyboard shortcuts" }, "?"),
  );
}

listenToKeys();
render(h(Page), document.body);
followChanges();
