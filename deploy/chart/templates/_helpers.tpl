{{/* The only label, as in `wharf install`. A namespace has room for one installation, so names are fixed. */}}
{{- define "wharfinger.labels" -}}
app.kubernetes.io/name: wharfinger
{{- end }}

{{- define "wharfinger.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}
{{- else }}{{ .repository }}:{{ if kindIs "float64" .tag }}{{ int64 .tag }}{{ else }}{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "wharfinger.restricted" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{/* Fails beside a running Argo CD. `helm template` sees no cluster, and so cannot tell. */}}
{{- define "wharfinger.refuseRival" -}}
{{- range $kind := list "StatefulSet" "Deployment" }}
{{- range (lookup "apps/v1" $kind $.Release.Namespace "").items }}
{{- $named := eq (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "argocd-application-controller" }}
{{- range .spec.template.spec.containers }}
{{- $words := concat (.command | default list) (.args | default list) | join " " }}
{{- $named = or $named (regexMatch `(^|(^|\s)([^-\s]\S*|-\w?|--)\s+)([^\s=]*/)?argocd-application-controller(\s|$)` $words) }}
{{- end }}
{{- $hasPods := or (gt (int .spec.replicas) 0) (gt (int (dig "status" "replicas" 0 .)) 0) }}
{{- if and (or $named (hasSuffix "-application-controller" .metadata.name)) $hasPods }}
{{- fail (printf "Argo CD's application controller, %s %s, is running, and the two would fight over every app. Set alongside=true, or first scale it to 0 and let its Pods end" $kind .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* One plugin's sidecar. */}}
{{- define "wharfinger.sidecar" -}}
{{- $name := printf "plugin-%s" (.name | lower | replace "." "-") }}
{{- $given := deepCopy (.container | default dict) }}
{{- $mounts := list
  (dict "name" "var-files" "mountPath" "/var/run/argocd" "readOnly" true)
  (dict "name" "plugins" "mountPath" "/home/argocd/cmp-server/plugins")
  (dict "name" (printf "%s-config" $name) "mountPath" "/home/argocd/cmp-server/config" "readOnly" true)
  (dict "name" (printf "%s-tmp" $name) "mountPath" "/tmp") }}
{{- $_ := set $given "volumeMounts" (concat $mounts ($given.volumeMounts | default list)) }}
{{- $ours := dict "name" $name "image" .image "command" (list "/var/run/argocd/argocd-cmp-server")
  "securityContext" (include "wharfinger.restricted" . | fromYaml) }}
{{- mergeOverwrite $ours $given | toYaml }}
{{- end }}
