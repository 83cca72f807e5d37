{{- $this := list . "router" }}
{{- $routers := .Values.routers -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson $routers.service.annotations }}
spec:
  type: {{ $routers.service.type }}
  {{- if ne $routers.service.type "ClusterIP" }}
  # Keeps the buyers' addresses, which rate limits go by.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- include "stockade.labels" $this | nindent 4 }}
  ports:
    - {name: api, port: {{ $routers.service.port }}, targetPort: api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-router
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "stockade.labels" $this | nindent 6 }}
  template:
    metadata: {{- include "stockade.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "stockade.pod" $this | nindent 6 }}
      containers:
        - name: router
          {{- include "stockade.container" $this | nindent 10 }}
          command: [stockade, router, --cluster=/etc/stockade, "--listen=0.0.0.0:8080"]
          env:
            - {name: STOCKADE_OPS_LISTEN, value: "0.0.0.0:7200"}
            - {name: STOCKADE_LOG_FORMAT, value: json}
            {{- with .Values.region }}
            - {name: STOCKADE_REGION, value: {{ quote . }}}
            {{- end }}
            {{- with $routers.postgresSecret }}
            - {name: STOCKADE_POSTGRES, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}}
            {{- end }}
            {{- if $routers.tlsSecret }}
            - {name: STOCKADE_TLS_CERT, value: /run/tls/tls.crt}
            - {name: STOCKADE_TLS_KEY, value: /run/tls/tls.key}
            {{- end }}
            {{- range $name, $value := $routers.env }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - {name: api, containerPort: 8080}
            - {name: ops, containerPort: 7200}
          resources: {{ toJson $routers.resources }}
          {{- include "stockade.probes" $this | nindent 10 }}
          # The Service goes on sending connections for a moment.
          lifecycle:
            preStop: {exec: {command: [sleep, "10"]}}
          volumeMounts:
            - {name: files, mountPath: /etc/stockade, readOnly: true}
            {{- if $routers.tlsSecret }}
            - {name: tls, mountPath: /run/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: files, secret: {secretName: {{ quote $routers.secret }}, defaultMode: 288}}
        {{- with $routers.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 288}}
        {{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .Release.Name }}-router
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}-router}
  minReplicas: {{ $routers.autoscaling.min }}
  maxReplicas: {{ $routers.autoscaling.max }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $routers.autoscaling.cpuPercent }}}
---
{{ include "stockade.budget" $this }}
