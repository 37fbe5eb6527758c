# At least one case for each built-in rule. `is` gives apiVersion, kind and [namespace/]name; an object's UID is its
# name. `edges` lists all that rules find, so every other object is a near miss.

- rule: statefulset-claim
  objects:
    - is: apps/v1 StatefulSet n/b-c
      spec: {selector: {matchLabels: {app: one}}, volumeClaimTemplates: [{metadata: {name: a}}, {metadata: {name: wal}}]}
    - is: apps/v1 StatefulSet n/c
      spec: {selector: {matchLabels: {app: two}}, volumeClaimTemplates: [{metadata: {name: a-b}}]}
    - {is: v1 PersistentVolumeClaim n/a-b-c-0, labels: {app: one, more: labels}}
    - {is: v1 PersistentVolumeClaim n/a-b-c-1, labels: {app: two}}
    - {is: v1 PersistentVolumeClaim n/wal-b-c-12, labels: {app: one}}
    - {is: v1 PersistentVolumeClaim n/old-a-b-c-0, labels: {app: one}}
    - {is: v1 PersistentVolumeClaim n/a-b-c-copy, labels: {app: one}}
    - {is: v1 PersistentVolumeClaim n/a-b-c-2}
    - {is: v1 PersistentVolumeClaim other/a-b-c-0, labels: {app: one}}
  edges: [a-b-c-0 < StatefulSet b-c, a-b-c-1 < StatefulSet c, wal-b-c-12 < StatefulSet b-c]

- rule: claim-volume
  objects:
    - {is: v1 PersistentVolumeClaim n/data}
    - {is: v1 PersistentVolume bound, spec: {claimRef: {namespace: "n", name: data, uid: data}}}
    - {is: v1 PersistentVolume released, spec: {claimRef: {namespace: "n", name: data, uid: former}}}
    - {is: v1 PersistentVolume reserved, spec: {claimRef: {namespace: "n", name: data}}}
  edges: [bound < PersistentVolumeClaim data]

- rule: service-endpoints
  objects:
    - {is: v1 Service n/web, spec: {selector: {app: web}}}
    - {is: v1 Service n/external, spec: {}}
    - {is: v1 Service n/empty, spec: {selector: {}}}
    - {is: v1 Endpoints n/web}
    - {is: v1 Endpoints n/external}
    - {is: v1 Endpoints n/empty}
    - {is: v1 Endpoints other/web}
  edges: [web < Service web]

- rule: snapshot-content
  objects:
    - {is: snapshot.storage.k8s.io/v1 VolumeSnapshot n/daily, status: {boundVolumeSnapshotContentName: new}}
    - {is: snapshot.storage.k8s.io/v1 VolumeSnapshotContent new, spec: {volumeSnapshotRef: {namespace: "n", name: daily}}}
    - {is: snapshot.storage.k8s.io/v1 VolumeSnapshotContent old, spec: {volumeSnapshotRef: {namespace: "n", name: daily}}}
  edges: [new < VolumeSnapshot daily]

- rule: strimzi-claim
  objects:
    - {is: kafka.strimzi.io/v1 Kafka n/a}
    - {is: kafka.strimzi.io/v1 KafkaNodePool n/whole, labels: {strimzi.io/cluster: a}}
    - {is: kafka.strimzi.io/v1 KafkaNodePool n/bare, labels: {strimzi.io/cluster: a}}
    - {is: kafka.strimzi.io/v1 KafkaNodePool n/b-c, labels: {strimzi.io/cluster: another}}
    - {is: core.strimzi.io/v1 StrimziPodSet n/a-whole, labels: {strimzi.io/cluster: a}}
    - {is: core.strimzi.io/v1 StrimziPodSet n/a-kafka, labels: {strimzi.io/cluster: a, strimzi.io/pool-name: kafka}}
    - {is: core.strimzi.io/v1 StrimziPodSet n/a-b-c, labels: {strimzi.io/cluster: a-b, strimzi.io/pool-name: c}}
    - is: v1 PersistentVolumeClaim n/first
      labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: a, strimzi.io/name: a-kafka, strimzi.io/pool-name: whole}
    - is: v1 PersistentVolumeClaim n/second
      labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: a, strimzi.io/name: a-kafka, strimzi.io/pool-name: bare}
    - is: v1 PersistentVolumeClaim n/third
      labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: a, strimzi.io/name: a-kafka, strimzi.io/pool-name: b-c}
    - is: v1 PersistentVolumeClaim n/connect
      labels: {strimzi.io/kind: KafkaConnect, strimzi.io/cluster: a, strimzi.io/pool-name: whole}
  edges: [first < StrimziPodSet a-whole, second < KafkaNodePool bare, third < Kafka a]

