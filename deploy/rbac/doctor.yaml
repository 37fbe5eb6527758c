# wharf doctor. It names the kinds that it may not list, and does without them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharf-doctor
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-doctor
  namespace: argocd
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cm]
    verbs: [get]
