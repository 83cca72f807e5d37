# promtool test rules grafana/alerts.test.yml
# In each, all is well for five minutes, and then goes wrong.
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
      - {series: 'stockade_node_up{node="a", instance="1"}', values: 1x20 0x20}
      - {series: 'stockade_node_up{node="a", instance="2"}', values: 0x40}
    alert_rule_test:
      - {alertname: StockadeNodeDown, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeNodeDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {node: "a", severity: "critical"}
            exp_annotations: {summary: "No router can reach node a", runbook: "docs/runbook.md#stockadenodedown"}
  - interval: 15s
    input_series:
      - {series: 'stockade_group_reachable{group="1"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: StockadeGroupUnreachable, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeGroupUnreachable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {group: "1", severity: "critical"}
            exp_annotations: {summary: "A router finds no leader of group 1", runbook: "docs/runbook.md#stockadegroupunreachable"}
  - interval: 15s
    input_series:
      - {series: 'stockade_router_ready', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: StockadeNoRouterReady, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeNoRouterReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations: {summary: "No router can take orders", runbook: "docs/runbook.md#stockadenorouterready"}
  - interval: 15s
    input_series:
      - {series: 'up{job="stockade", instance="r"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: StockadeTargetDown, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeTargetDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: "stockade", instance: "r", severity: "warning"}
            exp_annotations: {summary: "r does not answer Prometheus", runbook: "docs/runbook.md#stockadetargetdown"}
  - interval: 15s
    input_series:
      - {series: 'stockade_errors_total{code="unavailable"}', values: 0x20 300+300x20}
      - {series: 'stockade_errors_total{code="sold_out"}', values: 0+9000x40}
    alert_rule_test:
      - {alertname: StockadeRequestsFailing, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeRequestsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {code: "unavailable", severity: "critical"}
            exp_annotations: {summary: "Callers are being told unavailable", runbook: "docs/runbook.md#stockaderequestsfailing"}
  - interval: 15s
    input_series:
      - {series: 'stockade_answer_seconds_bucket{call="order", le="1"}', values: 0+100x20 2050+50x20}
      - {series: 'stockade_answer_seconds_bucket{call="order", le="5"}', values: 0+100x41}
      - {series: 'stockade_answer_seconds_bucket{call="order", le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: StockadeOrdersSlow, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeOrdersSlow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: "warning"}
            exp_annotations: {summary: "One order in a hundred takes over a second", runbook: "docs/runbook.md#stockadeordersslow"}
  - interval: 15s
    input_series:
      - {series: 'stockade_feed_up{schema="stockade"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: StockadeFeedDown, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeFeedDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {schema: "stockade", severity: "warning"}
            exp_annotations: {summary: "No router can feed the schema stockade", runbook: "docs/runbook.md#stockadefeeddown"}
  - interval: 15s
    input_series:
      - {series: 'stockade_feed_lag_seconds', values: 2x20 400x20}
    alert_rule_test:
      - {alertname: StockadeFeedBehind, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeFeedBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: "critical"}
            exp_annotations: {summary: "Postgres is more than five minutes behind", runbook: "docs/runbook.md#stockadefeedbehind"}
  - interval: 15s
    input_series:
      - {series: 'stockade_webhook_lag_seconds{webhook="shop"}', values: 2x20 400x20}
    alert_rule_test:
      - {alertname: StockadeWebhookBehind, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeWebhookBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {webhook: "shop", severity: "warning"}
            exp_annotations: {summary: "The webhook shop is more than five minutes behind", runbook: "docs/runbook.md#stockadewebhookbehind"}
  - interval: 15s
    input_series:
      - {series: 'stockade_raft_elections_total{group="1"}', values: 1x20 3+2x20}
    alert_rule_test:
      - {alertname: StockadeElections, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeElections
        eval_time: 10m
        exp_alerts:
          - exp_labels: {group: "1", severity: "warning"}
            exp_annotations: {summary: "Group 1 keeps changing its leader", runbook: "docs/runbook.md#stockadeelections"}
  - interval: 15s
    input_series:
      - {series: 'stockade_raft_lag_entries{group="1"}', values: 5x20 20000x20}
    alert_rule_test:
      - {alertname: StockadeReplicaBehind, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeReplicaBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {group: "1", severity: "warning"}
            exp_annotations: {summary: "A replica of group 1 is far behind", runbook: "docs/runbook.md#stockadereplicabehind"}
  - interval: 15s
    input_series:
      - {series: 'stockade_wal_sync_seconds_bucket{instance="a", le="0.1"}', values: 0+100x20 2050+50x20}
      - {series: 'stockade_wal_sync_seconds_bucket{instance="a", le="1"}', values: 0+100x41}
      - {series: 'stockade_wal_sync_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: StockadeSlowDisk, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeSlowDisk
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: "a", severity: "warning"}
            exp_annotations: {summary: "The disk of a is slow to sync", runbook: "docs/runbook.md#stockadeslowdisk"}
  - interval: 15s
    input_series:
      - {series: 'stockade_rocksdb_stalled{node="a"}', values: 0x20 1x20}
    alert_rule_test:
      - {alertname: StockadeWritesStalled, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeWritesStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {node: "a", severity: "warning"}
            exp_annotations: {summary: "RocksDB is holding back the writes of node a", runbook: "docs/runbook.md#stockadewritesstalled"}
  - interval: 15s
    input_series:
      - {series: 'stockade_disk_free_bytes{node="a"}', values: 50x20 10x20}
      - {series: 'stockade_disk_bytes{node="a"}', values: 100x41}
    alert_rule_test:
      - {alertname: StockadeDiskFilling, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeDiskFilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {node: "a", severity: "warning"}
            exp_annotations: {summary: "The disk of node a is over 85% full", runbook: "docs/runbook.md#stockadediskfilling"}
  - interval: 15s
    input_series:
      - {series: 'stockade_clock_offset_seconds{node="a"}', values: 0x20 -2x20}
    alert_rule_test:
      - {alertname: StockadeClockOff, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeClockOff
        eval_time: 10m
        exp_alerts:
          - exp_labels: {node: "a", severity: "warning"}
            exp_annotations: {summary: "The clock of a is off by over 250 ms", runbook: "docs/runbook.md#stockadeclockoff"}
  - interval: 15s
    input_series:
      - {series: 'stockade_certificate_seconds_left{holder="router"}', values: 9000000x20 900000x20}
    alert_rule_test:
      - {alertname: StockadeCertificateExpiring, eval_time: 5m, exp_alerts: []}
      - alertname: StockadeCertificateExpiring
        eval_time: 10m
        exp_alerts:
          - exp_labels: {holder: "router", severity: "warning"}
            exp_annotations: {summary: "The certificate of router ends within two weeks", runbook: "docs/runbook.md#stockadecertificateexpiring"}
