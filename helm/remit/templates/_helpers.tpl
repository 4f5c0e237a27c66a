{{/* A template that takes a list takes the root context, and then a component: api, worker, sandbox, audit or migrate. */}}

{{- define "remit.name" -}}
{{ contains "remit" .Release.Name | ternary .Release.Name (printf "%s-remit" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{/* The components that have a Deployment. */}}
{{- define "remit.deployed" -}}
[api, worker, {{ if .Values.sandbox.enabled }}sandbox, {{ end }}audit]
{{- end }}

{{/* A component's values, with the service that it runs and its image. */}}
{{- define "remit.own" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- if eq $component "sandbox" }}
{{- include "remit.sandbox" $root }}
{{- else }}
{{- merge (dict "service" $component "image" $root.Values.image) (get $root.Values $component) | toJson }}
{{- end }}
{{- end }}

{{- define "remit.selector" -}}
{{- $root := first . -}}
app.kubernetes.io/name: remit
app.kubernetes.io/instance: {{ quote $root.Release.Name }}
{{- range rest . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "remit.metadata" -}}
{{- $root := first . -}}
name: {{ prepend (rest .) (include "remit.name" $root) | join "-" }}
namespace: {{ quote $root.Release.Namespace }}
labels:
  {{- include "remit.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ quote $root.Chart.AppVersion }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* Takes a weight. A Job that failed is kept, for its log. */}}
{{- define "remit.hook" -}}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
