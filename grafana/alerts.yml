groups:
  - name: stockade
    rules:
      - alert: StockadeNodeDown
        expr: max by (node) (stockade_node_up) == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "No router can reach node {{ $labels.node }}"
          runbook: docs/runbook.md#stockadenodedown
      - alert: StockadeGroupUnreachable
        expr: min by (group) (stockade_group_reachable) == 0
        for: 5s
        labels: {severity: critical}
        annotations:
          summary: "A router finds no leader of group {{ $labels.group }}"
          runbook: docs/runbook.md#stockadegroupunreachable
      - alert: StockadeNoRouterReady
        expr: absent(stockade_router_ready == 1)
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "No router can take orders"
          runbook: docs/runbook.md#stockadenorouterready
      - alert: StockadeTargetDown
        expr: up{job="stockade"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus"
          runbook: docs/runbook.md#stockadetargetdown
      - alert: StockadeRequestsFailing
        expr: sum by (code) (rate(stockade_errors_total{code=~"unavailable|overloaded|outcome_unknown"}[1m])) > 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Callers are being told {{ $labels.code }}"
          runbook: docs/runbook.md#stockaderequestsfailing
      - alert: StockadeOrdersSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(stockade_answer_seconds_bucket{call="order"}[1m]))) > 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "One order in a hundred takes over a second"
          runbook: docs/runbook.md#stockadeordersslow
      - alert: StockadeFeedDown
        expr: max by (schema) (stockade_feed_up) == 0
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: "No router can feed the schema {{ $labels.schema }}"
          runbook: docs/runbook.md#stockadefeeddown
      - alert: StockadeFeedBehind
        expr: max(stockade_feed_lag_seconds) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Postgres is more than five minutes behind"
          runbook: docs/runbook.md#stockadefeedbehind
      - alert: StockadeWebhookBehind
        expr: max by (webhook) (stockade_webhook_lag_seconds) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The webhook {{ $labels.webhook }} is more than five minutes behind"
          runbook: docs/runbook.md#stockadewebhookbehind
      - alert: StockadeElections
        expr: sum by (group) (increase(stockade_raft_elections_total[5m])) > 8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} keeps changing its leader"
          runbook: docs/runbook.md#stockadeelections
      - alert: StockadeReplicaBehind
        expr: max by (group) (stockade_raft_lag_entries) > 10000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A replica of group {{ $labels.group }} is far behind"
          runbook: docs/runbook.md#stockadereplicabehind
      - alert: StockadeSlowDisk
        expr: histogram_quantile(0.99, sum by (le, instance) (rate(stockade_wal_sync_seconds_bucket[1m]))) > 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is slow to sync"
          runbook: docs/runbook.md#stockadeslowdisk
      - alert: StockadeWritesStalled
        expr: max by (node) (stockade_rocksdb_stalled) == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "RocksDB is holding back the writes of node {{ $labels.node }}"
          runbook: docs/runbook.md#stockadewritesstalled
      - alert: StockadeDiskFilling
        expr: max by (node) (stockade_disk_free_bytes / stockade_disk_bytes) < 0.15
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The disk of node {{ $labels.node }} is over 85% full"
          runbook: docs/runbook.md#stockadediskfilling
      - alert: StockadeClockOff
        expr: min by (node) (abs(stockade_clock_offset_seconds)) > 0.25 or abs(stockade_router_clock_offset_seconds) > 0.25
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ or $labels.node $labels.instance }} is off by over 250 ms"
          runbook: docs/runbook.md#stockadeclockoff
      - alert: StockadeCertificateExpiring
        expr: min by (holder) (stockade_certificate_seconds_left) < 14 * 86400
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.holder }} ends within two weeks"
          runbook: docs/runbook.md#stockadecertificateexpiring