- rule: strimzi-claim-without-pools
  objects:
    - {is: kafka.strimzi.io/v1 Kafka n/a}
    - {is: core.strimzi.io/v1 StrimziPodSet n/a-kafka}
    - {is: v1 PersistentVolumeClaim n/broker, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: a, strimzi.io/name: a-kafka}}
    - {is: v1 PersistentVolumeClaim n/zoo, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: a, strimzi.io/name: a-zookeeper}}
    - {is: v1 PersistentVolumeClaim n/left, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: b, strimzi.io/name: b-kafka}}
  edges: [broker < StrimziPodSet a-kafka, zoo < Kafka a]

- rule: strimzi-secret
  objects:
    - {is: kafka.strimzi.io/v1 Kafka n/a}
    - {is: v1 Secret n/ca, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: a}}
    - {is: v1 Secret n/user, labels: {strimzi.io/kind: KafkaUser, strimzi.io/cluster: a}}
  edges: [ca < Kafka a]

- rule: strimzi-binding
  objects:
    - {is: kafka.strimzi.io/v1 Kafka n/a}
    - {is: rbac.authorization.k8s.io/v1 ClusterRoleBinding here, labels: {strimzi.io/cluster: a}, subjects: [{namespace: "n"}]}
    - {is: rbac.authorization.k8s.io/v1 ClusterRoleBinding there, labels: {strimzi.io/cluster: a}, subjects: [{namespace: m}]}
  edges: [here < Kafka a]

- rule: crossplane-composite
  objects:
    - {is: example.com/v1 Database n/orders}
    - is: example.com/v1 XDatabase orders-x1
      labels: {crossplane.io/claim-name: orders}
      spec: {claimRef: {apiVersion: example.com/v1, kind: Database, namespace: "n", name: orders}}
    - is: example.com/v1 XCache orders-x2
      labels: {crossplane.io/claim-name: orders}
      spec: {claimRef: {apiVersion: example.com/v1, kind: Cache, namespace: "n", name: orders}}
    - {is: example.com/v1 XNested orders-x3, labels: {crossplane.io/claim-name: orders, crossplane.io/claim-namespace: "n"}}
  edges: [orders-x1 < Database orders]

- rule: cilium-identity
  objects:
    - {is: v1 Pod n/one}
    - {is: v1 Pod n/two}
    - {is: cilium.io/v2 CiliumEndpoint n/of-one, owners: [one], status: {identity: {id: 7}}}
    - {is: cilium.io/v2 CiliumEndpoint n/of-two, owners: [two], status: {identity: {id: 7}}}
    - {is: cilium.io/v2 CiliumIdentity 7}
    - {is: cilium.io/v2 CiliumIdentity 8}
  edges: [7 < Pod one, 7 < Pod two]

- rule: cilium-identity
  objects:
    - {is: v1 Pod n/web, labels: {app: web, pod-template-hash: abc}}
    - {is: v1 Pod n/db, labels: {app: db}}
    - {is: v1 Pod other/twin, labels: {app: web}}
    - is: cilium.io/v2 CiliumIdentity 9
      security-labels: {"k8s:app": web, "k8s:io.kubernetes.pod.namespace": "n", "k8s:io.cilium.k8s.policy.cluster": default}
  edges: [9 < Pod web]

