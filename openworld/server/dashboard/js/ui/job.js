// What the server's status says about the job, in a word and a sentence.

import { get } from "../api.js";
import { moment, sentence } from "../format.js";

const PATIENCE_MILLISECONDS = 8000; // longer, and "running" could outlive the job. Shorter blames a slow network

/** The server's status or, if it gives none, `{unknown}` with the cause. */
export function loadStatus() {
  return get("/status", {}, PATIENCE_MILLISECONDS).catch((error) => ({ unknown: error.message }));
}

export function jobState(status) {
  const state = (tone, name, detail) => ({ tone, name, detail });
  if (status.unknown) return state("bad", "Job unknown", `What you see may be out of date. ${sentence(status.unknown)}`);
  if (status.job_error) return state("bad", "Job failed", status.job_error);
  if (status.intake_waiting_count >= status.intake_limit) {
    return state("bad", "Intake full", "Senders are told to retry until the job catches up.");
  }
  if (status.stalled_since) {
    return state("bad", "Job stalled", `It has stored and saved nothing since ${moment(status.stalled_since)}. See its log.`);
  }
  if (status.sources_stopped) {
    const name = status.running ? "Sources stopped" : "Job stopped";
    return state("warn", name, "This server's sources are no longer followed. Restart it to go on.");
  }
  if (status.running) return state("good", "Job running", "Outcomes are read as they arrive.");
  if (status.starts_job)
    return state("neutral", "Job idle", "It starts by itself when the intake gets an outcome.");
  const tone = status.intake_waiting_count || status.queued_command_count ? "warn" : "neutral";
  const advice = "Where the state folder is, restart the server as openworld serve --job, or use openworld run FILE --follow.";
  return state(tone, "Job stopped", `Nothing is read until a job runs. ${advice}`);
}
