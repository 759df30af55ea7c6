// Merging and splitting, each of which begins with a choice from a list.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, shortId } from "../format.js";
import { gapName, isOutOfScope, standing } from "../labels.js";
import { region } from "../region.js";
import { askCommand } from "../ui/command.js";
import { field } from "../ui/dialog.js";

const OFFERED = 100; // choices in a list

export function merge(gap) {
  const search = h("input", { type: "search", maxlength: 500, dir: "auto", oninput: () => offer() });
  const forecast = h("p.muted", { "aria-live": "polite" });
  const offered = new Map();
  const chosen = () => offered.get(list.querySelector(":checked")?.value);
  const foretell = () => (forecast.textContent = chosen() ? afterMerging(gap, chosen()) : "");
  const list = h("div", { onchange: foretell });
  const load = () => get("/gaps", { context: gap.context_hash, q: search.value, limit: OFFERED });
  const option = (other) =>
    choice(
      "radio",
      other.id,
      gapName(other),
      `${standing(other)} · ${counted(other.failure_count, "failure")} · ${shortId(other.id)}`,
    );
  const render = ({ items }) => {
    for (const other of items) offered.set(other.id, other);
    return choices("Merge with", items.filter((other) => other.id !== gap.id).map(option));
  };
  function offer() {
    list.replaceChildren(region(load, render, { live: false }));
    foretell();
  }
  offer();
  askCommand({
    title: "Merge two gaps",
    effect: "They become one gap for good, and both ids lead to it. Only gaps of the same context can merge.",
    fields: [field("Find a gap", search), list, forecast],
    verb: "Merge",
    path: `/gaps/${gap.id}/merge`,
    gaps: () => [gap, chosen()],
    onChanged: foretell,
    body(data) {
      if (!data.has("chosen")) throw new Error("Choose the gap to merge with.");
      return { other_id: data.get("chosen") };
    },
    done: "Gaps merged",
  });
}

/** The first of these that holds for either gap holds for the whole. */
function afterMerging(...parts) {
  const some = (test) => parts.some(test);
  const is = (status) => some((part) => part.status === status);
  if (is("confirmed")) {
    if (some(isOutOfScope)) return "The merged gap stays confirmed, and no part of it is out of scope any longer.";
    return `The merged gap stays confirmed${is("dismissed") || is("resolved") ? ", so the closed one is open again" : ""}.`;
  }
  if (some(isOutOfScope)) return "The merged gap is out of scope: the agent is advised not to handle any of it.";
  if (some((part) => standing(part) === "dismissed")) return "The merged gap is dismissed, and stays quiet.";
  if (is("dismissed")) return "The merged gap is snoozed.";
  return is("resolved") ? "The merged gap is resolved." : "The merged gap is monitored until its failures confirm it.";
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
    gaps: () => [gap],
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
