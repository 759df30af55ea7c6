// Events and triage commands, each told in a line.

import { h, words } from "../dom.js";
import { counted, moment, percent, sentence, shortId, when, whenLogged, withLocalTimes } from "../format.js";
import { bareStatus, gapName, plain } from "../labels.js";
import { TONES } from "./badges.js";
import { runAddress } from "./outcomes.js";

const RESULTS = {
  known: "Known request",
  novel_clustered: "Novel request",
  novel_outlier: "One-off request",
};
const CHANGES = {
  created: "New cluster",
  grew: "Cluster grew",
  merged: "Clusters merged",
  graduated: "Cluster became known",
  marked_known: "Cluster marked known",
  restored: "Mark undone",
  evicted: "Cluster evicted",
  reset: "Cluster cleared",
};

// Each gives [tone, what happened, detail].
const EVENTS = {
  gap_status_changed(event, names) {
    const relapsed = event.regressed && event.old_status === "resolved" && event.new_status === "confirmed";
    const status = relapsed ? "regressed" : event.new_status;
    const what = status === "monitoring" ? "Monitoring began" : `Gap ${bareStatus(status)}`;
    const title = event.title && gapName(event);
    const formerly = title && title !== names.gaps[event.gap_id].text && `Its title then: ${title}`;
    if (event.reopened) return ["accent", "Reopened by a person", formerly];
    if (event.split_from) return ["accent", "Split from another gap", nameOf(names, "gap", event.split_from)];
    if (event.merged_id) return [TONES[status], "Absorbed another gap", nameOf(names, "gap", event.merged_id)];
    return [TONES[status], what, formerly];
  },
  solutions_generated: ({ solutions }) => ["neutral", (solutions.length ? `${counted(solutions.length, "solution")} suggested` : "No solution to suggest")],
  solution_applied: ({ solution }) => ["accent", "Solution applied", withLocalTimes(solution.description)],
  solution_withdrawn: ({ solution }) => ["neutral", "Solution withdrawn", withLocalTimes(solution.description)],
  strategy_feedback({
    exploration_bonus: bonus,
    confidence_change: change,
    learning_category: category,
    reason,
  }) {
    if (bonus != null) return ["neutral", "Agent asked to explore", `On ${percent(bonus)} of such requests`];
    if (change == null) return ["neutral", "Feedback sent", reason];
    const what = `Confidence ${change < 0 ? "lowered" : "raised"} by ${percent(Math.abs(change))}`;
    return ["neutral", what, category && `In ${category} learnings`];
  },
  cluster_updated: (event) => ["accent", CHANGES[event.change], counted(event.member_count, "request")],
  novelty_detected: (event, names) => [
    "neutral",
    RESULTS[event.result],
    names.requests[event.event_id] ?? `Outcome ${event.outcome_id}`,
  ],
};

const COMMANDS = {
  dismiss_gap: () => "dismissed it",
  snooze_gap({ until, seconds, failures }) {
    const hours = seconds && counted(Math.round(seconds / 360) / 10, "hour");
    const ends = [
      until && `until ${moment(until)}`,
      hours && `for ${hours}`,
      failures && `for ${counted(failures, "failure")}`,
    ];
    return `snoozed it ${ends.filter(Boolean).join(" or ")}`;
  },
  resolve_gap: ({ release }) => ["resolved it", release && [" in ", words(release)]],
  reopen_gap: () => "reopened it",
  rename_gap({ title, number }, { former_titles: former }) {
    return ["renamed it", former[number] && [" from “", words(former[number]), "”"], " to “", words(title), "”"];
  },
  restore_title: () => "undid the renaming",
  merge_gaps: ({ gap_id: one, other_id: other }, names) => [
    ["merged ", words(nameOf(names, "gap", one))],
    [" and ", words(nameOf(names, "gap", other))],
  ],
  split_gap: ({ gap_id: id }, names, ownId) =>
    ownId && ownId !== id ? ["split it from ", words(nameOf(names, "gap", id))] : "split it",
  apply_solution: () => "applied a solution",
  withdraw_solution: () => "withdrew a solution",
  score_outcome: ({ success }) => (success === null ? "undid a verdict" : `marked a run as ${success ? "succeeded" : "failed"}`),
  mark_known: () => "marked it known",
  unmark_known: () => "undid its mark",
  reset_novelty: () => "cleared the clusters",
  import_knowledge: () => "imported knowledge",
  forget_user: () => "forgot a user",
};