- rule: minio-signing-request
  objects:
    - {is: minio.min.io/v2 Tenant c/a-b}
    - {is: minio.min.io/v2 Tenant b-c/a}
    - {is: certificates.k8s.io/v1 CertificateSigningRequest a-b-c-csr, labels: {v1.min.io/tenant: a-b}}
    - {is: certificates.k8s.io/v1 CertificateSigningRequest a-b-d-csr, labels: {v1.min.io/tenant: a-b}}
  edges: [a-b-c-csr < Tenant a-b]

- rule: cert-manager-secret
  objects:
    - {is: cert-manager.io/v1 Certificate n/site, spec: {secretName: tls}}
    - {is: v1 Secret n/tls, annotations: {cert-manager.io/certificate-name: site}}
    - {is: v1 Secret n/former, annotations: {cert-manager.io/certificate-name: site}}
  edges: [tls < Certificate site]

- rule: external-secret
  objects:
    - {is: external-secrets.io/v1 ExternalSecret n/plain}
    - {is: external-secrets.io/v1 ExternalSecret n/unmarked}
    - {is: external-secrets.io/v1 ExternalSecret n/renamed, spec: {target: {name: target}}}
    - {is: v1 Secret n/plain, labels: {reconcile.external-secrets.io/managed: "true"}}
    - {is: v1 Secret n/target, labels: {reconcile.external-secrets.io/managed: "true"}}
    - {is: v1 Secret n/renamed, labels: {reconcile.external-secrets.io/managed: "true"}}
    - {is: v1 Secret n/unmarked}
  edges: [plain < ExternalSecret plain, target < ExternalSecret renamed]

- rule: sealed-secret
  objects: [{is: bitnami.com/v1alpha1 SealedSecret n/login}, {is: v1 Secret n/login}, {is: v1 Secret other/login}]
  edges: [login < SealedSecret login]

- rule: cloudnative-pg-backup
  objects:
    - {is: postgresql.cnpg.io/v1 Cluster n/db}
    - {is: postgresql.cnpg.io/v1 ScheduledBackup n/daily}
    - {is: postgresql.cnpg.io/v1 Backup n/monday, labels: {cnpg.io/scheduled-backup: daily}, spec: {cluster: {name: db}}}
    - {is: postgresql.cnpg.io/v1 Backup n/march, labels: {cnpg.io/scheduled-backup: gone}, spec: {cluster: {name: db}}}
    - {is: velero.io/v1 Backup n/foreign, spec: {cluster: {name: db}}}
  edges: [monday < ScheduledBackup daily, march < Cluster db]

- rule: cloudnative-pg-snapshot
  objects:
    - {is: postgresql.cnpg.io/v1 Cluster n/db}
    - {is: postgresql.cnpg.io/v1 Backup n/monday}
    - {is: snapshot.storage.k8s.io/v1 VolumeSnapshot n/new, labels: {cnpg.io/backupName: monday, cnpg.io/cluster: db}}
    - {is: snapshot.storage.k8s.io/v1 VolumeSnapshot n/old, labels: {cnpg.io/backupName: gone, cnpg.io/cluster: db}}
    - {is: snapshot.storage.k8s.io/v1 VolumeSnapshot n/manual}
  edges: [new < Backup monday, old < Cluster db]

- rule: tracking-id
  objects:
    - {is: v1 ConfigMap n/parent, annotations: {argocd.argoproj.io/tracking-id: "app:/ConfigMap:n/parent"}}
    - {is: rbac.authorization.k8s.io/v1 ClusterRole a:b}
    - {is: v1 Secret other/copy, annotations: {argocd.argoproj.io/tracking-id: "app:/ConfigMap:n/parent"}}
    - {is: v1 Secret n/wide, annotations: {argocd.argoproj.io/tracking-id: "app:rbac.authorization.k8s.io/ClusterRole:n/a:b"}}
    - {is: v1 Secret n/owned, owners: ["a:b"], annotations: {argocd.argoproj.io/tracking-id: "app:/ConfigMap:n/parent"}}
    - {is: v1 Secret n/declared, app: app, annotations: {argocd.argoproj.io/tracking-id: "app:/ConfigMap:n/parent"}}
    - {is: v1 Secret n/dangling, annotations: {argocd.argoproj.io/tracking-id: "app:/ConfigMap:n/gone"}}
  edges: [copy < ConfigMap parent, "wide < ClusterRole a:b"]

