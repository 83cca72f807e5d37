apiVersion: 1
providers:
  - name: Stockade
    folder: Stockade
    type: file
    options: {path: /etc/grafana/dashboards}
