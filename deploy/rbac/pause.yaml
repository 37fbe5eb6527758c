# wharf pause and resume.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-pause
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [wharfinger-pauses, argocd-cmd-params-cm]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [wharfinger-pauses]
    verbs: [patch]
  # Only for the first pause. A create cannot be limited to a name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [wharfinger-shard-0]
    verbs: [get]
