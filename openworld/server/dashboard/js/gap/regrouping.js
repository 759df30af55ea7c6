// Merging and splitting, each of which begins with a choice from a list.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, shortId } from "../format.js";
import { gapName, standing } from "../labels.js";
import { region } from "../region.js";
import { askCommand } from "../ui/command.js";
import { field } from "../ui/dialog.js";

const OFFERED = 100; // choices in a list

export function merge(gap) {
  const search = h("input", { type: "search", maxlength: 500, dir: "auto", oninput: () => offer() });
  const list = h("div");
  const load = () => get("/gaps", { context: gap.context_hash, q: search.value, limit: OFFERED });
  const option = (other) =>
    choice(
      "radio",
      other.id,
      gapName(other),
      `${standing(other)} · ${counted(other.failure_count, "failure")} · ${shortId(other.id)}`,
    );
  const render = ({ items }) =>
    choices("Merge with", items.filter((other) => other.id !== gap.id).map(option));
  const offer = () => list.replaceChildren(region(load, render, { live: false }));
  offer();
  askCommand({
    title: "Merge two gaps",
    effect: "They become one gap for good, and both ids lead to it. Only gaps of the same context can merge.",
    fields: [field("Find a gap", search), list],
    verb: "Merge",
    path: `/gaps/${gap.id}/merge`,
    body(data) {
      if (!data.has("chosen")) throw new Error("Choose the gap to merge with.");
      return { other_id: data.get("chosen") };
    },
    done: "Gaps merged",
  });
}

export function split(gap) {
  const load = () => get(`/gaps/${gap.id}/failures`, { limit: OFFERED });
  const render = ({ items }) =>
    choices(
      "Requests to move",
      items.map((each) => choice("checkbox", each.id, each.text, each.error)),
    );
  askCommand({
    title: "Split this gap",
    effect:
      "The requests that you choose, and failures like them, move to a new gap. With none chosen, the gap is halved by meaning.",
    fields: region(load, render, { live: false }),
    verb: "Split",
    path: `/gaps/${gap.id}/split`,
    body: (data) => ({ outcome_ids: data.getAll("chosen") }),
    done: "Gap split. The new one is in the list.",
  });
}

function choices(name, options) {
  const none = h("p.card-text.faint", "There is nothing to choose from.");
  return h("fieldset", h("legend", name), h("div.choices", options.length ? options : none));
}

function choice(type, value, text, note) {
  const about = h("span", h("bdi.words.clamp", text), note && h("bdi.words.clamp.faint", note));
  return h("label.check", h("input", { type, name: "chosen", value }), about);
}
