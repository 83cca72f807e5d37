{{- $this := list . "node" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nodes
spec:
  clusterIP: None
  # Nodes become ready by finding each other.
  publishNotReadyAddresses: true
  selector: {{- include "stockade.labels" $this | nindent 4 }}
  ports:
    - {name: cluster, port: 7100}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-node
spec:
  serviceName: {{ .Release.Name }}-nodes
  replicas: {{ .Values.nodes.replicas }}
  # For the first start. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "stockade.labels" $this | nindent 6 }}
  template:
    metadata: {{- include "stockade.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "stockade.pod" $this | nindent 6 }}
      {{- if .Values.nodes.mustSpread }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "stockade.labels" $this | nindent 18 }}
      {{- end }}
      initContainers:
        - name: own-files
          {{- include "stockade.container" $this | nindent 10 }}
          command: [stockade, cluster, bundle, --cluster=/run/nodes, --node=$(STOCKADE_NAME), /etc/stockade]
          env:
            - {name: STOCKADE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          volumeMounts:
            - {name: all-files, mountPath: /run/nodes, readOnly: true}
            - {name: own-files, mountPath: /etc/stockade}
      containers:
        - name: node
          {{- include "stockade.container" $this | nindent 10 }}
          command: [stockade, node, --cluster=/etc/stockade, --data=/var/lib/stockade, "--listen=0.0.0.0:7100"]
          env:
            - {name: STOCKADE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: STOCKADE_OPS_LISTEN, value: "0.0.0.0:7200"}
            - {name: STOCKADE_LOG_FORMAT, value: json}
          ports:
            - {name: cluster, containerPort: 7100}
            - {name: ops, containerPort: 7200}
          resources: {{ toJson .Values.nodes.resources }}
          {{- include "stockade.probes" $this | nindent 10 }}
          volumeMounts:
            - {name: own-files, mountPath: /etc/stockade, readOnly: true}
            - {name: data, mountPath: /var/lib/stockade}
      volumes:
        - {name: all-files, secret: {secretName: {{ .Values.nodes.secret | quote }}, defaultMode: 288}}
        - {name: own-files, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nodes.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.nodes.storage.size | quote }}}
---
{{ include "stockade.budget" $this }}
