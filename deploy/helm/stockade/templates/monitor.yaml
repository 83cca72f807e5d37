{{- if .Values.podMonitor -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
spec:
  # The alerts expect the job `stockade`.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: stockade
      app.kubernetes.io/instance: {{ .Release.Name }}
  podMetricsEndpoints:
    - {port: ops, interval: 5s, honorLabels: true}
{{- end }}
