# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a failover is no outage, and no leader at all is
    interval: 1m
    input_series:
      - series: 'wharfinger_leader{job="w", instance="a"}'
        values: 1x10 0x50
      - series: 'wharfinger_leader{job="w", instance="b"}'
        values: 0x11 1x18 0x30
    alert_rule_test:
      - {eval_time: 25m, alertname: WharfingerNoLeader, exp_alerts: []}
      - eval_time: 40m
        alertname: WharfingerNoLeader
        exp_alerts:
          - exp_labels: {job: w, severity: critical}
            exp_annotations: {summary: "No process holds the Lease, so no app is synced or healed."}

  - name: no process is scraped
    interval: 1m
    alert_rule_test:
      - eval_time: 10m
        alertname: WharfingerNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No process holds the Lease, so no app is synced or healed."}

  - name: the process and its clusters
    interval: 1m
    input_series:
      - series: 'wharfinger_ready{job="w", instance="a", check="ledgers"}'
        values: 0x60
      - series: 'wharfinger_ready{job="w", instance="a", check="settings"}'
        values: 1x60
      - series: 'wharfinger_queue_age_seconds{job="w"}'
        values: 0+60x60
      - series: 'argocd_cluster_connection_status{job="w", server="far"}'
        values: 0x60
      - series: 'argocd_cluster_connection_status{job="w", server="near"}'
        values: 1x60
      - series: 'wharfinger_cluster_unwatched_kinds{job="w", server="far"}'
        values: 0x60
      - series: 'wharfinger_cluster_unwatched_kinds{job="w", server="near"}'
        values: 2x60
    alert_rule_test:
      - eval_time: 15m
        alertname: WharfingerNotReady
        exp_alerts:
          - exp_labels: {job: w, instance: a, check: ledgers, severity: warning}
            exp_annotations: {summary: "a fails the check ledgers."}
      - {eval_time: 12m, alertname: WharfingerFallingBehind, exp_alerts: []}
      - eval_time: 20m
        alertname: WharfingerFallingBehind
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations: {summary: "An app has had news for over ten minutes, and has not worked it off."}
      - eval_time: 10m
        alertname: WharfingerClusterUnreachable
        exp_alerts:
          - exp_labels: {job: w, server: far, severity: critical}
            exp_annotations: {summary: "The cluster far does not answer."}
      - eval_time: 40m
        alertname: WharfingerKindsUnwatched
        exp_alerts:
          - exp_labels: {job: w, server: near, severity: info}
            exp_annotations: {summary: "2 managed kinds cannot be watched in near."}

  - name: each error has one alert
    interval: 1m
    input_series:
      - series: 'wharfinger_app_errors{job="w", namespace="argocd", name="a", project="default", condition="LedgerError"}'
        values: 1x60
      - series: 'wharfinger_app_errors{job="w", namespace="argocd", name="b", project="default", condition="SyncError"}'
        values: 1x60
    alert_rule_test:
      - eval_time: 20m
        alertname: WharfingerAppUnsafe
        exp_alerts:
          - exp_labels: {job: w, namespace: argocd, name: a, project: default, condition: LedgerError, severity: critical}
            exp_annotations: {summary: "a is left alone because of a LedgerError."}
      - eval_time: 20m
        alertname: WharfingerAppError
        exp_alerts:
          - exp_labels: {job: w, namespace: argocd, name: b, project: default, condition: SyncError, severity: warning}
            exp_annotations: {summary: "b has a SyncError."}

  - name: an alert outlasts a change of leader
    interval: 1m
    input_series:
      - series: 'argocd_app_info{job="w", namespace="argocd", name="a", project="default", health_status="Degraded", instance="a"}'
        values: 1x9 stale
      - series: 'argocd_app_info{job="w", namespace="argocd", name="a", project="default", health_status="Degraded", instance="b"}'
        values: _x10 1x20
      - series: 'argocd_app_info{job="w", namespace="argocd", name="b", project="default", health_status="Healthy"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 16m
        alertname: WharfingerAppDegraded
        exp_alerts:
          - exp_labels: {job: w, namespace: argocd, name: a, project: default, severity: warning}
            exp_annotations: {summary: "a is Degraded."}

  - name: OutOfSync is expected of a manual, paused or held app
    interval: 1m
    input_series:
      - series: 'argocd_app_info{job="w", namespace="argocd", name="stuck", project="default", sync_status="OutOfSync", autosync_enabled="true"}'
        values: 1x90
      - series: 'argocd_app_info{job="w", namespace="argocd", name="manual", project="default", sync_status="OutOfSync", autosync_enabled="false"}'
        values: 1x90
      - series: 'argocd_app_info{job="w", namespace="argocd", name="paused", project="default", sync_status="OutOfSync", autosync_enabled="true"}'
        values: 1x90
      - series: 'argocd_app_info{job="w", namespace="argocd", name="held", project="default", sync_status="OutOfSync", autosync_enabled="true"}'
        values: 1x90
      - series: 'wharfinger_app_paused{job="w", namespace="argocd", name="paused", project="default"}'
        values: 1x1500
      - series: 'wharfinger_app_held_prunes{job="w", namespace="argocd", name="held", project="default", reason="Data"}'
        values: 2x90
      - series: 'wharfinger_app_held_prunes{job="w", namespace="argocd", name="held", project="default", reason="Protected"}'
        values: 1x90
    alert_rule_test:
      - eval_time: 70m
        alertname: WharfingerAppOutOfSync
        exp_alerts:
          - exp_labels: {job: w, namespace: argocd, name: stuck, project: default, severity: warning}
            exp_annotations: {summary: "stuck syncs by itself, and has been OutOfSync for an hour."}
      - eval_time: 40m
        alertname: WharfingerPruneHeld
        exp_alerts:
          - exp_labels: {job: w, namespace: argocd, name: held, project: default, reason: Data, severity: warning}
            exp_annotations: {summary: "held holds back 2 deletes: Data."}
      - {eval_time: 23h, alertname: WharfingerLongPause, exp_alerts: []}
      - eval_time: 25h
        alertname: WharfingerLongPause
        exp_alerts:
          - exp_labels: {job: w, severity: info}
            exp_annotations: {summary: "Apps have been paused for a day; 1 are now."}

  - name: other writers
    interval: 1m
    input_series:
      - series: 'wharfinger_app_fights{job="w", namespace="argocd", name="a", project="default"}'
        values: 2x90
      - series: 'wharfinger_app_look_alikes{job="w", namespace="argocd", name="a", project="default"}'
        values: 3x90
    alert_rule_test:
      - eval_time: 20m
        alertname: WharfingerFight
        exp_alerts:
          - exp_labels: {job: w, namespace: argocd, name: a, project: default, severity: warning}
            exp_annotations: {summary: "Another writer keeps changing 2 objects of a."}
      - eval_time: 70m
        alertname: WharfingerLookAlikes
        exp_alerts:
          - exp_labels: {job: w, namespace: argocd, name: a, project: default, severity: info}
            exp_annotations: {summary: "3 objects carry the mark of a, which did not apply them."}