/** An entry leads to its gap or cluster, except on the page of the gap `ownId`. */
export function eventList(events, names, ownId) {
  const item = (event) => {
    const [tone, what, detail] = EVENTS[event.type]?.(event, names) ?? ["neutral", plain(event.type)];
    const absorbed = ownId && event.gap_id !== ownId && h("span.faint", " in a gap since merged");
    const about = !ownId && subject(event, names, event.type === "novelty_detected" && "Its cluster");
    return entry(tone, [h("strong", what), absorbed], whenLogged(event.time), detail && quote(detail), about);
  };
  return h("ol.feed", events.map(item));
}

/** `action` may give an entry a button. */
export function commandList(log, allNames, ownId, action) {
  const item = (logged) => {
    const { command, receipt } = logged;
    const names = allNames && asSeen(allNames, command);
    const what = COMMANDS[command.kind]?.(command, names, ownId) ?? command.kind.replaceAll("_", " ");
    return entry(
      receipt ? (receipt.error ? "bad" : "accent") : "warn",
      [h("strong", words(command.actor ?? "Someone")), " ", what],
      command.requested_at && when(command.requested_at),
      names?.solutions[command.solution_id] && quote(withLocalTimes(names.solutions[command.solution_id])),
      !ownId && (scoredRun(command, names) || subject(command, names)),
      command.reason && h("p.reason.words", { dir: "auto" }, command.reason),
      !receipt && h("p.muted", "Waiting for the job"),
      receipt?.error && h("p.error.words", `Refused. ${sentence(receipt.error)}`),
      receipt?.backdated_to && whenLogged(receipt.backdated_to) && h("p.muted", "In effect from ", when(receipt.backdated_to), ", where the log ended"),
      action?.(command, names),
    );
  };
  return h("ol.feed", log.map(item));
}

/** A command's gaps and clusters go by the names that they had when it was given. */
function asSeen(names, { number }) {
  const seen = names.seen[number] ?? {};
  const then = (group) =>
    Object.fromEntries(Object.entries(group).map(([id, name]) => [id, { ...name, text: seen[id] ?? name.text }]));
  return { ...names, gaps: then(names.gaps), clusters: then(names.clusters) };
}

function scoredRun({ number, context_hash, outcome_number }, names) {
  const [request, href] = [names.outcomes[number], runAddress({ context_hash, number: outcome_number })];
  return request && h("p", h("a.subject", { href, "data-row": true }, h("bdi.words.clamp", `“${request}”`)));
}

function entry(tone, what, time, ...details) {
  return h("li", h("span.dot", { class: tone }), h("div", h("p", what), details), time);
}

function quote(text) {
  return h("p.muted", h("bdi.words.clamp", text));
}

function nameOf(names, kind, id) {
  const { text } = names[`${kind}s`][id];
  return text === null ? `${kind} ${shortId(id)}` : kind === "gap" ? text : `“${text}”`;
}

/** Only what is still listed is a link. `brief` stands for its name, where the entry has said enough. */
function subject({ gap_id: gap, cluster_id: cluster }, names, brief) {
  const [kind, id] = gap ? ["gap", gap] : ["cluster", cluster];
  if (!id) return null;
  const { listed_as: now } = names[`${kind}s`][id];
  const name = h("bdi.words.clamp", brief || nameOf(names, kind, id));
  if (now) return h("p", h("a.subject", { href: `/${kind}s/${now}`, "data-row": true }, name));
  return !brief && h("p.faint", name, `This ${kind} is no longer listed.`);
}
