{{- define "shardwise.name" -}}
{{- ternary .Release.Name (printf "%s-shardwise" .Release.Name) (contains "shardwise" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "shardwise.labels" -}}
app.kubernetes.io/name: shardwise
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The front doors that the configuration opens, as a map from name to port. */}}
{{- define "shardwise.doors" -}}
{{- range $door, $address := pick .Values.config.listen "http" "https" "native" "native_tls" }}
{{- if $address }}
{{ replace "_" "-" $door }}: {{ splitList ":" $address | last }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "shardwise.adminScheme" -}}
{{- if .Values.config.admin.tls }}HTTPS{{ else }}HTTP{{ end -}}
{{- end -}}
