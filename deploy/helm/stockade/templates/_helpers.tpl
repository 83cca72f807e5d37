{{/* Each takes a list of the root and the component. */}}

{{- define "stockade.labels" -}}
app.kubernetes.io/name: stockade
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "stockade.podMetadata" -}}
labels: {{- include "stockade.labels" . | nindent 2 }}
annotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "7200"
{{- end }}

{{- define "stockade.pod" -}}
{{- $root := first . }}
{{- $values := get $root.Values (printf "%ss" (last .)) -}}
automountServiceAccountToken: false
# They would bring variables that begin with STOCKADE_.
enableServiceLinks: false
imagePullSecrets: {{ toJson $root.Values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: {{ and (eq (last .) "node") $root.Values.nodes.mustSpread | ternary "DoNotSchedule" "ScheduleAnyway" }}
    labelSelector:
      matchLabels: {{- include "stockade.labels" . | nindent 8 }}
{{- end }}

{{- define "stockade.container" -}}
image: {{ (first .).Values.image | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "stockade.probes" -}}
# A node first reads all its data back.
startupProbe: {httpGet: {path: /healthz, port: ops}, periodSeconds: 2, failureThreshold: 900}
livenessProbe: {httpGet: {path: /healthz, port: ops}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: ops}, periodSeconds: 2, timeoutSeconds: 2}
{{- end }}

{{- define "stockade.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ (first .).Release.Name }}-{{ last . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "stockade.labels" . | nindent 6 }}
{{- end }}
