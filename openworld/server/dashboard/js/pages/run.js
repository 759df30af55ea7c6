// One run: what happened, why it has its verdict, and the buttons that change that.

import { get } from "../api.js";
import { h, words } from "../dom.js";
import { number, shorten, when } from "../format.js";
import { gapName } from "../labels.js";
import { region } from "../region.js";
import { statusBadge } from "../ui/badges.js";
import { askCommand, commandButton } from "../ui/command.js";
import { commandList } from "../ui/events.js";
import { outcomeTable, runKey, runsLink, traceLink, verdict } from "../ui/outcomes.js";
import { card, contextLink, facts, heading } from "../ui/parts.js";
import { transcript } from "../ui/transcript.js";
import { orMissing } from "./missing.js";

const SESSION_SIZE = 20;

export function runPage(name) {
  async function load() {
    const run = await get(`/outcomes/${name}`);
    const session = { session: run.session_id, context: run.context_hash, limit: SESSION_SIZE };
    return [run, run.session_id && (await get("/outcomes", { ...session, probability: false }))];
  }
  return region(load, render, { failed: orMissing("No such run") });
}

function render([run, session]) {
  const lead = [h("div.meta", verdict(run), h("code.cut", words(run.id))), h("p.verdict.words", run.reasons.join(" "))];
  return [
    heading(shorten(run.text, 300), { parent: { name: "Outcomes", href: "/outcomes" }, lead }),
    actions(run),
    h(
      "div.columns",
      h("div.stack", card("What happened", {}, transcript(run, run.blamed_step)), sessionCard(run, session)),
      h(
        "div.stack",
        details(run),
        run.reviews.length > 0 && card("Reviews", {}, commandList(run.reviews.toReversed(), null, runKey(run))),
      ),
    ),
  ];
}

function actions(run) {
  const button = (verb, success, symbol, effect) => {
    const path = `/outcomes/${runKey(run)}/score`;
    const done = success === null ? "Verdict undone" : "Verdict given";
    const ask = () => askCommand({ title: verb, effect, verb, path, body: () => ({ success }), done });
    return commandButton(verb, ask, { symbol, key: verb });
  };
  const outranks = "Your verdict outranks the log’s, and any score that comes later. You can undo it here.";
  const has = (failed) => run.verdict_source === "given" && run.failed === failed;
  return h(
    "div.actions",
    !has(false) && button("Mark succeeded", true, "check", outranks),
    !has(true) && button("Mark failed", false, "warning", outranks),
    run.reviewed && button("Undo verdict", null, "undo", "The run gets back the verdict that its log gives it."),
  );
}

function sessionCard(run, session) {
  if (!(session?.items.length > 1)) return null;
  const note = session.next_offset ? `Its latest ${SESSION_SIZE} runs, in order` : "In order";
  return card("This session", { note }, outcomeTable(session.items.toReversed(), { current: runKey(run) }));
}

function details(run) {
  const others = (name, value, filter = value) => value && runsLink({ [name]: filter }, words(value));
  const attributes = Object.entries(run.attributes ?? {}).map((pair) => h("p", others("attribute", pair.join("="))));
  const { gap, learning, correction } = run;
  return card(
    "Details",
    {},
    facts([
      ["Gap", gap && [h("a.link", { href: `/gaps/${gap.id}` }, words(gapName(gap))), " ", statusBadge(gap)]],
      ["Cluster", run.cluster_id && h("a.link", { href: `/clusters/${run.cluster_id}` }, "Novel requests like it")],
      ["Time", run.timed && when(run.time)],
      ["Session", others("session", run.session_id)],
      ["User", others("user", run.user_id)],
      ["Release", others("release", run.release)],
      ["Attributes", attributes.length > 0 && attributes],
      ["Learning", others("attribute", learning?.id, `learning=${learning?.id}`)],
      ["Strategy", others("attribute", run.strategy, `strategy=${run.strategy}`)],
      ["Correction", correction?.text && words(correction.text)],
      ["Tokens", run.tokens && number(run.tokens)],
      ["Seconds", run.seconds && number(run.seconds)],
      ["Context", contextLink("/outcomes", run)],
      ["Trace", traceLink(run)],
      ["Read from", words(run.read_from)],
    ]),
  );
}
