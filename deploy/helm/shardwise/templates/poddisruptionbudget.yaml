apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "shardwise.name" . }}
  labels: {{- include "shardwise.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "shardwise.labels" . | nindent 6 }}