- rule: mounted-claim
  objects:
    - {is: example.com/v1 Store n/store}
    - is: v1 Pod n/server
      owners: [store]
      spec: {volumes: [{name: tmp}, {persistentVolumeClaim: {claimName: data}}, {persistentVolumeClaim: {claimName: declared}}]}
    - {is: v1 PersistentVolumeClaim n/data, annotations: {argocd.argoproj.io/tracking-id: "app:/ConfigMap:n/gone"}}
    - {is: v1 PersistentVolumeClaim n/declared, app: app}
    - {is: v1 PersistentVolumeClaim other/data}
    - {is: argoproj.io/v1alpha1 Application argocd/app}
  edges: [data < Store store]

- rule: app-mark
  objects:
    - {is: argoproj.io/v1alpha1 Application argocd/shop}
    - {is: argoproj.io/v1alpha1 Application elsewhere/far}
    - {is: v1 ConfigMap n/labelled, labels: {instance: shop}}
    - {is: v1 ConfigMap n/annotated, annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:n/annotated"}}
    - {is: v1 ConfigMap n/declared, app: shop, labels: {instance: shop}}
    - {is: v1 ConfigMap n/owned, owners: [declared], labels: {instance: shop}}
    - {is: v1 ConfigMap n/unknown, labels: {instance: far}}
  edges: [labelled < Application shop, annotated < Application shop]

- rule: helm-release-record
  objects:
    - {is: helm.toolkit.fluxcd.io/v2 HelmRelease apps/web, status: {storageNamespace: store, history: [{name: shop-web}]}}
    - {is: helm.toolkit.fluxcd.io/v2 HelmRelease apps/wishful, spec: {storageNamespace: store, releaseName: shop-web}}
    - is: helm.toolkit.fluxcd.io/v2 HelmRelease apps/far
      spec: {kubeConfig: {secretRef: {name: far}}}
      status: {storageNamespace: store, history: [{name: shop-web}]}
    - {is: v1 Secret store/first, labels: {owner: helm, name: shop-web}}
    - {is: v1 Secret store/other, labels: {owner: helm, name: web}}
    - {is: v1 Secret apps/elsewhere, labels: {owner: helm, name: shop-web}}
  edges: [first < HelmRelease web]

- rule: helm-release-chart
  objects:
    - {is: helm.toolkit.fluxcd.io/v2 HelmRelease apps/web, status: {helmChart: sources/apps-web}}
    - {is: source.toolkit.fluxcd.io/v1 HelmChart sources/apps-web}
    - {is: source.toolkit.fluxcd.io/v1 HelmChart sources/apps-db}
  edges: [apps-web < HelmRelease web]

- rule: helm-release-definition
  objects:
    - {is: helm.toolkit.fluxcd.io/v2 HelmRelease flux/web}
    - is: apiextensions.k8s.io/v1 CustomResourceDefinition caches.example.com
      labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: flux}
    - {is: apiextensions.k8s.io/v1 CustomResourceDefinition others.example.com}
  edges: [caches.example.com < HelmRelease web]

- rule: flux-mark
  objects:
    - {is: kustomize.toolkit.fluxcd.io/v1 Kustomization flux/apps}
    - {is: helm.toolkit.fluxcd.io/v2 HelmRelease flux/web}
    - {is: v1 ConfigMap n/copy, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}
    - {is: v1 ConfigMap n/far, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: far}}
    - {is: v1 ConfigMap n/charted, labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: flux}}
    - {is: v1 ConfigMap n/declared, app: web, labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: flux}}
  edges: [copy < Kustomization apps, charted < HelmRelease web]
