# wharf tree, why and unmanaged.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wharf-lineage
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch]
