# wharf serve, for edits through the API, along with serve.yaml. An action needs patch or create on what it changes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-api
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications, appprojects]
    verbs: [create, update, delete]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get, create, update, delete]
  # Repositories and clusters.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
  # The list of sessions that were signed out. Kubernetes cannot limit a creation to one name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [wharfinger-sign-outs]
    verbs: [update]
