# How to find the parent of an object that has no owner reference. The format is in docs/lineage.md.

# Kubernetes

- name: statefulset-claim
  because: its name is that of a claim template, the StatefulSet and an ordinal, and it has the set's labels
  data: true
  child:
    kind: PersistentVolumeClaim
    when: {"{metadata.labels}": "*"}
    parse: {"{name}": '^(?<stem>.+-.+)-\d+$'}
  parents:
    - group: apps
      kind: StatefulSet
      match: {"{spec.volumeClaimTemplates[].metadata.name}-{name}": "{$stem}"}
      selector: {in: parent, at: spec.selector.matchLabels}

# A released volume still names its former claim, so the UID must agree. Before binding there is none.
- name: claim-volume
  because: its claimRef names the claim
  data: true
  child: {kind: PersistentVolume}
  parents:
    - kind: PersistentVolumeClaim
      namespace: "{spec.claimRef.namespace}"
      match: {"{uid}": "{spec.claimRef.uid}"}

- name: service-endpoints
  because: it has the name of a Service with a selector
  child: {kind: Endpoints}
  parents:
    - {kind: Service, name: "{name}", when: {"{spec.selector}": "*"}}

- name: snapshot-content
  because: its volumeSnapshotRef names the snapshot, which names it in turn
  data: true
  child: {group: snapshot.storage.k8s.io, kind: VolumeSnapshotContent}
  parents:
    - group: snapshot.storage.k8s.io
      kind: VolumeSnapshot
      namespace: "{spec.volumeSnapshotRef.namespace}"
      name: "{spec.volumeSnapshotRef.name}"
      match: {"{status.boundVolumeSnapshotContentName}": "{name}"}

# Strimzi

- name: strimzi-claim
  because: its strimzi.io labels name the cluster and the node pool
  data: true
  child:
    kind: PersistentVolumeClaim
    when: {"{label:strimzi.io/kind}": Kafka, "{label:strimzi.io/pool-name}": "*"}
  parents:
    - group: core.strimzi.io
      kind: StrimziPodSet
      name: "{label:strimzi.io/cluster}-{label:strimzi.io/pool-name}"
      match: {"{label:strimzi.io/cluster}": "{label:strimzi.io/cluster}"}
    - group: kafka.strimzi.io
      kind: KafkaNodePool
      name: "{label:strimzi.io/pool-name}"
      match: {"{label:strimzi.io/cluster}": "{label:strimzi.io/cluster}"}
    - {group: kafka.strimzi.io, kind: Kafka, name: "{label:strimzi.io/cluster}"}

# Apart, since every pool's claims have this strimzi.io/name too, and it is also the pod set of a pool called "kafka".
- name: strimzi-claim-without-pools
  because: its strimzi.io labels name the pod set and the cluster
  data: true
  child:
    kind: PersistentVolumeClaim
    when: {"{label:strimzi.io/kind}": Kafka, "{label:strimzi.io/pool-name}": ""}
  parents:
    - {group: core.strimzi.io, kind: StrimziPodSet, name: "{label:strimzi.io/name}"}
    - {group: kafka.strimzi.io, kind: Kafka, name: "{label:strimzi.io/cluster}"}

- name: strimzi-secret
  because: its strimzi.io labels name the cluster
  data: true
  child: {kind: Secret, when: {"{label:strimzi.io/kind}": Kafka}}
  parents:
    - {group: kafka.strimzi.io, kind: Kafka, name: "{label:strimzi.io/cluster}"}

- name: strimzi-binding
  because: its label strimzi.io/cluster names the cluster, and its subject the namespace
  child: {group: rbac.authorization.k8s.io, kind: ClusterRoleBinding}
  parents:
    - group: kafka.strimzi.io
      kind: Kafka
      namespace: "{subjects[0].namespace}"
      name: "{label:strimzi.io/cluster}"

# Crossplane. The kinds of claims and composites are defined by users.

- name: crossplane-composite
  because: its claimRef names the claim
  data: true
  child:
    group: "*"
    kind: "*"
    when: {"{label:crossplane.io/claim-name}": "*", "{spec.claimRef}": "*"}
    parse: {"{spec.claimRef.apiVersion}": '^(?<group>.+)/'}
  parents:
    - group: "{$group}"
      kind: "{spec.claimRef.kind}"
      namespace: "{spec.claimRef.namespace}"
      name: "{spec.claimRef.name}"

# Cilium. An identity is shared by all Pods that have its labels.

- name: cilium-identity
  because: the Pod has this identity
  child: {group: cilium.io, kind: CiliumIdentity}
  parents:
    - group: cilium.io
      kind: CiliumEndpoint
      namespace: "*"
      match: {"{status.identity.id}": "{name}"}
      itsOwner: true
    - kind: Pod
      namespace: "{security-labels[k8s:io.kubernetes.pod.namespace]}"
      selector: {in: child, at: security-labels, prefix: "k8s:", except: [io.cilium., io.kubernetes.]}

# MinIO

- name: minio-signing-request
  because: its name and its label v1.min.io/tenant name the tenant
  child: {group: certificates.k8s.io, kind: CertificateSigningRequest}
  parents:
    - group: minio.min.io
      kind: Tenant
      namespace: "*"
      name: "{label:v1.min.io/tenant}"
      match: {"{name}-{namespace}-csr": "{name}"}

# Secrets

