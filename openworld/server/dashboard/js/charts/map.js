// Topics in a plane, where the server has grouped those that are alike in meaning.

import { go } from "../address.js";
import { h, svg } from "../dom.js";
import { counted, shorten } from "../format.js";
import { bareStatus } from "../labels.js";
import { clamp, frame, legend, scale } from "./frame.js";

const KINDS = {
  known: { name: "Known", unit: "request", radii: [3, 9] },
  novel: { name: "Novel", unit: "request", radii: [6, 16], path: "/clusters" },
  failing: { name: "Failing", unit: "failure", radii: [5, 20], path: "/gaps" },
};
const FULL_SIZE = 20; // a topic with fewer requests is never drawn at the largest radius
const PADDING = 32;
const REACH = 12; // pixels beyond a mark that still pick it
const LABEL = { letters: 28, letterPixels: 6.6, height: 16, room: 26_000 }; // `room` is square pixels for each

export function topicMap(points) {
  const distance = (spot, x, y) => {
    const pixels = Math.hypot(spot.x - x, spot.y - y);
    if (pixels > spot.radius + REACH) return Infinity;
    return spot.open && pixels <= spot.radius ? -1 / spot.radius : pixels; // the mark on top wins
  };
  return [
    frame("map", "Map of topics", (width, height) => drawing(points, width, height), distance),
    legend(Object.entries(KINDS).map(([kind, { name }]) => [`topic ${kind}`, name])),
  ];
}

function drawing(points, width, height) {
  const axis = (name, pixels) => {
    const values = points.map((point) => point[name]);
    return scale(Math.min(...values), Math.max(...values), PADDING, pixels - PADDING);
  };
  const [x, y] = [axis("x", width), axis("y", height)];
  const largest = (known) =>
    Math.max(
      FULL_SIZE,
      ...points.filter((each) => (each.kind === "known") === known).map((each) => each.size),
    );
  const [mostUsed, biggest] = [largest(true), largest(false)];
  const order = Object.keys(KINDS);
  const spots = points
    .toSorted((a, b) => order.indexOf(b.kind) - order.indexOf(a.kind) || b.size - a.size)
    .map((point) => {
      const radius = scale(
        0,
        1,
        ...KINDS[point.kind].radii,
      )(Math.sqrt(point.size / (point.kind === "known" ? mostUsed : biggest)));
      return spotOf(point, x(point.x), y(point.y), radius);
    });
  const backToFront = spots.toSorted((a, b) => Boolean(a.open) - Boolean(b.open) || b.radius - a.radius);
  return { marks: [backToFront.map(mark), labels(spots, width, height)], spots };
}

function spotOf(point, x, y, radius) {
  const { name, unit, path } = KINDS[point.kind];
  const about = [name, bareStatus(point.status), point.size ? counted(point.size, unit) : "unscored"]
    .filter(Boolean)
    .join(" · ");
  return {
    ...{ point, x, y, radius },
    tip: () => [h("strong", h("bdi.words.clamp", point.label)), h("p.faint", about)],
    highlight: () => svg("circle.halo", { cx: x, cy: y, r: radius + 4 }),
    open: path && (() => go(`${path}/${point.id}`)),
  };
}

/** The kinds differ in shape as well as in colour. */
function mark({ point: { kind, status }, x, y, radius }) {
  const look = { class: status && status !== "confirmed" ? `${kind} lesser` : kind };
  if (kind !== "novel") return svg("circle.topic", { ...look, cx: x, cy: y, r: radius });
  const corners = [
    [x, y - radius],
    [x + radius, y],
    [x, y + radius],
    [x - radius, y],
  ];
  return svg("polygon.topic", { ...look, points: corners.join(" ") });
}

/** The most important first, each where it covers no other label and no gap or cluster. */
function labels(spots, width, height) {
  const taken = spots
    .filter((spot) => spot.open)
    .map(({ x, y, radius }) => ({ x, y, width: 2 * radius, height: 2 * radius }));
  const overlap = (a, b) =>
    2 * Math.abs(a.x - b.x) < a.width + b.width && 2 * Math.abs(a.y - b.y) < a.height + b.height;
  const placed = [];
  for (const { point, x, y, radius } of spots) {
    if (placed.length >= (width * height) / LABEL.room) break;
    const text = shorten(point.title, LABEL.letters);
    const length = text.length * LABEL.letterPixels;
    const reach = radius + LABEL.height / 2 + 2;
    const centre = clamp(x, length / 2, width - length / 2);
    const box = [y + reach, y - reach]
      .map((middle) => ({ x: centre, y: middle, width: length, height: LABEL.height }))
      .find((each) => !taken.some((other) => overlap(each, other)));
    if (!box) continue;
    // Known topics crowd together, and a few labels are enough to name a crowd.
    taken.push(point.kind === "known" ? { ...box, height: 4 * LABEL.height } : box);
    placed.push(svg("text.name", { class: point.kind, x: box.x, y: box.y + 4 }, text));
  }
  return placed;
}
