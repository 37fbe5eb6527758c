# wharf uninstall, along with plan.yaml. For hooks that are running, add get and patch on their kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharf-uninstall
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [wharfinger-argocd]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-uninstall
  namespace: argocd
rules:
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    resourceNames: [wharfinger, wharfinger-metrics, wharfinger-artifacts]
    verbs: [get, delete]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [wharfinger]
    verbs: [get, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    resourceNames: [wharfinger]
    verbs: [get, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [wharfinger-artifacts]
    verbs: [get, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [wharfinger-shard-0]
    verbs: [delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, patch]
