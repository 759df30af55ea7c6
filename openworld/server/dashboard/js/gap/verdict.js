// The top of a gap's page: what is wrong, in a sentence, and where the gap stands.

import { h, quoting, words } from "../dom.js";
import { counted, moment, shortId } from "../format.js";
import { CATEGORIES, gapTitle, isOutOfScope, standing } from "../labels.js";
import { kindMark, severityMark, statusBadge } from "../ui/badges.js";
import { mergedNotice } from "../ui/merged.js";
import { heading, notice } from "../ui/parts.js";

const NOTICES = {
  monitoring: () =>
    notice(
      "warn",
      "info",
      "Not confirmed yet. That takes more failures, from several sessions, at a rate clearly above the baseline.",
    ),
  regressed: () => notice("bad", "undo", "This gap was resolved, and new failures have confirmed it again."),
  escalated: () =>
    notice(
      "bad",
      "warning",
      "This gap was dismissed. It is back because its failures now come ten times as fast.",
    ),
  dismissed: (gap) =>
    notice(
      "neutral",
      "mute",
      isOutOfScope(gap)
        ? "Out of scope. The agent is advised not to handle these requests until you reopen this gap."
        : "Dismissed. It keeps counting, and stays quiet.",
    ),
  snoozed({ snooze: { until, failure_count: count } }) {
    const ends = [until && moment(until), count && `it reaches ${counted(count, "failure")}`];
    return notice("neutral", "clock", `Snoozed until ${ends.filter(Boolean).join(", or ")}.`);
  },
  resolved: ({ resolved_in: release }) =>
    release
      ? notice(
          "good",
          "check",
          "Resolved in ",
          words(release),
          ". Failures from older releases will not reopen it.",
        )
      : notice("good", "check", "Resolved. It comes back if new failures confirm it again."),
};

/** `askedId` is the id in the address. */
export function verdict(gap, askedId) {
  const marks = [
    statusBadge(gap),
    kindMark(gap),
    gap.avoidable_failures > 0 && h("strong", `A fix saves about ${counted(gap.avoidable_failures, "failure")}`),
    severityMark(gap.severity),
    h("span", CATEGORIES[gap.category]),
    h("code", shortId(gap.id)),
  ];
  const lead = [h("div.meta", marks), h("p.verdict.words", quoting(gap.description))];
  return [
    heading(gapTitle(gap), { parent: { name: "Gaps", href: "/gaps" }, lead }),
    mergedNotice("Gap", askedId, gap.id),
    gap.reopened && notice("neutral", "undo", "Reopened by a person."),
    NOTICES[standing(gap)]?.(gap),
    gap.split_from &&
      notice(
        "neutral",
        "split",
        "A person split this gap from ",
        h("a.link", { href: `/gaps/${gap.split_from}` }, `gap ${shortId(gap.split_from)}`),
        ".",
      ),
  ];
}
