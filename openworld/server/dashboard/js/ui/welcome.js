// What to do when nothing has been read yet.

import { session } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { empty, notice } from "./parts.js";

export function welcome(status) {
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
    status.reject_count > 0 &&
      notice(
        "warn",
        "warning",
        `${counted(status.reject_count, "record")} could not be used. `,
        h("a.link", { href: "/activity?feed=rejects" }, "See why"),
      ),
    h(
      "dl.ways",
      way("Post an outcome", post.filter(Boolean).join(" \\\n  ")),
      way(
        "Or point an OpenTelemetry exporter here",
        `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${location.origin}/v1/traces\nOTEL_EXPORTER_OTLP_LOGS_ENDPOINT=${location.origin}/v1/logs`,
      ),
      status.running // a job holds the state folder, so no other could read into it
        ? way("Or post a file", [...post.slice(0, 2), "--data-binary @outcomes.jsonl"].filter(Boolean).join(" \\\n  "))
        : way("Or read a file", status.run_command),
    ),
  );
}
