{{- $secrets := list .Values.migrate.secret .Values.api.secret .Values.worker.secret .Values.audit.secret }}
{{- if and (not (has "" $secrets)) (ne 4 (len (uniq $secrets))) }}
{{- fail "migrate.secret, api.secret, worker.secret and audit.secret must be four Secrets: each has its own database role" }}
{{- end }}
{{- range $component := include "remit.deployed" . | fromYamlArray }}
{{- $own := get $.Values $component }}
{{- $it := list $ $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "remit.selector" $it | nindent 6 }}
  template: {{- include "remit.pod" $it | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $own.maxUnavailable }}
  # No pod is ready while Postgres is down, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "remit.selector" $it | nindent 6 }}
{{- with $own.autoscaling }}
{{- if .enabled }}
{{- if or (not $own.replicas) (gt (int $own.replicas) (int .maxReplicas)) }}
{{- fail (printf "%s.replicas must be from 1 to %s.autoscaling.maxReplicas" $component $component) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "remit.name" $ }}-{{ $component }} }
  minReplicas: {{ int $own.replicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: {{ int .cpuPercent }} } }
    {{- range .metrics }}
    - {{ toJson . }}
    {{- end }}
  # A pod that stops moves its streams or its runs to the others, so they go one at a time.
  behavior:
    scaleDown:
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
{{- end }}
{{- end }}
{{- end }}
