// The sidebar: sections, the job's state, and the few settings.

import { keepToken, may, session } from "./api.js";
import { h, words } from "./dom.js";
import { compact } from "./format.js";
import { showShortcuts } from "./keys.js";
import { region } from "./region.js";
import { toggleTheme } from "./theme.js";
import { icon } from "./ui/icons.js";
import { jobState, loadStatus } from "./ui/job.js";

const SECTIONS = [
  { name: "Gaps", href: "/gaps", keys: "g g", owns: /^\/(gaps|$)/ },
  { name: "Outcomes", href: "/outcomes", keys: "g o", owns: /^\/outcomes/ },
  { name: "Review", href: "/review", keys: "g v", owns: /^\/review/ },
  { name: "Releases", href: "/releases", keys: "g r", owns: /^\/releases/ },
  { name: "Novelty", href: "/novelty", keys: "g n", owns: /^\/(novelty|clusters)/ },
  { name: "Solutions", href: "/solutions", keys: "g s", owns: /^\/solutions/ },
  { name: "Patterns", href: "/patterns", keys: "g p", owns: /^\/patterns/ },
  { name: "Activity", href: "/activity", keys: "g a", owns: /^\/activity/ },
];

export function shell(main) {
  return [
    h("button.skip.button", { onclick: () => main.focus() }, "Skip to the content"),
    h(
      "header.sidebar",
      h(
        "a.brand",
        { href: "/gaps" },
        h("img", { src: "/logo.svg", alt: "", width: 24, height: 24 }),
        "openworld",
      ),
      h("nav", { "aria-label": "Sections" }, SECTIONS.map(sectionLink)),
      h("div.sidebar-foot", pulse(), session.tokens_required && caller(), tools()),
    ),
    main,
  ];
}

export function markSection(path) {
  document.querySelectorAll(".sidebar nav a").forEach((link, place) => {
    link.ariaCurrent = SECTIONS[place].owns.test(path) ? "page" : null;
  });
}

function sectionLink({ name, href, keys }) {
  return h("a", { href, "data-shortcut": keys }, icon(name.toLowerCase()), h("span", name));
}

/** Also the one place that tells when the pages have gone stale. */
function pulse() {
  const render = (status) => {
    const { tone, name } = jobState(status);
    const read = !status.unknown && h("span.faint", `${compact(status.outcome_count)} read`);
    return h("a.pulse", { href: "/activity" }, h("span.dot", { class: tone }), h("span", name), read);
  };
  return region(loadStatus, render, { waiting: null });
}

function caller() {
  return h("p.caller", words(session.name ?? "Shared token"), !may("triage") && " · read only");
}

function tools() {
  const tool = (name, symbol, shortcut, onclick) =>
    h("button.tool", { "aria-label": name, title: name, "data-shortcut": shortcut, onclick }, icon(symbol));
  return h(
    "div.tools",
    tool("Switch theme", "theme", "t", toggleTheme),
    tool("Keyboard shortcuts", "keyboard", "?", showShortcuts),
    h("a.tool", { href: "/api/docs", "aria-label": "API reference", title: "API reference" }, icon("code")),
    session.tokens_required && tool("Sign out", "leave", null, signOut),
  );
}

export function signOut() {
  keepToken(null);
  location.reload();
}
