// Every triage command is asked for in the same way: what it does, its own fields, and a reason.

import { go } from "../address.js";
import { get, may, post, session } from "../api.js";
import { fill, h } from "../dom.js";
import { refresh } from "../region.js";
import { field, form, openDialog } from "./dialog.js";
import { commandList } from "./events.js";
import { icon } from "./icons.js";
import { notice } from "./parts.js";
import { toast } from "./toast.js";

const ACTOR = "openworld.actor";

export function commandButton(name, onclick, { symbol, kind, shortcut, key } = {}) {
  const allowed = may("triage");
  const title = allowed ? shortcut && `Shortcut: ${shortcut}` : "This token lacks the triage right";
  const attributes = {
    class: kind,
    disabled: !allowed,
    title,
    "data-shortcut": shortcut,
    "data-key": key,
    onclick,
  };
  return h("button.button", attributes, symbol && icon(symbol), h("span", name));
}

/**
 * `body` turns the form into the command's own fields. `leaveFor` is where to go if the page's subject ends.
 * `gaps` returns the gaps that it changes, as they were shown. If one has changed since, nothing is done
 * until the person has seen how, and confirms again. `onChanged` is called then.
 */
export function askCommand({ title, effect, fields, verb, path, body = () => ({}), done, ...more }) {
  const { leaveFor, gaps, onChanged } = more;
  const news = h("div", { role: "status" });
  const anonymous = session.tokens_required && !session.name;
  const name = h("input", { name: "actor", maxlength: 200, value: localStorage.getItem(ACTOR) });
  const reason = h("textarea", {
    name: "reason",
    rows: 2,
    maxlength: 2000,
    dir: "auto",
    placeholder: "Optional",
  });

  async function submit(data) {
    const actor = name.value.trim();
    const signature = { reason: reason.value.trim() || null, actor: (anonymous && actor) || null };
    const [own, shown] = [body(data), gaps?.() ?? []];
    const seen = { last_command: shown[0]?.last_command, other_last_command: shown[1]?.last_command };
    const answer = await post(path, { ...own, ...seen, ...signature }).catch(async (error) => {
      const missed = error.status === 409 ? await Promise.all(shown.map(catchUp)) : [];
      if (!missed.some(Boolean)) throw error;
      const text = `Nothing was done, because this changed since you loaded it. Press ${verb} again to go ahead.`;
      fill(news, notice("warn", "warning", text), missed);
      onChanged?.();
      refresh();
    });
    if (!answer) return;
    if (anonymous) localStorage.setItem(ACTOR, actor);
    // Until it is redrawn, the page's buttons would act on the gap as it was before this command.
    if (!leaveFor) await refresh();
    dialog.close();
    if (answer.status === "queued") toast("Queued. The job will apply it in its turn.", "clock");
    else toast(done);
    if (leaveFor) go(leaveFor);
  }

  const cancel = h("button.button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const inputs = [
    fields,
    field("Reason", reason, "Kept in the triage log."),
    anonymous && field("Your name", name),
    news,
  ];
  const dialog = openDialog(
    title,
    h("p.muted", effect),
    form(submit, inputs, [cancel, h("button.button.primary", verb)]),
  );
}

/** Bring a shown gap up to date, and list the commands that have changed it since, if any have. */
async function catchUp(gap) {
  const [now, log] = await Promise.all([get(`/gaps/${gap.id}`), get(`/gaps/${gap.id}/triage`)]);
  const isNews = ({ command, receipt }) => command.number > gap.last_command && receipt && !receipt.error;
  const missed = now.last_command === gap.last_command ? [] : log.items.filter(isNews);
  Object.assign(gap, now);
  return missed.length > 0 && commandList(missed, log.names, gap.id);
}
