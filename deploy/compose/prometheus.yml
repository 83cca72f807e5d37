global:
  scrape_interval: 2s
  evaluation_interval: 2s

rule_files: [/etc/prometheus/alerts.yml]

scrape_configs:
  - job_name: stockade
    static_configs:
      - targets: [node-a:7200, node-b:7200, node-c:7200, router-1:7200, router-2:7200]
