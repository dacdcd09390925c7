// A graph in columns. The browser lays out the nodes, which are ordinary links; the edges are drawn behind them.

import { el } from "../dom.js";

const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

/** `columns` are lists of elements, and `edges` are pairs of those, from left to right. */
export function graph(selector, columns, edges) {
  const canvas = svg("svg");
  const paths = edges.map(() => canvas.appendChild(svg("path")));
  const light = (node) => edges.forEach((ends, at) => paths[at].classList.toggle("lit", ends.includes(node)));
  const follow = ({ target }) => light(target.closest(".node"));
  const events = { onmouseover: follow, onfocusin: follow, onmouseleave: () => light(null) };
  const frame = el(
    `${selector}.graph`,
    events,
    canvas,
    columns.map((nodes) => el("div.layer", nodes)),
  );
  // Dashed, so that an edge which passes behind a node is not taken to end there.
  edges.forEach(([from, to], at) => paths[at].classList.toggle("long", from.parentNode.nextSibling !== to.parentNode));
  canvas.ariaHidden = "true";
  new ResizeObserver(() => {
    const curves = edges.map(([from, to]) => curve(from, to));
    curves.forEach((shape, at) => paths[at].setAttribute("d", shape));
  }).observe(frame);
  return frame;
}

function curve(from, to) {
  const middle = (node) => node.offsetTop + node.offsetHeight / 2;
  const [left, right] = [from.offsetLeft + from.offsetWidth, to.offsetLeft];
  const half = (left + right) / 2;
  return `M${left},${middle(from)} C${half},${middle(from)} ${half},${middle(to)} ${right},${middle(to)}`;
}
