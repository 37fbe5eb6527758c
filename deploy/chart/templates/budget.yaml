apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wharfinger
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "wharfinger.labels" . | nindent 6 }}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
