# No image is published: build the Dockerfile, push it, and name it here.
image:
  repository: wharfinger
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# They share the apps.
replicas: 1
# Run beside Argo CD, and write only to the apps that `wharf takeover` has handed over.
alongside: false
# Serve plain HTTP, as behind a proxy that ends TLS.
insecure: false
artifacts:
  # Serve the artifacts of Flux's sources to other controllers. Whoever reaches the port can read every source.
  enabled: false
  # Admits to that port only Pods here and in these namespaces, and everybody to the other ports.
  networkPolicy: true
  namespaces: [flux-system]

# For the controller's container.
extraArgs: []
env: []
envFrom: []
volumeMounts: []
resources:
  requests:
    cpu: 100m
    memory: 256Mi

# Config management plugins. Each is a sidecar with no token, whose image has the plugin's tools:
#   - name: cue               # as apps name it: NAME, or NAME-VERSION
#     image: example.com/cue:1
#     configMap: cue-plugin   # has the key plugin.yaml
#     container: {}           # more fields, such as env, resources and volumeMounts
plugins: []

# For the Pod.
volumes: []
initContainers: []
extraContainers: []
podAnnotations:
  cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: wharfinger

serviceAccount:
  annotations: {}
service:
  # ClusterIP if empty.
  type: ""
  annotations: {}

rbac:
  # Every right in the cluster. Without it, bind your own roles to the service account wharfinger.
  create: true
crds:
  # Creates the definitions that are absent. None is ever deleted.
  install: true
