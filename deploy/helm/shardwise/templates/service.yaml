# The admin port is left out: Prometheus scrapes the pods, and operators forward the port.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "shardwise.name" . }}
  labels: {{- include "shardwise.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  sessionAffinity: {{ .Values.service.sessionAffinity }}
  selector: {{- include "shardwise.labels" . | nindent 4 }}
  ports:
    {{- range $name, $port := include "shardwise.doors" . | fromYaml }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
