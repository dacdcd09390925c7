// Who changed what, newest first, with Undo for each.

import { button, el, empty, failure, section } from "../dom.js";
import { minute, words } from "../format.js";
import { useFetched } from "../live.js";
import { author, eventDetails } from "../parts/changes.js";
import { recordLink } from "../route.js";
import { takeBack } from "../toast.js";
import { useState } from "../vendor/preact-hooks.js";

const PAGE = 50;

export function Activity({ project }) {
  const [limit, setLimit] = useState(PAGE);
  const { data, error } = useFetched("/inspector/activity", { limit });
  const row = (change) =>
    el(
      change.undone ? "li.row.change.undone" : "li.row.change",
      { key: `${change.id} ${change.number}` },
      el("time", minute(change.at)),
      el(
        "div",
        recordLink("a.item.title", change.id, change.title),
        el("p.meta", el("span.type", change.kind), `${words(change.action)} by ${author(change) || "a local command"}`),
        eventDetails(change),
      ),
      change.undone && el("span.type", "undone"),
      change.canUndo &&
        !project.readOnly &&
        button(change.action === "undo" ? "Redo" : "Undo", ({ detail }) => detail < 2 && takeBack(change), {
          "data-key": "u",
        }),
    );
  return el(
    "div.activity",
    failure(error),
    data &&
      (data.changes.length
        ? section("Recent changes", el("ol", data.changes.map(row)))
        : empty("Nothing has been changed yet.")),
    data?.changes.length === limit && button("Show older changes", () => setLimit(limit + PAGE)),
  );
}
