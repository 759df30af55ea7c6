// What to do when nothing has been read yet.

import { session } from "../api.js";
import { h } from "../dom.js";
import { empty } from "./parts.js";

export function welcome() {
  const post = [
    `curl ${location.origin}/api/outcomes`,
    session.tokens_required && '-H "Authorization: Bearer $INTAKE_TOKEN"',
    `--json '{"text": "Book me a flight", "success": false}'`,
  ];
  const way = (name, command) => h("div", h("dt", name), h("dd", h("pre", command)));
  return empty(
    "gaps",
    "No outcomes yet",
    "Send what your agent was asked and how it went. This page fills in by itself.",
    h(
      "dl.ways",
      way("Post an outcome", post.filter(Boolean).join(" \\\n  ")),
      way(
        "Or point an OpenTelemetry exporter here",
        `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${location.origin}/v1/traces\nOTEL_EXPORTER_OTLP_LOGS_ENDPOINT=${location.origin}/v1/logs`,
      ),
      way("Or read a file, with this server's state folder", "openworld run outcomes.jsonl"),
    ),
  );
}
