{{- /*
Not in crds/, which Helm 4 and GitOps tools apply over what is there.

Those of the group argoproj.io may be Argo CD's, now or later. They are hooks that appear only while their kind is not
served, so no release ever owns them. The definition of Ledgers is upgraded by the release that made it, and kept.
*/}}
{{- if .Values.crds.install }}
{{- range .Files.Get "definitions.yaml" | splitList "\n---\n" }}
{{- $it := fromYaml . }}
{{- $annotations := dict }}
{{- if eq $it.spec.group "argoproj.io" }}
{{- if not (or $.Values.alongside ($.Capabilities.APIVersions.Has (printf "argoproj.io/v1alpha1/%s" $it.spec.names.kind))) }}
{{- $annotations = dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "hook-failed" }}
{{- end }}
{{- else }}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $it.metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $owner := printf "%s/%s" (get $marks "meta.helm.sh/release-namespace") (get $marks "meta.helm.sh/release-name") }}
{{- if or (not $live) (eq $owner (printf "%s/%s" $.Release.Namespace $.Release.Name)) }}
{{- $annotations = dict "helm.sh/resource-policy" "keep" }}
{{- end }}
{{- end }}
{{- if $annotations }}
{{- $_ := set $it.metadata "annotations" $annotations }}
---
{{ toYaml $it }}
{{- end }}
{{- end }}
{{- end }}
