// Filling a part of the page from the server.

import { el, failure, fill } from "./dom.js";

/**
 * A function that fills `node` with what `render` resolves to, or with its error.
 * One call runs at a time, and those made meanwhile become one, so fast typing queues up no work.
 */
export function loader(node, render) {
  let running = null;
  let wanted = false;
  async function drain() {
    node.ariaBusy = "true";
    while (wanted) {
      wanted = false;
      fill(node, await render().catch(failure));
    }
    node.ariaBusy = running = null;
  }
  return () => {
    wanted = true;
    return (running ??= drain());
  };
}

/** An element that fills itself once. */
export function loaded(render) {
  const node = el("div");
  loader(node, render)();
  return node;
}
