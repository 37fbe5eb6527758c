{{- if not .Values.alongside }}{{ include "wharfinger.refuseRival" . }}{{ end }}
{{- $plugins := list }}
{{- range .Values.plugins }}{{ $plugins = append $plugins .name }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wharfinger
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "wharfinger.labels" . | nindent 4 }}
  annotations:
    wharfinger.dev/version: {{ .Chart.AppVersion | quote }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels: {{- include "wharfinger.labels" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- merge (include "wharfinger.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: wharfinger
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if or $plugins .Values.initContainers }}
      initContainers:
        {{- if $plugins }}
        - name: copy-wharf
          image: {{ include "wharfinger.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . | quote }}
          {{- end }}
          command: [sh, -c, 'cp "$(command -v wharf)" /var/run/argocd/argocd-cmp-server']
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "wharfinger.restricted" . | nindent 12 }}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
        {{- end }}
        {{- with .Values.initContainers }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
      containers:
        - name: wharf
          image: {{ include "wharfinger.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . | quote }}
          {{- end }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --listen=0.0.0.0:8080
            - --metrics-listen=0.0.0.0:8082
            {{- if (.Values.artifacts).enabled }}
            - --artifact-listen=0.0.0.0:9090
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- if .Values.alongside }}
            - --alongside
            {{- end }}
            {{- if $plugins }}
            - {{ printf "--plugins=%s" (join "," $plugins) | quote }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - {name: XDG_CACHE_HOME, value: /var/cache/wharfinger}
            - {name: HOME, value: /var/cache/wharfinger}
            - {name: TMPDIR, value: /var/cache/wharfinger}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: server, containerPort: 8080}
            - {name: metrics, containerPort: 8082}
            {{- if (.Values.artifacts).enabled }}
            - {name: artifacts, containerPort: 9090}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: server}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: server}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "wharfinger.restricted" . | nindent 12 }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/wharfinger}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- if $plugins }}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            {{- end }}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
        {{- range .Values.plugins }}
        - {{- include "wharfinger.sidecar" . | nindent 10 }}
        {{- end }}
        {{- with .Values.extraContainers }}{{ toYaml . | nindent 8 }}{{ end }}
      volumes:
        - {name: cache, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        {{- if $plugins }}
        - {name: var-files, emptyDir: {}}
        - {name: plugins, emptyDir: {}}
        {{- end }}
        {{- range .Values.plugins }}
        {{- $name := printf "plugin-%s" (.name | lower | replace "." "-") }}
        - {name: {{ $name }}-config, configMap: {name: {{ .configMap | quote }}}}
        - {name: {{ $name }}-tmp, emptyDir: {}}
        {{- end }}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
