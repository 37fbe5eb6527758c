# wharf serve, to run Flux's objects, along with serve.yaml. Like Flux, it reads Secrets in every namespace, and acts as
# any service account. Apps that name none also need app-objects.yaml, and a HelmRelease the right to write Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharf-flux
rules:
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmrepositories, helmcharts]
    verbs: [get, list, watch, patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories/status, ocirepositories/status, helmrepositories/status, helmcharts/status]
    verbs: [patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmcharts]
    verbs: [create, update, delete]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [buckets, externalartifacts]
    verbs: [get]
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io]
    resources: [kustomizations, helmreleases]
    verbs: [get, list, watch, patch]
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io]
    resources: [kustomizations/status, helmreleases/status]
    verbs: [patch]
  # Without this, definitions that arrive are noticed only after some minutes.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, impersonate]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To stand aside while Flux's own controllers run, and to tell them from a tenant's namesake.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
