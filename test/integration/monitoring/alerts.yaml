# For `promtool test rules`. Each alert is shown quiet and firing.
rule_files: [../../../deploy/monitoring/alerts.yaml]
tests:
  - name: a failover is quiet, and standbys alone are not
    interval: 1m
    input_series:
      - { series: 'poolwright_leading{instance="a"}', values: 1x9 stale }
      - { series: 'poolwright_leading{instance="b"}', values: 0x11 1x8 0x10 }
    alert_rule_test:
      - { alertname: PoolwrightNoLeader, eval_time: 11m }
      - { alertname: PoolwrightNoLeader, eval_time: 20m }
      - alertname: PoolwrightNoLeader
        eval_time: 27m
        exp_alerts: &noLeader
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica of poolwright acts, so no node is launched or removed.
              description: Read the operator's log and the Lease poolwright, and check that Prometheus scrapes it.

  - name: no replica at all
    interval: 1m
    alert_rule_test:
      - { alertname: PoolwrightNoLeader, eval_time: 6m, exp_alerts: *noLeader }

  - name: planning and pods
    interval: 1m
    input_series:
      - { series: poolwright_planning_failing, values: 0 1 1 0x6 1x10 }
      - { series: poolwright_oldest_waiting_pod_age_seconds, values: 0+60x30 }
      - { series: 'poolwright_unschedulable_pods{reason="TooLarge"}', values: 2x30 }
      - { series: 'poolwright_unschedulable_pods{reason="Brief"}', values: 1x5 stale }
    alert_rule_test:
      - { alertname: PoolwrightPlanningFailing, eval_time: 2m }
      - alertname: PoolwrightPlanningFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: poolwright cannot plan, so no node is launched.
              description: Run `poolwright status` for the cause.
      - { alertname: PoolwrightPodsWaiting, eval_time: 15m }
      - alertname: PoolwrightPodsWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A pod that a pool could serve has waited 20m 0s for a node.
              description: Run `poolwright explain pod/NAMESPACE/NAME` on a pending pod.
      - { alertname: PoolwrightPodsUnschedulable, eval_time: 14m }
      - alertname: PoolwrightPodsUnschedulable
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, reason: TooLarge }
            exp_annotations:
              summary: No pool can serve 2 pod(s), for the reason TooLarge.
              description: Run `poolwright explain pod/NAMESPACE/NAME` on a pending pod.

  - name: a stalled pool raises one alert, not two
    interval: 1m
    input_series:
      - { series: 'poolwright_pool_stalled{pool="web",reason="CanaryFailed"}', values: 1x40 }
      - { series: 'poolwright_pool_stalled{pool="gpu"}', values: 0x40 }
      - { series: 'poolwright_pool_ready{pool="web"}', values: 0x40 }
      - { series: 'poolwright_pool_ready{pool="gpu"}', values: 0x40 }
      - { series: 'poolwright_pool_ready{pool="fine"}', values: 1x40 }
    alert_rule_test:
      - { alertname: PoolwrightPoolStalled, eval_time: 4m }
      - alertname: PoolwrightPoolStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, pool: web, reason: CanaryFailed }
            exp_annotations:
              summary: Pool web is stalled, for the reason CanaryFailed.
              description: Run `poolwright rollout status web` for the cause and the next step.
      - { alertname: PoolwrightPoolNotReady, eval_time: 29m }
      - alertname: PoolwrightPoolNotReady
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, pool: gpu }
            exp_annotations:
              summary: Pool gpu has not been Ready for 30 minutes.
              description: Run `poolwright status` for the cause.

  - name: one of two Git servers goes away
    interval: 1m
    input_series:
      - { series: 'poolwright_git_last_fetch_timestamp_seconds{source="up"}', values: 0+60x50 }
      - { series: 'poolwright_git_last_fetch_timestamp_seconds{source="down"}', values: 0+60x5 300x45 }
    alert_rule_test:
      - { alertname: PoolwrightGitStale, eval_time: 35m }
      - alertname: PoolwrightGitStale
        eval_time: 42m
        exp_alerts:
          - exp_labels: { severity: warning, source: down }
            exp_annotations:
              summary: GitSource down has not been fetched in 30 minutes or since the start, so merges have no effect.
              description: Run `kubectl describe gitsource down`. Scaling goes on from the last good commit.

  - name: our errors count
    interval: 1m
    input_series:
      - { series: 'poolwright_leading{job="p"}', values: 1x30 }
      - { series: 'controller_runtime_reconcile_errors_total{job="p",controller="claim"}', values: 0+9x30 }
      - { series: 'controller_runtime_reconcile_total{job="p",controller="claim"}', values: 0+10x30 }
      - { series: 'controller_runtime_reconcile_errors_total{job="p",controller="pool"}', values: 0+1x30 }
      - { series: 'controller_runtime_reconcile_total{job="p",controller="pool"}', values: 0+10x30 }
      - { series: 'rest_client_requests_total{job="p",code="200"}', values: 0+10x30 }
      - { series: 'rest_client_requests_total{job="p",code="<error>"}', values: 0+5x30 }
    alert_rule_test:
      - alertname: PoolwrightReconcileErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, controller: claim }
            exp_annotations:
              summary: Most runs of the controller claim fail.
              description: Read the errors with that controller's name in the leader's log.
      - alertname: PoolwrightAPIErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over a tenth of poolwright's requests to the API server fail.
              description: Read the operator's log. A 403 means that its RBAC rules are out of date.

  - name: another operator's errors, and routine refusals, do not
    interval: 1m
    input_series:
      - { series: 'poolwright_leading{job="p"}', values: 1x30 }
      - { series: 'controller_runtime_reconcile_errors_total{job="o",controller="x"}', values: 0+10x30 }
      - { series: 'controller_runtime_reconcile_total{job="o",controller="x"}', values: 0+10x30 }
      - { series: 'rest_client_requests_total{job="o",code="500"}', values: 0+10x30 }
      - { series: 'rest_client_requests_total{job="p",code="409"}', values: 0+10x30 }
      - { series: 'rest_client_requests_total{job="p",code="429"}', values: 0+10x30 }
    alert_rule_test:
      - { alertname: PoolwrightReconcileErrors, eval_time: 20m }
      - { alertname: PoolwrightAPIErrors, eval_time: 20m }
