// Numbers and times as people read them. Times are in the browser's zone.

import { h } from "./dom.js";

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

const LOCALE = "en-GB";
const dates = (options) => new Intl.DateTimeFormat(LOCALE, options).format;
const relative = new Intl.RelativeTimeFormat(LOCALE, { style: "short" });

export const number = new Intl.NumberFormat(LOCALE).format;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const day = dates({ day: "numeric", month: "short" });
export const hour = dates({ hour: "2-digit", minute: "2-digit" });
const dayOfYear = dates({ day: "numeric", month: "short", year: "numeric" });
const exactly = dates({ dateStyle: "full", timeStyle: "long" });

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Only none is 0%, and only all is 100%. The server's sentences round by the same rule. */
export function percent(share) {
  if (!((share > 0 && share < 0.01) || (share > 0.99 && share < 1))) return `${Math.round(share * 100)}%`;
  const tenths = Math.round(share * 1000);
  return { 0: "<0.1%", 1000: ">99.9%" }[tenths] ?? `${tenths / 10}%`;
}

export function moment(time) {
  const date = new Date(time);
  const thisYear = date.getFullYear() === new Date().getFullYear();
  return `${(thisYear ? day : dayOfYear)(date)}, ${hour(date)}`;
}

/** The server writes times in UTC, and the page in the browser's zone. What a sentence quotes stays as it is. */
export function withLocalTimes(text) {
  return text.replace(/"[^"]*"|(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/g, (found, time) =>
    Date.parse(time) ? moment(time) : found,
  );
}

/** `timed` is false for a log with no times, whose dates are only stand-ins. */
export const log = { timed: true };

/** A time element: how long ago for the last hour, and the date otherwise. */
export function when(time) {
  return h("time", { datetime: time, title: exactly(new Date(time)) }, ago(time));
}

/** The same for a time that comes from the log, or null if the log has none. */
export function whenLogged(time) {
  return log.timed && time ? when(time) : null;
}

/** Bring each time element up to date. A selection in one is left alone. */
export function ageTimes() {
  for (const node of document.querySelectorAll("time[datetime]")) {
    if (node.textContent !== ago(node.dateTime) && !getSelection().containsNode(node, true)) node.textContent = ago(node.dateTime);
  }
}

function ago(time) {
  const minutes = Math.round((Date.now() - new Date(time)) / 60_000);
  if (minutes === 0) return "just now";
  return minutes > 0 && minutes < 60 ? relative.format(-minutes, "minute") : moment(time);
}

export function span(milliseconds) {
  const inDays = milliseconds >= 2 * DAY && milliseconds % DAY === 0;
  return inDays ? counted(milliseconds / DAY, "day") : counted(milliseconds / HOUR, "hour");
}

export const shortId = (id) => id.slice(0, 8);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function shorten(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

/** Keep both ends, since names such as those of releases often differ only at the last. */
export function shortenMiddle(text, length) {
  const [letters, half] = [[...text], Math.floor(length / 2)];
  return letters.length > length ? [...letters.slice(0, half - 1), "…", ...letters.slice(-half)].join("") : text;
}

export function contextName(context) {
  const pairs = Object.entries(context).map(([key, value]) => `${key}=${value}`);
  return pairs.join(", ") || "default context";
}
