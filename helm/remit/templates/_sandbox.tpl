{{/* The pool's values, with what it takes from the worker's and what follows from its settings. */}}
{{- define "remit.sandbox" -}}
{{- /* An older API server drops hostUsers and procMount by default, and says nothing. */}}
{{- if semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "sandbox.enabled needs Kubernetes 1.33 or later, for hostUsers and procMount" }}
{{- end }}
{{- $own := deepCopy .Values.sandbox }}
{{- $shared := pick .Values.worker "secret" "databaseCertSecret" "natsCertSecret" "natsCredsSecret" "drainSeconds" "settings" }}
{{- $own = merge $own (deepCopy $shared) (dict "service" "worker") }}

{{- if and .Values.image.digest (not $own.image.digest) (not $own.image.tag) }}
{{- fail "image.digest is set, so set sandbox.image.digest or sandbox.image.tag: the pool has another image" }}
{{- end }}
{{- $tag := printf "%s-sandbox" (.Values.image.tag | default .Chart.AppVersion) }}
{{- $_ := merge $own.image (dict "tag" $tag) (pick .Values.image "repository" "pullPolicy") }}

{{- $mounts := list }}
{{- with $own.settings.REMIT_SANDBOX_MOUNTS }}
{{- $mounts = splitList "," . }}
{{- end }}
{{- range $own.volumes }}
{{- $mounts = append $mounts .path }}
{{- end }}
{{- range $mounts }}
{{- /* The credentials are in /etc, and other controllers put theirs in /run, to which /var/run leads. */}}
{{- if or (not (isAbs .)) (regexMatch `^/(var)?$|^/(etc|run|var/run|proc|sys|dev|workspace)(/|$)` (clean .)) }}
{{- fail (printf "%q cannot be a sandbox's mount: give a whole path that neither holds nor is in /etc, /run, /var/run, /proc, /sys, /dev or /workspace" .) }}
{{- end }}
{{- end }}
{{- with $mounts }}
{{- $_ = set $own.settings "REMIT_SANDBOX_MOUNTS" (uniq . | join ",") }}
{{- end }}

{{- /* Given only a limit, Kubernetes requests as much. */}}
{{- if not (dig "limits" "memory" "" $own.resources) }}
{{- $each := add $own.settings.REMIT_SANDBOX_MEMORY_MB (mul 2 $own.settings.REMIT_SANDBOX_DISK_MB) }}
{{- $all := mul $own.settings.REMIT_SANDBOXES $each }}
{{- $_ = merge $own.resources (dict
  "requests" (dict "memory" (printf "%dMi" (add $all 256)))
  "limits" (dict "memory" (printf "%dMi" (add $all 2048)))) }}
{{- end }}
{{- toJson $own }}
{{- end }}
