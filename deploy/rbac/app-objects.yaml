# The kinds that apps deploy, in each of their namespaces. Add yours.
# Kubernetes authorises a dry run as a write. Only `serve` needs watch and delete.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-app-objects
  namespace: shop
rules:
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, update, delete]
  # The guards look for Pods that use what would be pruned.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # For when Git drops `replicas`.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
