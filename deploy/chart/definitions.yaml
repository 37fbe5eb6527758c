apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: Application
    plural: applications
    shortNames:
    - app
    - apps
    singular: application
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.sync.status
      name: Sync Status
      priority: 0
      type: string
    - jsonPath: .status.health.status
      name: Health Status
      priority: 0
      type: string
    - jsonPath: .status.sync.revision
      name: Revision
      priority: 10
      type: string
    - jsonPath: .spec.project
      name: Project
      priority: 10
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Defined by Wharfinger.
        properties:
          operation:
            description: A request to sync. The controller removes it when the sync has ended.
            properties:
              info:
                description: Notes from whoever asked, each with a name and a value. Notifications show them.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              initiatedBy:
                properties:
                  automated:
                    type: boolean
                  username:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              retry:
                description: How a failed sync is tried again.
                properties:
                  backoff:
                    properties:
                      duration:
                        description: The first pause; 5s by default.
                        type: string
                      factor:
                        description: 2 by default.
                        type: integer
                      maxDuration:
                        description: 3m by default.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  limit:
                    description: How often; for ever if negative.
                    type: integer
                  refresh:
                    description: A newer commit ends the retries.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sync:
                properties:
                  autoHealAttemptsCount:
                    description: How often these objects have been healed lately.
                    type: integer
                  dryRun:
                    description: Checks everything, and writes nothing.
                    type: boolean
                  manifests:
                    items:
                      type: string
                    type: array
                  prune:
                    description: Deletes what Git no longer declares.
                    type: boolean
                  resources:
                    description: Only these objects.
                    items:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Any, if it is empty.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  revision:
                    description: The source's targetRevision by default.
                    type: string
                  revisions:
                    description: One for each of the sources.
                    items:
                      type: string
                    type: array
                  source:
                    description: In place of the app's, for a rollback.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  sources:
                    description: In place of the app's `sources`.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  syncOptions:
                    description: In place of the app's.
                    items:
                      type: string
                    type: array
                  syncStrategy:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          spec:
            description: What to deploy, and where.
            properties:
              destination:
                description: >-
                  The cluster, by `server` or by `name`, and the namespace for objects that name
                  none.
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                  server:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              ignoreDifferences:
                description: Fields that keep their live value.
                items:
                  description: >-
                    Selects objects by group, kind, and optionally name and namespace, and names
                    the fields to ignore in them.
                  properties:
                    group:
                      type: string
                    jqPathExpressions:
                      items:
                        type: string
                      type: array
                    jsonPointers:
                      items:
                        type: string
                      type: array
                    kind:
                      type: string
                    managedFieldsManagers:
                      items:
                        type: string
                      type: array
                    name:
                      type: string
                    namespace:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              info:
                description: Notes for people.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              project:
                description: The AppProject that sets the app's limits.
                type: string
              revisionHistoryLimit:
                description: How many syncs the history keeps; 10 by default.
                type: integer
              source:
                description: A folder in a Git repository or an OCI artifact, or a chart.
                properties:
                  chart:
                    description: The name of a chart in a Helm repository, in place of `path`.
                    type: string
                  directory:
                    description: Which files of a plain folder to read.
                    properties:
                      exclude:
                        description: A glob on the path within the folder. It wins over `include`.
                        type: string
                      include:
                        description: A glob on the path within the folder.
                        type: string
                      recurse:
                        type: boolean
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  helm:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  kustomize:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  name:
                    description: A name for people.
                    type: string
                  path:
                    type: string
                  plugin:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ref:
                    description: The name by which other sources read its files, as in `$values/prod.yaml`.
                    type: string
                  repoURL:
                    type: string
                  targetRevision:
                    description: A branch, tag, commit, version or range of versions; HEAD by default.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              sources:
                description: Several sources, in place of `source`.
                items:
                  description: A folder in a Git repository or an OCI artifact, or a chart.
                  properties:
                    chart:
                      description: The name of a chart in a Helm repository, in place of `path`.
                      type: string
                    directory:
                      description: Which files of a plain folder to read.
                      properties:
                        exclude:
                          description: A glob on the path within the folder. It wins over `include`.
                          type: string
                        include:
                          description: A glob on the path within the folder.
                          type: string
                        recurse:
                          type: boolean
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    helm:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kustomize:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: A name for people.
                      type: string
                    path:
                      type: string
                    plugin:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    ref:
                      description: The name by which other sources read its files, as in `$values/prod.yaml`.
                      type: string
                    repoURL:
                      type: string
                    targetRevision:
                      description: A branch, tag, commit, version or range of versions; HEAD by default.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              syncPolicy:
                properties:
                  automated:
                    description: Syncs each new commit without being asked.
                    properties:
                      allowEmpty:
                        description: Prunes even when Git declares nothing at all.
                        type: boolean
                      enabled:
                        type: boolean
                      prune:
                        description: Deletes what Git no longer declares.
                        type: boolean
                      selfHeal:
                        description: Undoes changes made in the cluster.
                        type: boolean
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  managedNamespaceMetadata:
                    description: For the namespace that CreateNamespace=true makes.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retry:
                    description: How a failed sync is tried again.
                    properties:
                      backoff:
                        properties:
                          duration:
                            description: The first pause; 5s by default.
                            type: string
                          factor:
                            description: 2 by default.
                            type: integer
                          maxDuration:
                            description: 3m by default.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      limit:
                        description: How often; for ever if negative.
                        type: integer
                      refresh:
                        description: A newer commit ends the retries.
                        type: boolean
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  syncOptions:
                    description: Such as CreateNamespace=true.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the controller last found.
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - message
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              health:
                description: The worst of the objects'.
                properties:
                  message:
                    type: string
                  status:
                    description: Healthy, Suspended, Progressing, Missing, Degraded or Unknown.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              history:
                description: The last full syncs that succeeded.
                items:
                  description: >-
                    An app with `spec.source` has the singular fields, and one with `spec.sources`
                    the plural ones, by position.
                  properties:
                    deployStartedAt:
                      type: string
                    deployedAt:
                      type: string
                    id:
                      type: integer
                    initiatedBy:
                      properties:
                        automated:
                          type: boolean
                        username:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    revision:
                      description: The commit, chart version or digest.
                      type: string
                    revisions:
                      description: One for each of `sources`.
                      items:
                        type: string
                      type: array
                    source:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    sources:
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  required:
                  - id
                  - deployedAt
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              operationState:
                description: The current sync, or the last one.
                properties:
                  finishedAt:
                    type: string
                  message:
                    type: string
                  operation:
                    description: The request, as it was written.
                    properties:
                      info:
                        description: Notes from whoever asked, each with a name and a value. Notifications show them.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      initiatedBy:
                        properties:
                          automated:
                            type: boolean
                          username:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      retry:
                        description: How a failed sync is tried again.
                        properties:
                          backoff:
                            properties:
                              duration:
                                description: The first pause; 5s by default.
                                type: string
                              factor:
                                description: 2 by default.
                                type: integer
                              maxDuration:
                                description: 3m by default.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          limit:
                            description: How often; for ever if negative.
                            type: integer
                          refresh:
                            description: A newer commit ends the retries.
                            type: boolean
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      sync:
                        properties:
                          autoHealAttemptsCount:
                            description: How often these objects have been healed lately.
                            type: integer
                          dryRun:
                            description: Checks everything, and writes nothing.
                            type: boolean
                          manifests:
                            items:
                              type: string
                            type: array
                          prune:
                            description: Deletes what Git no longer declares.
                            type: boolean
                          resources:
                            description: Only these objects.
                            items:
                              properties:
                                group:
                                  type: string
                                kind:
                                  type: string
                                name:
                                  type: string
                                namespace:
                                  description: Any, if it is empty.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          revision:
                            description: The source's targetRevision by default.
                            type: string
                          revisions:
                            description: One for each of the sources.
                            items:
                              type: string
                            type: array
                          source:
                            description: In place of the app's, for a rollback.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          sources:
                            description: In place of the app's `sources`.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          syncOptions:
                            description: In place of the app's.
                            items:
                              type: string
                            type: array
                          syncStrategy:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  phase:
                    description: Running, Terminating, Succeeded, Failed or Error.
                    type: string
                  retryCount:
                    type: integer
                  startedAt:
                    type: string
                  syncResult:
                    description: >-
                      An app with `spec.source` has the singular fields, and one with `spec.sources`
                      the plural ones, by position.
                    properties:
                      resources:
                        items:
                          description: What the sync did to one object.
                          properties:
                            group:
                              type: string
                            hookPhase:
                              description: Running, Succeeded or Failed.
                              type: string
                            hookType:
                              description: For a hook, its phase.
                              type: string
                            kind:
                              type: string
                            message:
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                            status:
                              description: Synced, SyncFailed, Pruned or PruneSkipped.
                              type: string
                            syncPhase:
                              type: string
                            version:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      revision:
                        description: The commit, chart version or digest.
                        type: string
                      revisions:
                        description: One for each of `sources`.
                        items:
                          type: string
                        type: array
                      source:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      sources:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - operation
                - phase
                - startedAt
                type: object
                x-kubernetes-preserve-unknown-fields: true
              reconciledAt:
                description: When the status last changed, or was refreshed on request.
                type: string
              resources:
                items:
                  description: An object that Git declares, or that the app owns and Git dropped.
                  properties:
                    group:
                      type: string
                    health:
                      properties:
                        message:
                          type: string
                        status:
                          description: Healthy, Suspended, Progressing, Missing, Degraded or Unknown.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    requiresDeletionConfirmation:
                      type: boolean
                    requiresPruning:
                      type: boolean
                    status:
                      type: string
                    syncWave:
                      type: integer
                    version:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              sync:
                properties:
                  comparedTo:
                    description: The parts of the spec that this is about.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  revision:
                    description: The commit.
                    type: string
                  revisions:
                    description: One for each of `sources`.
                    items:
                      type: string
                    type: array
                  status:
                    description: Synced, OutOfSync or Unknown.
                    type: string
                required:
                - status
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appprojects.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: AppProject
    plural: appprojects
    shortNames:
    - appproj
    - appprojs
    singular: appproject
  scope: Namespaced
  versions:
  - additionalPrinterColumns: []
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Defined by Wharfinger.
        properties:
          spec:
            description: What the apps of a project may deploy, and where.
            properties:
              clusterResourceBlacklist:
                description: The cluster-scoped kinds that are denied.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              clusterResourceWhitelist:
                description: The cluster-scoped kinds that are allowed; none by default.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              description:
                type: string
              destinationServiceAccounts:
                description: Whom to impersonate. The first entry that matches holds.
                items:
                  properties:
                    defaultServiceAccount:
                      description: A name, or namespace:name.
                      type: string
                    namespace:
                      type: string
                    server:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              destinations:
                description: >-
                  Globs for the clusters and namespaces that are allowed. One that starts with !
                  denies.
                items:
                  description: >-
                    The cluster, by `server` or by `name`, and the namespace for objects that name
                    none.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                    server:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              namespaceResourceBlacklist:
                description: The namespaced kinds that are denied.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              namespaceResourceWhitelist:
                description: The namespaced kinds that are allowed; all by default.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              orphanedResources:
                description: Reports the objects in an app's namespace that belong to no app.
                properties:
                  ignore:
                    items:
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  warn:
                    description: Gives the app a condition.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              permitOnlyProjectScopedClusters:
                description: Allows only the clusters whose Secret names this project.
                type: boolean
              roles:
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              signatureKeys:
                description: The GnuPG keys by which commits must be signed.
                items:
                  properties:
                    keyID:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              sourceNamespaces:
                description: Where the project's Applications may live, besides the controller's namespace.
                items:
                  type: string
                type: array
              sourceRepos:
                description: Globs for the repositories that are allowed. One that starts with ! denies.
                items:
                  type: string
                type: array
              syncWindows:
                description: When syncs may run.
                items:
                  properties:
                    andOperator:
                      description: An app must match every list that is given, not just one.
                      type: boolean
                    applications:
                      items:
                        type: string
                      type: array
                    clusters:
                      items:
                        type: string
                      type: array
                    description:
                      type: string
                    duration:
                      description: How long it stays open, such as 1h30m.
                      type: string
                    kind:
                      description: allow or deny.
                      type: string
                    manualSync:
                      description: It does not block the syncs that people ask for.
                      type: boolean
                    namespaces:
                      items:
                        type: string
                      type: array
                    schedule:
                      description: When it opens, in cron's five fields.
                      type: string
                    syncOverrun:
                      description: It does not block a sync that was allowed when it started.
                      type: boolean
                    timeZone:
                      description: Such as Europe/Berlin; UTC by default.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applicationsets.argoproj.io
