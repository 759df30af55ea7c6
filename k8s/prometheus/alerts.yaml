# Example rules. They know openworld's processes by their metrics, so the scrape job may have any name.
# With several deployments, add your own label to each `by`.
# docs/operations/runbook.md says what to do about each.
groups:
  - name: openworld
    rules:
      - alert: OpenworldDown
        expr: |
          absent(openworld_phase)
          or (up == 0 and on (job, instance) max_over_time(openworld_phase{phase="running"}[1h]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A process is gone, so no outcome is being read.
      - alert: OpenworldNotRunning
        # By the phase's maximum over time, which outlasts the gaps that a crash loop leaves in a series.
        expr: max by (job) (max_over_time(openworld_phase{phase="running"}[10m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The flow is stuck, waits for a peer, or keeps failing as it starts.
      - alert: OpenworldRestarting
        expr: |
          max by (job) (
            resets(process_cpu_seconds_total[30m])
            and on (job, instance) max_over_time(openworld_phase{phase="running"}[30m])
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: The job has restarted {{ $value }} times in 30 minutes.
      - alert: OpenworldFallingBehind
        expr: |
          sum by (job, topic) (openworld_kafka_lag_messages) > 10000
          and sum by (job, topic) (deriv(openworld_kafka_lag_messages[10m])) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog of {{ $labels.topic }} is {{ $value | humanize }} messages, and is not shrinking.
      - alert: OpenworldRejecting
        expr: |
          sum by (job) (rate(openworld_rejects_total[10m]))
          > 0.05 * sum by (job) (rate(openworld_rejects_total[10m]) + rate(openworld_outcomes_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of records are rejected. `openworld rejects` gives the causes.
      - alert: OpenworldSlowSnapshots
        expr: rate(openworld_snapshot_seconds_sum[10m]) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Snapshots take {{ $value | humanizePercentage }} of a process's time.
      - alert: OpenworldStateLarge
        expr: openworld_state_bytes > 7 * 1024 ^ 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The recovery files hold {{ $value | humanize1024 }}B, and the base's volume is 10 GiB.
      - alert: OpenworldStoreSilent
        expr: openworld_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The store does not answer, or is too slow for a scrape.
