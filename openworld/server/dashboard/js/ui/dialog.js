// Modal dialogs. The browser traps focus in them, closes them on Escape, and gives focus back.

import { h } from "../dom.js";
import { focusHeir } from "../focus.js";
import { icon } from "./icons.js";

export function openDialog(title, ...content) {
  const opener = document.activeElement;
  const dialog = h(
    "dialog",
    { "aria-labelledby": "dialog-title", onclose },
    h(
      "div.dialog-head",
      h("h2", { id: "dialog-title" }, title),
      h("button.tool", { "aria-label": "Close", onclick: () => dialog.close() }, icon("close")),
    ),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("form :is(input, select, textarea)")?.focus();
  return dialog;

  function onclose() {
    dialog.remove();
    // The browser cannot give focus back to a button that was redrawn meanwhile.
    if (!opener.isConnected && document.activeElement === document.body)
      focusHeir(document.querySelector("main"), opener);
  }
}

/** A form that calls `submit` with its FormData, and shows the error if that throws. */
export function form(submit, fields, buttons) {
  const error = h("p.error.words", { role: "alert" });
  const node = h("form", { onsubmit, onkeydown }, fields, error, h("div.form-buttons", buttons));

  async function onsubmit(event) {
    event.preventDefault();
    if (node.ariaBusy) return;
    [node.ariaBusy, error.textContent] = ["true", ""];
    try {
      await submit(new FormData(node));
    } catch (failure) {
      error.textContent = failure.message;
    } finally {
      node.ariaBusy = null;
    }
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) node.requestSubmit();
  }

  return node;
}

export function field(label, control, hint) {
  return h("div.field", h("label", h("span", label), control), hint && h("p.faint", hint));
}
