# wharf serve, to run ApplicationSets, along with serve.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wharf-sets
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [create, delete]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get, patch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets/status]
    verbs: [patch]
  # To stand aside while Argo CD's controller for sets runs.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
