{{/* Who gets which credential. A row is a Secret, its key, the file's name, and the setting that names the file. */}}
{{- define "remit.files" -}}
{{- $values := (first .).Values }}
{{- $component := last . }}
{{- $own := include "remit.own" . | fromJson }}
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
{{- if has $own.service (list "api" "worker") }}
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
{{- $own := include "remit.own" . | fromJson }}
REMIT_LOG: {{ quote $values.log }}
REMIT_LOG_FORMAT: json
{{- if ne $component "migrate" }}
REMIT_MONITOR_LISTEN: {{ quote (printf "%s:9090" $values.listenOn) }}
{{- with $values.tracing.endpoint }}
OTEL_EXPORTER_OTLP_ENDPOINT: {{ quote . }}
REMIT_TRACE_RATIO: {{ quote $values.tracing.ratio }}
{{- end }}
{{- end }}
{{- if and $values.allowNetworks (has $own.service (list "api" "worker")) }}
REMIT_ALLOW_NETWORKS: {{ join "," $values.allowNetworks | quote }}
{{- end }}
{{- if eq $component "api" }}
REMIT_LISTEN: {{ quote (printf "%s:8080" $values.listenOn) }}
REMIT_OPERATOR_ISSUER: {{ quote $values.api.operator.issuer }}
REMIT_OPERATOR_AUDIENCE: {{ quote $values.api.operator.audience }}
{{- else if eq $own.service "worker" }}
REMIT_DRAIN_SECONDS: {{ int $own.drainSeconds | quote }}
{{- end }}
{{- /* With no pool, a 0 would leave what needs a sandbox waiting for ever, where the default has its tools refuse. */}}
{{- if and (eq $component "worker") $values.sandbox.enabled }}
REMIT_SANDBOXES: "0"
{{- end }}
{{- range $name, $value := $own.settings }}
{{- /* A million would otherwise be written as 1e+06. */}}
{{ $name }}: {{ kindIs "string" $value | ternary $value (int64 $value) | quote }}
{{- end }}
{{- end }}

{{- define "remit.pod" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $component := last . }}
{{- $own := include "remit.own" . | fromJson }}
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
  {{- if eq $component "sandbox" }}
  # Kubernetes unmasks /proc only for a pod with its own user namespace.
  hostUsers: false
  {{- end }}
  {{- with $own.runtimeClassName }}
  runtimeClassName: {{ quote . }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {{ $own.seccompProfile | default (dict "type" "RuntimeDefault") | toJson }}
    {{- with $own.appArmorProfile }}
    appArmorProfile: {{ toJson . }}
    {{- end }}
    {{- with $own.seLinuxType }}
    seLinuxOptions: { type: {{ quote . }} }
    {{- end }}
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
    {{- range $index, $volume := $own.volumes }}
    - {{ set (omit $volume "path") "name" (printf "mount-%d" $index) | toJson }}
    {{- end }}
  containers:
    - name: {{ $component }}
      {{- with $own.image }}
      image: "{{ .repository }}{{ with .digest }}@{{ . }}{{ else }}:{{ .tag | default $root.Chart.AppVersion }}{{ end }}"
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      args: [{{ $own.service }}]
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
        {{- if eq $component "sandbox" }}
        # The kernel mounts no new /proc while parts of the present one are hidden.
        procMount: Unmasked
        {{- end }}
      volumeMounts:
        - { name: credentials, mountPath: /etc/remit, readOnly: true }
        {{- range $index, $volume := $own.volumes }}
        - { name: mount-{{ $index }}, mountPath: {{ quote $volume.path }}, readOnly: true }
        {{- end }}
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
