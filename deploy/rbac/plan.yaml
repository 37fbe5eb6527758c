# wharf plan, along with app-objects.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharf-plan
rules:
  # Its UID tells this cluster from others.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # To find what the controller runs on.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-plan
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications, appprojects]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get]
  - apiGroups: [wharfinger.dev]
    resources: [ledgers]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  # Logins of repositories and clusters. Apps that need none do without.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [wharfinger-shard-0]
    verbs: [get]
  # These too find what the controller runs on, which no app may prune.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list]