spec:
  group: argoproj.io
  names:
    kind: ApplicationSet
    plural: applicationsets
    shortNames:
    - appset
    - appsets
    singular: applicationset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.health.status
      name: Health Status
      priority: 0
      type: string
    - jsonPath: .status.resourcesCount
      name: Apps
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Defined by Wharfinger.
        properties:
          spec:
            description: Which Applications to make, and how to keep them.
            properties:
              applyNestedSelectors:
                description: "Has no effect: selectors always apply."
                type: boolean
              generators:
                description: Each gives sets of parameters, and each of those an Application.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              goTemplate:
                description: Go templates, in place of plain {{name}}.
                type: boolean
              goTemplateOptions:
                description: Such as missingkey=error.
                items:
                  type: string
                type: array
              ignoreApplicationDifferences:
                description: Fields of the Applications that keep their live value.
                items:
                  properties:
                    jqPathExpressions:
                      items:
                        type: string
                      type: array
                    jsonPointers:
                      items:
                        type: string
                      type: array
                    name:
                      description: Of one Application; all by default.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              preservedFields:
                description: Annotations and labels of the Applications that keep their live value, by key.
                properties:
                  annotations:
                    items:
                      type: string
                    type: array
                  labels:
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              strategy:
                properties:
                  deletionOrder:
                    description: AllAtOnce or Reverse, for when the set is deleted.
                    type: string
                  rollingSync:
                    properties:
                      steps:
                        items:
                          description: Applications that sync once those of all earlier steps are Healthy.
                          properties:
                            matchExpressions:
                              description: On the labels of the Applications.
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    description: In, NotIn, Exists or DoesNotExist.
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: AllAtOnce or RollingSync.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              syncPolicy:
                properties:
                  applicationsSync:
                    description: sync, create-only, create-update or create-delete.
                    type: string
                  preserveResourcesOnDeletion:
                    description: An Application that is deleted leaves its objects behind.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              template:
                description: The metadata and spec of an Application, with parameters in its strings.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              templatePatch:
                description: A template of YAML, which is merged over each Application.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the controller has found.
            properties:
              applicationStatus:
                description: The progress of a RollingSync.
                items:
                  description: Where one Application stands in a rollout.
                  properties:
                    application:
                      type: string
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    status:
                      description: Waiting, Pending, Progressing or Healthy.
                      type: string
                    step:
                      description: Counted from 1, and -1 for an Application that is in none.
                      type: string
                    targetRevisions:
                      items:
                        type: string
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              health:
                description: Follows from the conditions.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              resources:
                description: The Applications that the set owns, with their sync status and health.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resourcesCount:
                description: How many there are, even if not all are listed.
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ledgers.wharfinger.dev
spec:
  group: wharfinger.dev
  names:
    kind: Ledger
    plural: ledgers
    shortNames: []
    singular: ledger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.app.name
      name: App
      priority: 0
      type: string
    - jsonPath: .spec.index
      name: Chunk
      type: integer
    name: v1
    schema:
      openAPIV3Schema:
        description: Defined by Wharfinger.
        properties:
          spec:
            description: One part of the record of the objects that an app owns.
            properties:
              app:
                description: The app that owns the objects.
                properties:
                  created:
                    description: When the app was created. Of two claims on one object, the older app's wins.
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  uid:
                    type: string
                required:
                - uid
                - namespace
                - name
                - created
                type: object
                x-kubernetes-preserve-unknown-fields: true
              chunks:
                description: "In chunk 0: how many chunks there must be. It is 0 while the ledger is being started or released."
                type: integer
              entries:
                items:
                  description: One object.
                  properties:
                    adopted:
                      description: Whether it existed before the app declared it.
                      type: boolean
                    cluster:
                      description: The UID of the cluster's kube-system namespace.
                      type: string
                    confidential:
                      description: >-
                        Whether secret values were rendered into it, so that its own are masked like a
                        Secret's.
                      type: boolean
                    delete:
                      description: The same, for the deletion of the app.
                      type: string
                    desired:
                      description: A keyed digest of the declared state, when it last matched the live one.
                      type: string
                    fields:
                      description: >-
                        The names of declared fields that the object's managedFields do not credit to
                        us, in their format.
                      type: string
                    file:
                      description: The file that last declared it.
                      type: string
                    group:
                      type: string
                    held:
                      description: What was reported when its deletion was held.
                      properties:
                        earlierApproval:
                          description: The approval that the app had already, which does not count.
                          type: string
                        since:
                          type: string
                        stakes:
                          description: The reasons, and the UIDs at stake.
                          items:
                            type: string
                          type: array
                      required:
                      - since
                      - stakes
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    intendedAt:
                      description: When its creation was announced, while it has no UID.
                      type: string
                    kind:
                      type: string
                    live:
                      description: A keyed digest of the live state at that time.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    prune:
                      description: >-
                        Confirm or Never, if Git says so about pruning it and the live object does not
                        yet.
                      type: string
                    state:
                      description: >-
                        Owned (the default), Wanted (declared but not owned), Inherited, Offered,
                        PruneRequested or Deleting.
                      type: string
                    uid:
                      description: Absent for an object that is about to be created, or only wanted.
                      type: string
                  required:
                  - cluster
                  - kind
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              format:
                description: The version of this format.
                type: integer
              hooks:
                description: "In chunk 0: the app's hooks, by cluster."
                items:
                  description: The app's hooks in one cluster.
                  properties:
                    attempt:
                      description: One attempt at a sync, or at the hooks before or after the app's deletion.
                      properties:
                        failures:
                          description: Why it failed.
                          items:
                            properties:
                              message:
                                type: string
                              object:
                                properties:
                                  group:
                                    type: string
                                  kind:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - kind
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - object
                            - message
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        id:
                          type: string
                        over:
                          description: Whether all its hooks have ended, and their delete policies have been followed.
                          type: boolean
                        runs:
                          description: In the order in which they began.
                          items:
                            description: One hook in one phase.
                            properties:
                              deleteOnFailure:
                                description: Whether its object is to be deleted if the attempt fails.
                                type: boolean
                              deleteOnSuccess:
                                description: Whether its object is to be deleted if the attempt succeeds.
                                type: boolean
                              desired:
                                description: A keyed digest of the hook as Git declared it.
                                type: string
                              message:
                                type: string
                              object:
                                properties:
                                  group:
                                    type: string
                                  kind:
                                    type: string
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                required:
                                - kind
                                - name
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              phase:
                                description: PreSync, Sync, PostSync, SyncFail, PreDelete or PostDelete.
                                type: string
                              state:
                                description: Intended, Running, Succeeded or Failed.
                                type: string
                            required:
                            - object
                            - phase
                            - state
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        stopped:
                          description: Whether somebody stopped it.
                          type: boolean
                      required:
                      - id
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    cluster:
                      description: The UID of the cluster's kube-system namespace.
                      type: string
                    objects:
                      description: The oldest first.
                      items:
                        description: The object of a hook. It is never pruned.
                        properties:
                          adopted:
                            description: Whether something else created it.
                            type: boolean
                          confidential:
                            description: Whether secret values were rendered into it.
                            type: boolean
                          deleting:
                            description: Whether a delete may be under way.
                            type: boolean
                          object:
                            properties:
                              group:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pinned:
                            description: Whether it may still have the hook finalizer.
                            type: boolean
                          uid:
                            description: Absent while it is about to be created.
                            type: string
                        required:
                        - object
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                  required:
                  - cluster
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              index:
                description: The place of this chunk in its ledger, from 0.
                type: integer
              markAnnotations:
                description: "In chunk 0: the tracking annotations that have been written for the app."
                items:
                  type: string
                type: array
              markLabels:
                description: "In chunk 0: the tracking labels that have been written for the app."
                items:
                  type: string
                type: array
            required:
            - format
            - app
            - index
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
