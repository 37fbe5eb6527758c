{{- if (.Values.artifacts).enabled }}
apiVersion: v1
kind: Service
metadata:
  name: wharfinger-artifacts
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
spec:
  selector: {{- include "wharfinger.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: artifacts}
{{- if .Values.artifacts.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: wharfinger-artifacts
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "wharfinger.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}, {port: 8082}]
    - ports: [{port: 9090}]
      from:
        - podSelector: {}
        {{- range .Values.artifacts.namespaces }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ . | quote }}}
        {{- end }}
{{- end }}
{{- end }}
