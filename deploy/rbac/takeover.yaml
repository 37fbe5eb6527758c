# wharf takeover, along with plan.yaml and app-objects.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-takeover
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, patch]
