apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {version: "0"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web-files}
data:
  app.conf: |
    listen = 8080
    workers = 4
    upstream = "http://stock.shop.svc"
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {token: example}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: web}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects:
  - {kind: ServiceAccount, name: web, namespace: shop}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      serviceAccountName: web
      containers:
        - name: web
          image: example.com/web:1.4.2
          ports:
            - {name: http, containerPort: 8080}
          env:
            - {name: REGION, value: north}
            - {name: LOG_LEVEL, value: info}
            - {name: CACHE_SECONDS, value: "300"}
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: web, key: token}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector:
    matchLabels: {app: web}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  defaultBackend:
    service:
      name: web
      port: {number: 80}
