// A part of a page that loads its own data, shows its own failure, and keeps itself current.

import { fill, h } from "./dom.js";
import { focusHeir } from "./focus.js";
import { ageTimes } from "./format.js";
import { replaceUnused } from "./hold.js";
import { empty, skeleton } from "./ui/parts.js";

const POLL_MILLISECONDS = 5000; // shorter feels more live, and costs the store more queries

const updaters = new WeakMap();

/** `render` gets what `load` resolves to. It runs again only if that, or the address, has changed.
 * `every` is the least time between polls, in milliseconds, for what is costly to load. */
export function region(load, render, { waiting = skeleton(), failed = failure, live = true, every = 0 } = {}) {
  const node = h("div.region", { "aria-busy": "true" }, waiting);
  let drawn = null; // {search, json}
  let latest = 0;
  let loading = false;
  let loadedAt = 0;

  async function update({ polled = false } = {}) {
    if (polled && (loading || !live || Date.now() < loadedAt + every)) return;
    const [turn, search] = [++latest, location.search];
    [loading, loadedAt] = [true, Date.now()];
    try {
      const data = await load();
      const json = JSON.stringify(data);
      if (turn !== latest || (drawn?.search === search && drawn.json === json)) return;
      // A dialog gives focus back to its button, which must still be there.
      if (polled && drawn && node.closest("main") && document.querySelector("dialog")) return;
      const paused = redraw(node, render(data), polled && drawn);
      drawn = { search, json: paused ? null : json };
    } catch (error) {
      if (error.status === undefined) reportError(error);
      // What is on screen outlives a failed poll. The sidebar says when the server is away.
      if (turn !== latest || (polled && drawn?.search === search && error.status !== 404)) return;
      if (!polled || drawn) redraw(node, failed(error));
      drawn = null;
    } finally {
      if (turn === latest) {
        loading = false;
        node.removeAttribute("aria-busy");
      }
    }
  }

  updaters.set(node, update);
  update();
  return node;
}

export function refresh(options) {
  return Promise.all([...document.querySelectorAll(".region")].map((node) => updaters.get(node)(options)));
}

export function startPolling() {
  const poll = () => {
    if (document.hidden) return;
    ageTimes();
    refresh({ polled: true });
  };
  setInterval(poll, POLL_MILLISECONDS);
  document.addEventListener("visibilitychange", poll);
}

export function failure(error, again = refresh) {
  const retry = h("button.button", { onclick: () => again() }, "Try again");
  return h("div.card", { role: "alert" }, empty("warning", "This could not be loaded", error.message, retry));
}

/** True if a part was spared. */
function redraw(node, content, sparing) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  const paused = sparing && replaceUnused(node, h("div", content));
  if (!sparing) fill(node, content);
  if (focused && !node.contains(document.activeElement)) focusHeir(node, focused);
  return paused;
}
