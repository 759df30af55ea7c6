// The HTTP API, and the token that this tab holds for it.

import { log } from "./format.js";

const TOKEN = "openworld.token";
const PATIENCE_MILLISECONDS = 120_000; // a comparison, or a first search by meaning, can take a good part of this

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Who the server takes us for: `tokens_required`, `name` and `rights`. */
export const session = { rights: [] };

export async function identify() {
  Object.assign(session, await get("/session"));
}

export function may(right) {
  return session.rights.includes(right);
}

export function keepToken(token) {
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

/** Empty parameters are left out. A request that hangs ends as an error, so that the page asks again. */
export async function get(path, parameters = {}, patience = PATIENCE_MILLISECONDS) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) if (value != null && value !== "") query.append(name, value);
  }
  const response = await send(query.size ? `${path}?${query}` : path, { signal: AbortSignal.timeout(patience) });
  const found = await response.json().catch(unanswered);
  if (path === "/status") log.timed = found.timed;
  return found;
}

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Save an answer as a file. A plain link could not carry the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function unanswered() {
  throw new ApiError("The server does not answer. Is openworld serve still running?", 0);
}

async function send(path, options = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`/api${path}`, { ...options, headers }).catch(unanswered);
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(problem.error ?? `The server answered with status ${response.status}.`, response.status);
}
