# Prometheus rule groups. Load the file through `rule_files`, or make it the `spec` of a PrometheusRule.
# Other operators export controller_runtime_* and rest_client_* too, so those rules keep to targets with poolwright_leading.
groups:
  - name: poolwright
    rules:
      - alert: PoolwrightNoLeader
        expr: absent(poolwright_leading == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of poolwright acts, so no node is launched or removed.
          description: Read the operator's log and the Lease poolwright, and check that Prometheus scrapes it.

      - alert: PoolwrightPlanningFailing
        expr: max(poolwright_planning_failing) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: poolwright cannot plan, so no node is launched.
          description: Run `poolwright status` for the cause.

      - alert: PoolwrightPodsWaiting
        expr: max(poolwright_oldest_waiting_pod_age_seconds) > 15 * 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A pod that a pool could serve has waited {{ $value | humanizeDuration }} for a node.
          description: Run `poolwright explain pod/NAMESPACE/NAME` on a pending pod.

      - alert: PoolwrightPodsUnschedulable
        expr: max by (reason) (poolwright_unschedulable_pods{reason!="Asleep"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No pool can serve {{ $value }} pod(s), for the reason {{ $labels.reason }}.
          description: Run `poolwright explain pod/NAMESPACE/NAME` on a pending pod.

      - alert: PoolwrightPoolStalled
        expr: max by (pool, reason) (poolwright_pool_stalled) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} is stalled, for the reason {{ $labels.reason }}.
          description: Run `poolwright rollout status {{ $labels.pool }}` for the cause and the next step.

      - alert: PoolwrightPoolNotReady
        expr: max by (pool) (poolwright_pool_ready) == 0 unless on (pool) poolwright_pool_stalled == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has not been Ready for 30 minutes.
          description: Run `poolwright status` for the cause.

      - alert: PoolwrightGitStale
        expr: time() - max by (source) (poolwright_git_last_fetch_timestamp_seconds) > 30 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: GitSource {{ $labels.source }} has not been fetched in 30 minutes or since the start, so merges have no effect.
          description: Run `kubectl describe gitsource {{ $labels.source }}`. Scaling goes on from the last good commit.

      - alert: PoolwrightReconcileErrors
        expr: |
          sum by (controller) (rate(controller_runtime_reconcile_errors_total[10m]) and on (job, instance) poolwright_leading)
            / sum by (controller) (rate(controller_runtime_reconcile_total[10m]) and on (job, instance) poolwright_leading)
            > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Most runs of the controller {{ $labels.controller }} fail.
          description: Read the errors with that controller's name in the leader's log.

      - alert: PoolwrightAPIErrors
        expr: |
          sum(rate(rest_client_requests_total{code=~"5..|401|403|<error>"}[5m]) and on (job, instance) poolwright_leading)
            / sum(rate(rest_client_requests_total[5m]) and on (job, instance) poolwright_leading)
            > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of poolwright's requests to the API server fail.
          description: Read the operator's log. A 403 means that its RBAC rules are out of date.
