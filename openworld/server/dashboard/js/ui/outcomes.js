// Runs in a list, and the links that lead to them.

import { h, webAddress, words } from "../dom.js";
import { shortenMiddle, when } from "../format.js";
import { icon } from "./icons.js";
import { badge, rowLink, table } from "./parts.js";

/** Names one run, which its id may not. */
export const runKey = (run) => `${run.context_hash}-${run.number}`;
export const runAddress = (run) => `/outcomes/${runKey(run)}`;

/** The Outcomes page with these filters. A value may be a list. */
export function runsAddress(filters) {
  const pairs = Object.entries(filters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value));
  return query.size ? `/outcomes?${query}` : "/outcomes";
}

export function runsLink(filters, ...content) {
  return h("a.link.raised", { href: runsAddress(filters) }, content);
}

export function failuresOf(gap) {
  return gap.failure_count ? { gap: gap.id, verdict: "failed", source: gap.verdict_source } : { gap: gap.id };
}

/** The filter for the runs that have a cause, or a trait that a comparison names. */
export function having(kind, value) {
  if (["error", "tool", "release", "attribute", "signal"].includes(kind)) return { [kind]: value };
  return ["strategy", "learning"].includes(kind) ? { attribute: `${kind}=${value}` } : null;
}

/** With `ofFailures`, the heading has said that they failed, and a row says only what differs from that. */
export function outcomeTable(outcomes, { ofFailures = false, current } = {}) {
  const columns = [
    { name: "Request", cell: (run) => request(run, runKey(run) === current) },
    { name: "Outcome", kind: "fit", cell: verdict },
    { name: "Release", kind: "fit wide-only", cell: ({ release }) => release && h("code", { title: release }, words(shortenMiddle(release, 20))) },
    { name: "Time", kind: "fit faint wide-only", cell: ({ time, timed }) => timed && when(time) },
    { name: "Trace", kind: "fit", cell: traceLink },
  ];
  const has = {
    Outcome: !ofFailures || outcomes.some((each) => !each.failed),
    Release: outcomes.some((each) => each.release),
    Time: outcomes.some((each) => each.timed),
    Trace: outcomes.some(traceLink),
  };
  return table(
    columns.filter(({ name }) => has[name] ?? true),
    outcomes,
  );
}

function request(run, isCurrent) {
  return [
    isCurrent ? [badge("This run", "accent"), h("bdi.words.clamp", run.text)] : rowLink(runAddress(run), run.text),
    run.error && h("p.faint.cut", words(run.error)),
  ];
}

export function verdict({ failed, verdict_source: source }) {
  if (source === "inferred") return badge("Failed (inferred)", "bad");
  const [tone, name] =
    failed === null ? ["neutral", "Unscored"] : failed ? ["bad", "Failed"] : ["good", "Succeeded"];
  return badge(name, tone);
}

export function traceLink({ url }) {
  const href = webAddress(url);
  return (
    href &&
    h("a.link.raised", { href, target: "_blank", rel: "noopener noreferrer" }, "Trace", icon("outward"))
  );
}
