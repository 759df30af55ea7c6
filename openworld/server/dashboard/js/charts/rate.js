// A failure rate over time, above the counts that it comes from.

import { h, svg, words } from "../dom.js";
import { compact, moment, number, percent, span } from "../format.js";
import { steadyBins } from "./bins.js";
import { frame, legend, scale, tipRow } from "./frame.js";
import { gridLine, markers, timeAxis } from "./time-axis.js";

const MARGIN = { top: 42, right: 8, bottom: 24, left: 42 };
const VOLUME = { height: 44, gap: 22 };
const STEP_PIXELS = 7; // the narrowest step
const DOTTED_STEPS = 48; // with more, a dot on each would clutter the line

/** `moments` are `{time, name, kind}`. The series' releases are marked too. */
export function rateChart(series, name, moments = []) {
  const releases = series.releases.map((each) => ({
    time: each.first_seen,
    name: each.release,
    kind: "release",
  }));
  const marked = [...moments, ...releases.reverse()].map((each) => ({
    ...each,
    time: Date.parse(each.time),
  }));
  const hasBaseline = series.points.some((point) => point.baseline_outcomes);
  const draw = (width, height) => drawing(series, name, marked, width, height);
  return [
    frame("rate", "Failure rate over time", draw, (spot, x) => Math.abs(spot.x - x)),
    legend([
      ["line bad", name],
      hasBaseline && ["line baseline", "Rest of the context"],
      ["failed", "Failures"],
      ["passed", series.verdict_source === "inferred" ? "No sign of failure" : "Successes"],
      releases.length > 0 && ["upright", "Release"],
    ]),
  ];
}

function drawing(series, name, marked, width, height) {
  const [left, right, floor] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const bins = steadyBins(series, (right - left) / STEP_PIXELS);
  const [start, end] = [bins[0].start, bins.at(-1).end];
  const own = rates(bins, "failures", "outcomes");
  const baseline = rates(bins, "baseline_failures", "baseline_outcomes");
  const highest = Math.max(...[...own, ...baseline].map(([, rate]) => rate));
  const ceiling = [0.04, 0.2, 0.4].find((each) => highest <= each) ?? 1;
  const most = Math.max(1, ...bins.map((bin) => bin.outcomes));

  const x = scale(start, end, left, right);
  const y = scale(0, ceiling, floor - VOLUME.height - VOLUME.gap, MARGIN.top);
  const tall = scale(0, most, 0, VOLUME.height);
  const place = ([time, rate]) => [x(time), y(rate)];
  const inView = marked.filter(({ time }) => time >= start && time <= end);

  const marks = [
    [0, 1, 2, 3, 4].map((n) => gridLine(left, right, y((ceiling * n) / 4), percent((ceiling * n) / 4))),
    gridLine(left, right, floor, "0"),
    svg("text.level", { x: left - 8, y: floor - VOLUME.height + 8 }, compact(most)),
    timeAxis(start, end, x, height - 6),
    bins.map((bin) => bars(bin, x, tall, floor)),
    area(own.map(place), y(0)),
    markers(
      inView.map((each) => ({ ...each, x: x(each.time) })),
      width,
      floor,
    ),
    line("baseline", baseline.map(place), baseline.length === 1),
    line("own", own.map(place), bins.length <= DOTTED_STEPS || own.length === 1),
  ];
  const spots = bins.map((bin) => ({
    x: x((bin.start + bin.end) / 2),
    y: height / 3,
    tip: () => tip(bin, name, inView),
    highlight: () =>
      svg("rect.band", {
        x: x(bin.start),
        y: MARGIN.top,
        width: x(bin.end) - x(bin.start),
        height: floor - MARGIN.top,
      }),
  }));
  return { marks, spots };
}

/** A step with no outcomes has no rate, and the line passes over it. */
function rates(bins, failures, outcomes) {
  return bins
    .filter((bin) => bin[outcomes])
    .map((bin) => [(bin.start + bin.end) / 2, bin[failures] / bin[outcomes]]);
}

function line(kind, points, dotted) {
  const dots = dotted && points.map(([cx, cy]) => svg("circle", { cx, cy, r: 3 }));
  return svg("g.series", { class: kind }, svg("polyline", { points: points.join(" ") }), dots);
}

function area(points, zero) {
  if (points.length < 2) return null;
  return svg("polygon.area", {
    points: [[points[0][0], zero], ...points, [points.at(-1)[0], zero]].join(" "),
  });
}

function bars(bin, x, tall, floor) {
  const width = Math.min(0.72 * (x(bin.end) - x(bin.start)), 28);
  const left = x((bin.start + bin.end) / 2) - width / 2;
  const bar = (kind, count) =>
    svg("rect", { class: kind, x: left, y: floor - tall(count), width, height: tall(count), rx: 1.5 });
  return [bar("passed", bin.outcomes), bar("failed", bin.failures)];
}

function tip(bin, name, marked) {
  const rate = (failures, all) =>
    all ? `${percent(failures / all)} · ${number(failures)} of ${number(all)}` : "no outcomes";
  return [
    h("p.faint", `${span(bin.end - bin.start)} from ${moment(bin.start)}`),
    tipRow("line bad", name, rate(bin.failures, bin.outcomes)),
    bin.baseline_outcomes > 0 &&
      tipRow("line baseline", "The rest", rate(bin.baseline_failures, bin.baseline_outcomes)),
    marked
      .filter(({ time }) => time >= bin.start && time < bin.end)
      .slice(0, 4)
      .map((each) => tipRow("upright", words(each.name), moment(each.time))),
  ];
}
