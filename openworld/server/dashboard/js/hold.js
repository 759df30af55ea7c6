// Redrawing around what a person is using: text that is being copied, or a chart that is being read.

const LAYOUT = ".columns, .stack"; // these only arrange parts, so their other children can be replaced

/** Give `node` the children of `fresh`, but leave each part that is in use where it is. True if any was. */
export function replaceUnused(node, fresh) {
  const held = new Map(named(node).filter(([, part]) => isInUse(part)));
  const children = named(fresh).map(([name, part]) => {
    const old = held.get(name);
    if (old?.matches(LAYOUT)) replaceUnused(old, part);
    else old?.toggleAttribute("data-paused", true);
    return old ?? part;
  });
  // Moving a part would end its selection, so the others are placed around it.
  for (const child of [...node.childNodes]) if (!children.includes(child)) child.remove();
  children.forEach((child, place) => {
    if (node.children[place] !== child) node.insertBefore(child, node.children[place] ?? null);
  });
  return held.size > 0;
}

function isInUse(part) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.containsNode(part, true);
  return selected || part.querySelector(".tip:not(:empty)") !== null;
}

/** A part is known by its classes, a card by its title too, and twins by their order. */
function named(parent) {
  const seen = new Map();
  return [...parent.children].map((part) => {
    const name = `${part.className} ${part.querySelector(":scope > .card-head h2")?.textContent}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return [`${name} ${seen.get(name)}`, part];
  });
}
