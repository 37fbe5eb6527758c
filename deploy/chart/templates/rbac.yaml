apiVersion: v1
kind: ServiceAccount
metadata:
  name: wharfinger
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharfinger-{{ .Release.Namespace }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
  - {nonResourceURLs: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wharfinger-{{ .Release.Namespace }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: wharfinger-{{ .Release.Namespace }}
subjects:
  - kind: ServiceAccount
    name: wharfinger
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
