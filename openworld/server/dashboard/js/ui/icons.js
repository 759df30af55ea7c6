// Icons are single strokes on a 16 by 16 grid. They decorate, and never carry meaning alone.

import { svg } from "../dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  gaps: `M13.9 9A6 6 0 1 1 7 2.1${ring(12, 4, 1.25)}`,
  outcomes: "M2.5 3h11v8H7l-3 2.5V11H2.5zM5.5 6h5M5.5 8.3h3",
  review: "M2.5 2.5h11v11h-11zM5.5 8l2 2 3-4",
  releases: "M2.5 5h11M10.5 2l3 3-3 3M13.5 11h-11M5.5 8l-3 3 3 3",
  novelty: "M8 1.5l1.7 4.8L14.5 8 9.7 9.7 8 14.5 6.3 9.7 1.5 8l4.8-1.7z",
  solutions: "M6 11.5c0-2-2.5-2.5-2.5-5.5a4.5 4.5 0 0 1 9 0c0 3-2.5 3.5-2.5 5.5zM6.5 14h3",
  patterns: "M2.5 2.5h4v4h-4zM9.5 9.5h4v4h-4zM4.5 6.5v3a2 2 0 0 0 2 2h3",
  activity: "M1.5 8h3L6.5 3l3 10 2-5h3",
  search: `${ring(7, 7, 4.5)}M10.5 10.5 14 14`,
  check: "M3 8.5 6.5 12 13 4.5",
  clock: `${ring(8, 8, 6)}M8 4.5V8l2.5 1.5`,
  mute: `${ring(8, 8, 6)}M3.8 3.8l8.4 8.4`,
  undo: "M5.5 2.5 2.5 5.5l3 3M2.5 5.5h7a4 4 0 0 1 0 8H6",
  pencil: "M2.5 13.5l.7-3.2L11 2.5 13.5 5l-7.8 7.8z",
  merge: "M8 2v5l-4 4v3M8 7l4 4v3M5.5 4.5 8 2l2.5 2.5",
  split: "M8 14V9L3 3M8 9l5-6M3 6V3h3M13 6V3h-3",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  outward: "M5 11l6-6M6 5h5v5",
  onward: "M3 8h10M9 4l4 4-4 4",
  back: "M10 3.5 5.5 8l4.5 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  info: `${ring(8, 8, 6)}M8 7.5V11M8 5v.01`,
  theme: `${ring(8, 8, 6)}M8 2v12M8 5l4-1.4M8 8.5l5.7-2M8 12l5.6-2`,
  keyboard: "M1.5 4h13v8.5h-13zM4.5 7h.01M8 7h.01M11.5 7h.01M5.5 10h5",
  code: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
