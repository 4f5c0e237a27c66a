{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "remit.metadata" (list .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "remit.selector" (list .) | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- $servers := dict
  "migrate" (list "dns" "postgres")
  "api" (list "dns" "postgres" "nats" "redis")
  "worker" (list "dns" "postgres" "nats")
  "audit" (list "dns" "postgres" "nats") }}
{{- $outbound := deepCopy $policy.outbound }}
{{- if .Values.sandbox.enabled }}
{{- /* The pool takes runs of every kind, so it must reach all that a worker does. */}}
{{- $_ := set $servers "sandbox" $servers.worker }}
{{- $_ = set $outbound "sandbox" (concat ($outbound.worker | default list) ($outbound.sandbox | default list)) }}
{{- end }}
{{- range $component, $reached := $servers }}
{{- $it := list $ $component }}
{{- $from := list }}
{{- if eq $component "api" }}
{{- $from = append $from (dict "from" $policy.apiFrom "ports" (list (dict "port" 8080))) }}
{{- end }}
{{- if ne $component "migrate" }}
{{- /* A rule with no peers would let everyone in. */}}
{{- with $policy.monitorFrom }}
{{- $from = append $from (dict "from" . "ports" (list (dict "port" 9090))) }}
{{- end }}
{{- if $.Values.tracing.endpoint }}
{{- $reached = append $reached "collector" }}
{{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "remit.metadata" $it | nindent 2 }}
  {{- if eq $component "migrate" }}
  # The Job runs before the release's other resources are made or changed.
  {{- include "remit.hook" -1 | nindent 2 }}
  {{- end }}
spec:
  podSelector:
    matchLabels: {{- include "remit.selector" $it | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress: {{- toYaml $from | nindent 4 }}
  egress:
    {{- range $reached }}
    - {{ get $policy . | toJson }}
    {{- end }}
    {{- range get $outbound $component | default list }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
