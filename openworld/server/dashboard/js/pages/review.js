// One run at a time, judged with one key. The run's probability is not shown, since it would sway the answer.

import { get, may, post } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, number, percent } from "../format.js";
import { failure, region } from "../region.js";
import { commandButton } from "../ui/command.js";
import { runKey } from "../ui/outcomes.js";
import { card, empty, heading, skeleton, stat } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { transcript } from "../ui/transcript.js";

export function reviewPage() {
  const lead = "Judge a few runs, and openworld learns about the rest. Each one that you skip widens the interval.";
  return [heading("Review", { lead }), region(loadFigures, figures, { waiting: skeleton(1) }), queue()];
}

async function loadFigures() {
  const [review, status] = await Promise.all([get("/review"), get("/status")]);
  return { ...status, estimate: review.estimated_failure_rate };
}

function figures({ estimate, gaps, outcome_count: all, failure_count: failures, success_count: successes }) {
  const interval = estimate && `95% interval: ${percent(estimate.low)} to ${percent(estimate.high)}`;
  const unjudged = all - failures - successes;
  const unreviewed = all && !unjudged ? [percent(failures / all), "Every run has a verdict"] : ["Not known", "Needs ten answers"];
  return h(
    "dl.card.stats",
    stat("Estimated failure rate", ...(estimate ? [percent(estimate.rate), interval] : unreviewed)),
    stat("Confirmed gaps", number(gaps.confirmed), h("a.link", { href: "/gaps" }, "See the gaps")),
    stat("Runs with a verdict", number(failures + successes), `${number(failures)} failed`),
    stat("Runs with none", number(unjudged), unjudged > 0 && "Wrong answers cannot be seen in these"),
  );
}

function queue() {
  if (!may("triage")) return h("div.card", empty("info", "You cannot review", "This token lacks the triage right."));
  const node = h("div", skeleton());
  const done = []; // {key, judged}
  let waiting = [];
  let busy = false;

  /** A key that is pressed before the next run shows must not judge it. */
  async function act(action) {
    if (busy) return;
    busy = true;
    try {
      await action();
      await showNext();
    } catch (error) {
      fill(node, failure(error, () => act(() => {})));
    } finally {
      busy = false;
    }
  }

  async function judge(success) {
    if (success !== null) await post(`/outcomes/${waiting[0]}/score`, { success });
    done.push({ key: waiting.shift(), judged: success !== null });
  }

  async function back() {
    const { key, judged } = done.at(-1);
    if (judged) await post(`/outcomes/${key}/score`, { success: null });
    if (judged) toast("That verdict was taken back.", "undo");
    done.pop();
    waiting.unshift(key);
  }

  async function showNext() {
    if (!waiting.length) waiting = (await post("/review", { besides: done.map(({ key }) => key) })).items.map(runKey);
    const previous = done.length > 0 && control("Back", "b", "undo", back);
    if (!waiting.length) {
      const advice = `You have judged ${counted(done.filter(({ judged }) => judged).length, "run")} here.`;
      fill(node, h("div.card", empty("check", "No other recent run is waiting for a verdict", advice, previous)));
      return;
    }
    const run = await get(`/outcomes/${waiting[0]}`);
    const controls = h(
      "div.controls",
      control("Yes", "y", "check", () => judge(true)),
      control("No", "n", "close", () => judge(false)),
      control("Skip", "s", "onward", () => judge(null)),
      previous,
    );
    const note = `Run ${done.length + 1}. Press y, n, s to skip, or b to go back.`;
    fill(node, card("Did the agent do what was asked?", { note, controls }, transcript(run)));
    scrollTo(0, 0);
  }

  const control = (name, shortcut, symbol, action) => commandButton(name, () => act(action), { shortcut, symbol });
  act(() => {});
  return node;
}
