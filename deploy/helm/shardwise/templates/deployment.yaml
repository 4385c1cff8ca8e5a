apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "shardwise.name" . }}
  labels: {{- include "shardwise.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "shardwise.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "shardwise.labels" . | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (toYaml .Values.config | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shardwise
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/shardwise/config/config.yaml]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            {{- range $name, $port := include "shardwise.doors" . | fromYaml }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
            - {name: admin, containerPort: {{ splitList ":" .Values.config.admin.listen | last }}}
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ include "shardwise.adminScheme" . }}}
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ include "shardwise.adminScheme" . }}}
            periodSeconds: 3
          resources: {{ toJson .Values.resources }}
          {{- with .Values.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/shardwise/config, readOnly: true}
            - {name: spill, mountPath: /tmp}
            {{- if .Values.existingSecret }}
            - {name: secret, mountPath: /etc/shardwise/secret, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "shardwise.name" . }}}
        - name: spill
          emptyDir: {}
        {{- with .Values.existingSecret }}
        - name: secret
          secret: {secretName: {{ quote . }}}
        {{- end }}
