// A graph in columns. The browser lays out the nodes, which are ordinary links; the edges are drawn behind them.

import { el } from "../dom.js";
import { useLayoutEffect, useRef } from "../vendor/preact-hooks.js";
import { cloneElement } from "../vendor/preact.js";

/** `columns` are lists of `[name, element]`, and `edges` are pairs of those names, from left to right. */
export function Graph({ selector, columns, edges }) {
  const frame = useRef();
  const paths = () => [...frame.current.querySelectorAll("path")];
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      const nodes = new Map([...frame.current.querySelectorAll(".node")].map((node) => [node.dataset.node, node]));
      paths().forEach((path, at) => draw(path, ...edges[at].map((name) => nodes.get(name))));
    });
    observer.observe(frame.current);
    return () => observer.disconnect();
  });
  const light = (name) => paths().forEach((path, at) => path.classList.toggle("lit", edges[at].includes(name)));
  const follow = ({ target }) => light(target.closest(".node")?.dataset.node);
  const named = ([name, node]) => cloneElement(node, { key: name, "data-node": name });
  return el(
    `${selector}.graph`,
    { ref: frame, onmouseover: follow, onfocusin: follow, onmouseleave: () => light(null) },
    el(
      "svg",
      { "aria-hidden": "true" },
      edges.map(() => el("path")),
    ),
    columns.map((nodes) => el("div.layer", nodes.map(named))),
  );
}

function draw(path, from, to) {
  const middle = (node) => node.offsetTop + node.offsetHeight / 2;
  const [left, right] = [from.offsetLeft + from.offsetWidth, to.offsetLeft];
  const half = (left + right) / 2;
  path.setAttribute(
    "d",
    `M${left},${middle(from)} C${half},${middle(from)} ${half},${middle(to)} ${right},${middle(to)}`,
  );
  // Dashed, so that an edge which passes behind a node is not taken to end there.
  path.classList.toggle("long", from.parentNode.nextSibling !== to.parentNode);
}
