{{- if .Values.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "shardwise.name" . }}
  labels: {{- include "shardwise.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "shardwise.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: admin, scheme: {{ include "shardwise.adminScheme" . | lower }}}
{{- end }}