- name: cert-manager-secret
  because: its annotation names the Certificate, whose secretName names it in turn
  data: true
  child: {kind: Secret}
  parents:
    - group: cert-manager.io
      kind: Certificate
      name: "{annotation:cert-manager.io/certificate-name}"
      match: {"{spec.secretName}": "{name}"}

- name: external-secret
  because: External Secrets manages it, and it is the ExternalSecret's target
  data: true
  child: {kind: Secret, when: {"{label:reconcile.external-secrets.io/managed}": "true"}}
  parents:
    - {group: external-secrets.io, kind: ExternalSecret, match: {"{spec.target.name}": "{name}"}}
    - {group: external-secrets.io, kind: ExternalSecret, name: "{name}", when: {"{spec.target.name}": ""}}

- name: sealed-secret
  because: it has the name of a SealedSecret
  data: true
  child: {kind: Secret}
  parents:
    - {group: bitnami.com, kind: SealedSecret, name: "{name}"}

# CloudNativePG

- name: cloudnative-pg-backup
  because: it names the schedule or the cluster that it was made for
  data: true
  child: {group: postgresql.cnpg.io, kind: Backup}
  parents:
    - {group: postgresql.cnpg.io, kind: ScheduledBackup, name: "{label:cnpg.io/scheduled-backup}"}
    - {group: postgresql.cnpg.io, kind: Cluster, name: "{spec.cluster.name}"}

- name: cloudnative-pg-snapshot
  because: its cnpg.io labels name the backup or the cluster
  data: true
  child: {group: snapshot.storage.k8s.io, kind: VolumeSnapshot}
  parents:
    - {group: postgresql.cnpg.io, kind: Backup, name: "{label:cnpg.io/backupName}"}
    - {group: postgresql.cnpg.io, kind: Cluster, name: "{label:cnpg.io/cluster}"}

# Flux. For records and charts only a status counts, as a spec can name any.

- name: helm-release-record
  because: it is Helm's record of the release that the HelmRelease's status names
  child: {kind: Secret, when: {"{label:owner}": helm}}
  parents:
    - group: helm.toolkit.fluxcd.io
      kind: HelmRelease
      namespace: "*"
      match: {"{status.storageNamespace}/{status.history[0].name}": "{namespace}/{label:name}"}
      when: {"{spec.kubeConfig}": ""}

- name: helm-release-chart
  because: the HelmRelease's status names it as its chart
  child: {group: source.toolkit.fluxcd.io, kind: HelmChart}
  parents:
    - group: helm.toolkit.fluxcd.io
      kind: HelmRelease
      namespace: "*"
      match: {"{status.helmChart}": "{namespace}/{name}"}

# What a chart has in crds/ is in no release and no ledger, and is never deleted.
- name: helm-release-definition
  because: its labels name the HelmRelease, whose chart brought it
  fallback: true
  child: {group: apiextensions.k8s.io, kind: CustomResourceDefinition}
  parents:
    - group: helm.toolkit.fluxcd.io
      kind: HelmRelease
      namespace: "{label:helm.toolkit.fluxcd.io/namespace}"
      name: "{label:helm.toolkit.fluxcd.io/name}"

# For any operator. Of these, the first that finds a live parent holds.

- name: tracking-id
  because: its tracking id names that object
  fallback: true
  child:
    group: "*"
    kind: "*"
    parse:
      "{annotation:argocd.argoproj.io/tracking-id}": '^[^:]*:(?<group>[^/]*)/(?<kind>[^:]+):(?<namespace>[^/]*)/(?<name>.+)$'
  parents:
    - {group: "{$group}", kind: "{$kind}", namespace: "{$namespace}", name: "{$name}"}

- name: mounted-claim
  because: that object's Pod mounts it
  fallback: true
  data: true
  child: {kind: PersistentVolumeClaim}
  parents:
    - kind: Pod
      match: {"{spec.volumes[].persistentVolumeClaim.claimName}": "{name}"}
      itsOwner: true

- name: app-mark
  because: it carries the app's mark, though the app did not apply it
  fallback: true
  lookAlike: true
  child:
    group: "*"
    kind: "*"
    parse:
      "{annotation:argocd.argoproj.io/tracking-id}": '^(?<app>(?<appSpace>[^:_]+)_(?<appName>[^:]+)|[^:]+):'
      "{$mark}": '^(?<markSpace>[^_]+)_(?<markName>.+)$'
  parents:
    - {group: argoproj.io, kind: Application, namespace: "{$home}", name: "{$app}"}
    - {group: argoproj.io, kind: Application, namespace: "{$appSpace}", name: "{$appName}"}
    - {group: argoproj.io, kind: Application, namespace: "{$home}", name: "{$mark}"}
    - {group: argoproj.io, kind: Application, namespace: "{$markSpace}", name: "{$markName}"}

- name: flux-mark
  because: it carries the app's labels, though it is not among the app's objects
  fallback: true
  lookAlike: true
  child: {group: "*", kind: "*"}
  parents:
    - group: helm.toolkit.fluxcd.io
      kind: HelmRelease
      namespace: "{label:helm.toolkit.fluxcd.io/namespace}"
      name: "{label:helm.toolkit.fluxcd.io/name}"
    - group: kustomize.toolkit.fluxcd.io
      kind: Kustomization
      namespace: "{label:kustomize.toolkit.fluxcd.io/namespace}"
      name: "{label:kustomize.toolkit.fluxcd.io/name}"
