# promtool test rules alerts.test.yaml
# Each rule fires on its own trouble, and none fires on a healthy job, or for another program of the scrape job.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy job that works off a backlog, with one restart and a few rejects
    interval: 1m
    input_series:
      - {series: 'up{job="pods",instance="a"}', values: 1x20 0 1x40}
      - {series: 'up{job="pods",instance="other"}', values: 0x62}
      - {series: 'process_cpu_seconds_total{job="pods",instance="other"}', values: 0+1x4 0+1x4 0+1x4 0+1x4 0+1x40}
      - {series: 'openworld_phase{job="pods",instance="a",phase="running"}', values: 1x20 _ 0 1x39}
      - {series: 'process_cpu_seconds_total{job="pods",instance="a"}', values: 0+30x20 _ 0+30x40}
      - {series: 'openworld_kafka_lag_messages{job="pods",instance="a",topic="t"}', values: 900000-5000x62}
      - {series: 'openworld_outcomes_total{job="pods",instance="a"}', values: 0+6000x20 _ 0+6000x40}
      - {series: 'openworld_rejects_total{job="pods",instance="a"}', values: 0+60x20 _ 0+60x40}
      - {series: 'openworld_snapshot_seconds_sum{job="pods",instance="a"}', values: 0+1x20 _ 0+1x40}
      - {series: 'openworld_state_bytes{job="pods",instance="a"}', values: 1000000000x62}
      - {series: 'openworld_store_up{job="pods",instance="a"}', values: 1x62}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 60m
        exp_samples: []
  - name: every trouble at once
    interval: 1m
    input_series:
      - {series: 'up{job="pods",instance="a"}', values: 0x60}
      - {series: 'openworld_phase{job="pods",instance="a",phase="running"}', values: 0x60}
      - {series: 'process_cpu_seconds_total{job="pods",instance="a"}', values: 0+1x40 0+1x4 0+1x4 0+1x9}
      - {series: 'openworld_kafka_lag_messages{job="pods",instance="a",topic="t"}', values: 20000+5000x60}
      - {series: 'openworld_outcomes_total{job="pods",instance="a"}', values: 0x60}
      - {series: 'openworld_rejects_total{job="pods",instance="a"}', values: 0+60x60}
      - {series: 'openworld_snapshot_seconds_sum{job="pods",instance="a"}', values: 0+12x60}
      - {series: 'openworld_state_bytes{job="pods",instance="a"}', values: 9000000000x60}
      - {series: 'openworld_store_up{job="pods",instance="a"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="OpenworldDown"}', value: 1}
          - {labels: '{alertname="OpenworldNotRunning"}', value: 1}
          - {labels: '{alertname="OpenworldRestarting"}', value: 1}
          - {labels: '{alertname="OpenworldFallingBehind"}', value: 1}
          - {labels: '{alertname="OpenworldRejecting"}', value: 1}
          - {labels: '{alertname="OpenworldSlowSnapshots"}', value: 1}
          - {labels: '{alertname="OpenworldStateLarge"}', value: 1}
          - {labels: '{alertname="OpenworldStoreSilent"}', value: 1}
  - name: every process has gone, and its target with it
    interval: 1m
    input_series:
      - {series: 'openworld_phase{job="pods",instance="a",phase="running"}', values: 1x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="OpenworldDown"}', value: 1}
