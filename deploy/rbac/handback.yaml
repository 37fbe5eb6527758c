# wharf handback, along with plan.yaml and app-objects.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharf-handback
rules:
  # To see all that Argo CD would prune.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-handback
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, patch]
  # When no controller is running.
  - apiGroups: [wharfinger.dev]
    resources: [ledgers]
    verbs: [patch, delete]
