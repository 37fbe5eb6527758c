# Prometheus alert rules for Wharfinger. docs/production.md says what to do about each.
#
# They need `honor_labels: true` in the scrape, so that `namespace` is the app's. Those about apps leave out the
# process, so that an alert keeps its labels when its app moves to another replica.
groups:
  - name: wharfinger
    rules:
      - alert: WharfingerNoLeader
        expr: max by (job) (wharfinger_leader) == 0 or absent(wharfinger_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No process holds the Lease, so no app is synced or healed.

      - alert: WharfingerNotReady
        expr: wharfinger_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails the check {{ $labels.check }}."

      - alert: WharfingerFallingBehind
        expr: max by (job) (wharfinger_queue_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An app has had news for over ten minutes, and has not worked it off.

      - alert: WharfingerClusterUnreachable
        expr: min by (job, server) (argocd_cluster_connection_status) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The cluster {{ $labels.server }} does not answer."

      - alert: WharfingerKindsUnwatched
        expr: max by (job, server) (wharfinger_cluster_unwatched_kinds) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} managed kinds cannot be watched in {{ $labels.server }}."

      - alert: WharfingerAppUnsafe
        expr: |
          max by (job, namespace, name, project, condition) (
            wharfinger_app_errors{condition=~"LedgerError|RivalControllerError"}
          ) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is left alone because of a {{ $labels.condition }}."

      - alert: WharfingerAppError
        expr: |
          max by (job, namespace, name, project, condition) (
            wharfinger_app_errors{condition!~"LedgerError|RivalControllerError"}
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has a {{ $labels.condition }}."

      - alert: WharfingerAppDegraded
        expr: max by (job, namespace, name, project) (argocd_app_info{health_status="Degraded"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is Degraded."

      - alert: WharfingerAppOutOfSync
        expr: |
          max by (job, namespace, name, project) (argocd_app_info{sync_status="OutOfSync", autosync_enabled="true"})
          unless on (job, namespace, name) (wharfinger_app_paused or wharfinger_app_held_prunes)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} syncs by itself, and has been OutOfSync for an hour."

      - alert: WharfingerPruneHeld
        expr: |
          max by (job, namespace, name, project, reason) (
            wharfinger_app_held_prunes{reason!~"Protected|Shelters|DeclaredBy"}
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} holds back {{ $value }} deletes: {{ $labels.reason }}."

      - alert: WharfingerFight
        expr: max by (job, namespace, name, project) (wharfinger_app_fights) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Another writer keeps changing {{ $value }} objects of {{ $labels.name }}."

      - alert: WharfingerLookAlikes
        expr: max by (job, namespace, name, project) (wharfinger_app_look_alikes) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} objects carry the mark of {{ $labels.name }}, which did not apply them."

      - alert: WharfingerLongPause
        expr: count by (job) (max by (job, namespace, name) (wharfinger_app_paused))
        for: 24h
        labels: {severity: info}
        annotations:
          summary: "Apps have been paused for a day; {{ $value }} are now."
