{{- $it := list . }}
{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- merge (include "remit.metadata" $it | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "remit.selector" $it | nindent 6 }}
  podMetricsEndpoints:
    - { port: monitor, path: /metrics, interval: {{ .interval }} }
{{- end }}
{{- end }}
{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge (include "remit.metadata" $it | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
{{- /* Each metric is narrowed to this namespace, or another installation's workers would stand in for this one's. */}}
{{- $narrowed := printf "${1}{namespace=%q,${3}}" $.Release.Namespace }}
spec: {{- regexReplaceAll `\b(remit_\w+)(\{([^}]*)\})?` ($.Files.Get "files/alerts.yaml") $narrowed | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge (include "remit.metadata" $it | fromYaml) (dict "labels" .labels) | toYaml | nindent 2 }}
data:
  remit.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
