{{- if not .Values.config.clusters }}
{{- fail "set config.clusters, as example.yaml does" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shardwise.name" . }}
  labels: {{- include "shardwise.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
