// Focus outlives a redraw: it moves to the control that takes the place of the one that had it.

const FOCUSABLE = "a[href], button, [tabindex]";

const identity = (each) => each.dataset.key ?? each.getAttribute("href") ?? each.textContent;

/** `gone` is no longer in the page. With no control like it in `node`, the main part gets the focus. */
export function focusHeir(node, gone) {
  const heir = [...node.querySelectorAll(FOCUSABLE)].find((each) => identity(each) === identity(gone));
  (heir ?? node.closest("main"))?.focus({ preventScroll: true });
}
