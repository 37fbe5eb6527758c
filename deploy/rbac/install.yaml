# wharf install. Whoever has this can make themselves cluster-admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharf-install
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [argocd]
    verbs: [get, create, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      [applications.argoproj.io, applicationsets.argoproj.io, appprojects.argoproj.io, ledgers.wharfinger.dev]
    verbs: [get, create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [wharfinger-argocd]
    verbs: [get, create, patch, escalate, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [wharfinger-argocd]
    verbs: [get, create, patch]
  # In a ClusterRole, as the namespace may not exist yet.
  - apiGroups: [""]
    resources: [serviceaccounts, services]
    resourceNames: [wharfinger, wharfinger-metrics, wharfinger-artifacts]
    verbs: [get, create, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [wharfinger]
    verbs: [get, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    resourceNames: [wharfinger]
    verbs: [get, create, patch]
  # With --artifacts.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [wharfinger-artifacts]
    verbs: [get, create, patch]
  # To find Argo CD and Flux.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cmd-params-cm]
    verbs: [get]
