apiVersion: v1
kind: Service
metadata:
  name: wharfinger
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.service.type }}
  type: {{ . | quote }}
  {{- end }}
  selector: {{- include "wharfinger.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: server}
    - {name: https, port: 443, targetPort: server}
---
apiVersion: v1
kind: Service
metadata:
  name: wharfinger-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
spec:
  selector: {{- include "wharfinger.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8082, targetPort: metrics}
