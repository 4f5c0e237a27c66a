{{/* Who gets which credential. A row is a Secret, its key, the file's name, and the setting that names the file. */}}
{{- define "remit.files" -}}
{{- $values := (first .).Values }}
{{- $component := last . }}
{{- $own := get $values $component }}
{{- $rows := list
  (list $own.secret "database-url" "database-url" "REMIT_DATABASE_URL_FILE")
  (list $values.authorities.postgresSecret "ca.crt" "postgres-ca.crt" "REMIT_DATABASE_CA_FILE")
  (list $own.databaseCertSecret "tls.crt" "postgres.crt" "")
  (list $own.databaseCertSecret "tls.key" "postgres.key" "") }}
{{- if ne $component "migrate" }}
{{- $rows = concat $rows (list
  (list $own.secret "nats-url" "nats-url" "REMIT_NATS_URL_FILE")
  (list $values.authorities.natsSecret "ca.crt" "nats-ca.crt" "REMIT_NATS_CA_FILE")
  (list $own.natsCertSecret "tls.crt" "nats.crt" "REMIT_NATS_CERT_FILE")
  (list $own.natsCertSecret "tls.key" "nats.key" "REMIT_NATS_KEY_FILE")
  (list $own.natsCredsSecret "nats.creds" "nats.creds" "REMIT_NATS_CREDS_FILE")) }}
{{- end }}
{{- if has $component (list "api" "worker") }}
{{- $rows = concat $rows (list
  (list $values.vault.secret "vault-key" "vault-key" "REMIT_VAULT_KEY_FILE")
  (list $values.authorities.outboundSecret "ca.crt" "outbound-ca.crt" "SSL_CERT_FILE")) }}
{{- end }}
{{- if eq $component "api" }}
{{- $rows = concat $rows (list
  (list $own.secret "redis-url" "redis-url" "REMIT_REDIS_URL_FILE")
  (list $values.authorities.redisSecret "ca.crt" "redis-ca.crt" "REMIT_REDIS_CA_FILE")
  (list $own.operator.jwksSecret "jwks.json" "operator-jwks.json" "REMIT_OPERATOR_JWKS")) }}
{{- end }}
{{- if eq $component "audit" }}
{{- $rows = append $rows (list $own.secret "audit-keys" "audit-keys" "REMIT_AUDIT_KEYS_FILE") }}
{{- end }}
{{- range $rows }}
{{- if first . }}
- {{ dict "secret" (index . 0) "key" (index . 1) "path" (index . 2) "setting" (index . 3) | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* The settings that are not files. */}}
{{- define "remit.settings" -}}
{{- $values := (first .).Values }}
{{- $component := last . }}
REMIT_LOG: {{ quote $values.log }}
REMIT_LOG_FORMAT: json
{{- if ne $component "migrate" }}
REMIT_MONITOR_LISTEN: {{ quote (printf "%s:9090" $values.listenOn) }}
{{- with $values.tracing.endpoint }}
OTEL_EXPORTER_OTLP_ENDPOINT: {{ quote . }}
REMIT_TRACE_RATIO: {{ quote $values.tracing.ratio }}
{{- end }}
{{- end }}
{{- if and $values.allowNetworks (has $component (list "api" "worker")) }}
REMIT_ALLOW_NETWORKS: {{ join "," $values.allowNetworks | quote }}
{{- end }}
{{- if eq $component "api" }}
REMIT_LISTEN: {{ quote (printf "%s:8080" $values.listenOn) }}
REMIT_OPERATOR_ISSUER: {{ quote $values.api.operator.issuer }}
REMIT_OPERATOR_AUDIENCE: {{ quote $values.api.operator.audience }}
{{- else if eq $component "worker" }}
REMIT_DRAIN_SECONDS: {{ int $values.worker.drainSeconds | quote }}
{{- end }}
{{- range $name, $value := (get $values $component).settings }}
{{- /* A million would otherwise be written as 1e+06. */}}
{{ $name }}: {{ kindIs "string" $value | ternary $value (int64 $value) | quote }}
{{- end }}
{{- end }}

{{- define "remit.pod" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $component := last . }}
{{- $own := get $values $component }}
{{- $pod := $own.pod | default dict }}
{{- $files := include "remit.files" . | fromYamlArray -}}
metadata:
  labels: {{- merge (include "remit.selector" . | fromYaml) ($pod.labels | default dict) | toYaml | nindent 4 }}
  {{- with $pod.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named remit-api would otherwise set variables such as REMIT_API_PORT.
  enableServiceLinks: false
  # What is left after the pause or the drain takes at most 9 seconds.
  terminationGracePeriodSeconds: {{ add 15 ($own.preStopSeconds | default $own.drainSeconds) }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: { type: RuntimeDefault }
    {{- with $values.userId }}
    runAsUser: {{ int . }}
    runAsGroup: {{ int . }}
    fsGroup: {{ int . }}
    {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := omit $pod "labels" "annotations" }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- if eq $component "migrate" }}
  restartPolicy: Never
  {{- else }}
  topologySpreadConstraints:
    {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "remit.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  volumes:
    - name: credentials
      projected:
        defaultMode: 288 # 0440
        sources:
          {{- range $files }}
          - secret: { name: {{ quote .secret }}, items: [{ key: {{ .key }}, path: {{ .path }} }] }
          {{- end }}
  containers:
    - name: {{ $component }}
      {{- with $values.image }}
      image: "{{ .repository }}{{ with .digest }}@{{ . }}{{ else }}:{{ .tag | default $root.Chart.AppVersion }}{{ end }}"
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      args: [{{ $component }}]
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: credentials, mountPath: /etc/remit, readOnly: true }
      env:
        {{- range $files }}
        {{- if .setting }}
        - { name: {{ .setting }}, value: /etc/remit/{{ .path }} }
        {{- end }}
        {{- end }}
        {{- range $name, $value := include "remit.settings" . | fromYaml }}
        - { name: {{ $name }}, value: {{ quote $value }} }
        {{- end }}
      {{- if ne $component "migrate" }}
        {{- with $values.tracing.headersSecret }}
        - name: OTEL_EXPORTER_OTLP_HEADERS
          valueFrom: { secretKeyRef: { name: {{ quote . }}, key: headers } }
        {{- end }}
      ports:
        - { name: monitor, containerPort: 9090 }
        {{- if eq $component "api" }}
        - { name: http, containerPort: 8080 }
        {{- end }}
      # /healthz does not depend on any server, so an outage restarts nothing.
      startupProbe:
        httpGet: { path: /healthz, port: monitor }
        periodSeconds: 2
        failureThreshold: 30
      livenessProbe:
        httpGet: { path: /healthz, port: monitor }
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: { path: /readyz, port: monitor }
        periodSeconds: 5
        timeoutSeconds: 4
        failureThreshold: 3
      {{- end }}
      {{- with $own.preStopSeconds }}
      lifecycle:
        preStop: { sleep: { seconds: {{ int . }} } }
      {{- end }}
{{- end }}
