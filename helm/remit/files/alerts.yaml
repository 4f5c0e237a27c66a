# Prometheus rules for Remit. docs/operating.md says what to do about each alert.
groups:
  - name: remit
    rules:
      - alert: RemitServerDown
        expr: |
          min by (namespace, server) (remit_server_up) == 0
        for: 2m
        labels:
          severity: '{{ if eq $labels.server "postgres" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: A Remit process gets no answer from {{ $labels.server }}.

      - alert: RemitNoWorkers
        expr: |
          absent(remit_build_info{service="worker"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker answers a scrape. Without one, no run goes on.

      - alert: RemitNoAuditService
        expr: |
          absent(remit_build_info{service="audit"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No audit service answers a scrape. Without one, records wait, and in the end so do runs.

      - alert: RemitQueueOld
        expr: |
          max by (namespace) (remit_queue_age_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A session has waited {{ $value | humanizeDuration }} for a worker.

      - alert: RemitAuditLag
        expr: |
          max by (namespace) (remit_audit_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A record has waited {{ $value | humanizeDuration }} to enter the audit log.

      - alert: RemitAuditFault
        expr: |
          sum by (namespace, kind) (increase(remit_audit_faults_total[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: An audit log had a fault of the kind "{{ $labels.kind }}" in the last hour.

      # A 503 is a request that was turned away, which RemitShedding counts.
      - alert: RemitErrorRate
        expr: |
          sum by (namespace) (rate(remit_http_request_duration_seconds_count{status=~"5..",status!="503"}[5m]))
            / sum by (namespace) (rate(remit_http_request_duration_seconds_count[5m])) > 0.01
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The API fails {{ $value | humanizePercentage }} of requests.

      - alert: RemitShedding
        expr: |
          sum by (namespace) (rate(remit_http_request_duration_seconds_count{status=~"429|503"}[5m]))
            / sum by (namespace) (rate(remit_http_request_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The API turns away {{ $value | humanizePercentage }} of requests.

      - alert: RemitUnknownOutcomes
        expr: |
          sum by (namespace) (increase(remit_tool_results_total{outcome="unknown"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A tool call may or may not have taken effect, and Remit will not repeat it.

      - alert: RemitModelErrors
        expr: |
          sum by (namespace) (rate(remit_step_duration_seconds_count{kind="model",outcome="error"}[5m]))
            / sum by (namespace) (rate(remit_step_duration_seconds_count{kind="model"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Models fail {{ $value | humanizePercentage }} of attempts.

      - alert: RemitSlowCommits
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (rate(remit_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One commit in a hundred takes {{ $value | humanizeDuration }} or more.
