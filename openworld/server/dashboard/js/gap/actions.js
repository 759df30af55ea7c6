// What a person can do to a gap.

import { download } from "../api.js";
import { h } from "../dom.js";
import { DAY, HOUR } from "../format.js";
import { askCommand, commandButton } from "../ui/command.js";
import { field } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { toast } from "../ui/toast.js";
import { merge, split } from "./regrouping.js";

const SNOOZES = { "1 hour": HOUR, "1 day": DAY, "3 days": 3 * DAY, "1 week": 7 * DAY, "4 weeks": 28 * DAY };

export function gapActions(gap) {
  const button = (name, ask, options) => commandButton(name, () => ask(gap), options);
  const isOpen = gap.status === "confirmed" || gap.status === "monitoring";
  return h(
    "div.actions",
    h(
      "div.controls",
      gap.status !== "resolved" &&
        button("Resolve", resolve, { symbol: "check", shortcut: "r", kind: isOpen && "primary" }),
      !isOpen && button("Reopen", reopen, { symbol: "undo", shortcut: "o" }),
      gap.status !== "resolved" && button("Snooze", snooze, { symbol: "clock", shortcut: "s" }),
      (isOpen || Boolean(gap.snooze)) && button("Dismiss", dismiss, { symbol: "mute", shortcut: "d" }),
    ),
    h(
      "div.controls",
      button("Rename", rename, { symbol: "pencil", kind: "quiet", shortcut: "e" }),
      gap.detected_title && button("Undo rename", restoreTitle, { symbol: "undo", kind: "quiet" }),
      button("Merge", merge, { symbol: "merge", kind: "quiet" }),
      gap.kind === "topic" && button("Split", split, { symbol: "split", kind: "quiet" }),
      exportButton(gap),
    ),
  );
}

function exportButton(gap) {
  const title = "Varied failing requests and nearby successes, for an evaluation suite";
  const onclick = () =>
    download(`/gaps/${gap.id}/evaluation`, `gap-${gap.id}.jsonl`).catch((error) =>
      toast(error.message, "warning"),
    );
  return h("button.button.quiet", { title, onclick }, icon("download"), "Export");
}

function resolve(gap) {
  const release = h("input", {
    name: "release",
    maxlength: 200,
    placeholder: "Optional",
    autocomplete: "off",
  });
  askCommand({
    title: "Resolve this gap",
    effect: "It comes back as regressed if later failures confirm it again.",
    fields: field("Release with the fix", release, "Failures from older releases will not reopen it."),
    verb: "Resolve",
    path: `/gaps/${gap.id}/resolve`,
    gaps: () => [gap],
    body: (data) => ({ release: data.get("release").trim() || null }),
    done: "Gap resolved",
  });
}

function snooze(gap) {
  const spans = Object.entries(SNOOZES).map(([name, span]) =>
    h("option", { value: span / 1000, selected: span === DAY }, name),
  );
  const until = h("input", { name: "until", type: "datetime-local" });
  const failures = h("input", {
    name: "failures",
    type: "number",
    min: 1,
    max: 1e9,
    placeholder: "Optional",
  });
  const seconds = h("select", { name: "seconds" }, spans, h("option", { value: "" }, "No set span"));
  // The span that nobody chose gives way to an end that somebody did.
  const giveWay = () => (seconds.value = "");
  for (const end of [until, failures]) end.addEventListener("input", giveWay, { once: true });
  seconds.addEventListener("change", () =>
    [until, failures].forEach((end) => end.removeEventListener("input", giveWay)),
  );
  askCommand({
    title: "Snooze this gap",
    effect:
      "It stays quiet until the first of these. A time counts from now, or on an old log from its latest outcome. The gap is back with the first outcome after that time.",
    fields: [
      h("div.field-pair", field("For", seconds), field("Until", until)),
      field("More failures", failures),
    ],
    verb: "Snooze",
    path: `/gaps/${gap.id}/snooze`,
    gaps: () => [gap],
    body() {
      if (!(seconds.value || until.value || failures.value))
        throw new Error("Give a span, a time or a number of failures.");
      return {
        seconds: Number(seconds.value) || null,
        until: until.value ? new Date(until.value).toISOString() : null,
        failures: Number(failures.value) || null,
      };
    },
    done: "Gap snoozed",
  });
}

function dismiss(gap) {
  askCommand({
    title: "Dismiss this gap",
    effect: `It keeps counting and stays quiet.${gap.escalated ? "" : " It returns once, if its failures come ten times as fast."}`,
    verb: "Dismiss",
    path: `/gaps/${gap.id}/dismiss`,
    gaps: () => [gap],
    done: "Gap dismissed",
  });
}

function reopen(gap) {
  askCommand({
    title: "Reopen this gap",
    effect: "It goes back among the open gaps.",
    verb: "Reopen",
    path: `/gaps/${gap.id}/reopen`,
    gaps: () => [gap],
    done: "Gap reopened",
  });
}

function rename(gap) {
  const title = h("input", {
    name: "title",
    value: gap.title,
    required: true,
    pattern: ".*\\S.*",
    maxlength: 200,
    dir: "auto",
  });
  askCommand({
    title: "Rename this gap",
    effect: "Detection will leave your title as it is.",
    fields: field("Title", title),
    verb: "Rename",
    path: `/gaps/${gap.id}/rename`,
    gaps: () => [gap],
    body: () => ({ title: title.value }),
    done: "Gap renamed",
  });
  title.select();
}

function restoreTitle(gap) {
  askCommand({
    title: "Undo the renaming",
    effect: "The gap takes the title that detection gave it.",
    fields: h("blockquote.words", { dir: "auto", tabindex: 0 }, gap.detected_title),
    verb: "Undo",
    path: `/gaps/${gap.id}/restore-title`,
    gaps: () => [gap],
    done: "Title restored",
  });
}
