{{- $it := list . "migrate" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "remit.metadata" $it | nindent 2 }}
  {{- include "remit.hook" 0 | nindent 2 }}
spec:
  # `remit migrate` waits for a Postgres that is down.
  activeDeadlineSeconds: {{ int .Values.migrate.deadlineSeconds }}
  backoffLimit: 2
  template: {{- include "remit.pod" $it | nindent 4 }}
