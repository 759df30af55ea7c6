import { shortId } from "../format.js";
import { notice } from "./parts.js";

/** An old link leads to whatever absorbed its subject, and the page must say so. */
export function mergedNotice(noun, askedId, id) {
  if (id.startsWith(askedId.toLowerCase())) return null;
  return notice("neutral", "merge", `${noun} ${shortId(askedId)} was merged into this one.`);
}
