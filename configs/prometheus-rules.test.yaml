# promtool test rules prometheus-rules.test.yaml
rule_files: [prometheus-rules.yaml]

tests:
  - name: a finding alerts with its own severity, until it ends; information never does
    interval: 1m
    input_series:
      - {series: 'cdcwatch_findings{code="drift",severity="warning",cluster="orders"}', values: '_ 2 2 stale'}
      - {series: 'cdcwatch_findings{code="replica_name_on_master",severity="info",cluster="orders"}', values: '1x5'}
    alert_rule_test:
      - {alertname: CdcwatchFinding, eval_time: 0m}
      - alertname: CdcwatchFinding
        eval_time: 1m
        exp_alerts:
          - exp_labels: {code: drift, severity: warning, cluster: orders}
            exp_annotations:
              summary: 2 open drift in orders
              description: "cdcwatch status names each subject and its next step. See also: cdcwatch explain drift"
      - {alertname: CdcwatchFinding, eval_time: 4m}

  - name: a restart is no outage, but a daemon that stays away or leaves the scrape config is
    interval: 1m
    input_series:
      - {series: 'up{job="cdcwatch"}', values: '1 0 1 0 0 0 1 stale'}
    alert_rule_test:
      - {alertname: CdcwatchDown, eval_time: 1m}
      - alertname: CdcwatchDown
        eval_time: 5m
        exp_alerts: &down
          - exp_labels: {job: cdcwatch, severity: critical}
            exp_annotations: {summary: "cdcwatch does not answer, so nobody watches the connectors"}
      - {alertname: CdcwatchDown, eval_time: 6m}
      - {alertname: CdcwatchDown, eval_time: 10m, exp_alerts: *down}

  - name: a loop stands still
    interval: 1m
    input_series:
      - {series: cdcwatch_healthy, values: '1 0 0'}
    alert_rule_test:
      - {alertname: CdcwatchStuck, eval_time: 1m}
      - alertname: CdcwatchStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A loop of cdcwatch stands still; /healthz says which"}

  - name: the first failure alerts, and the reset of a counter does not
    interval: 1m
    input_series:
      - {series: 'cdcwatch_events_total{code="restart_failed",cluster="orders"}', values: '0 0 1x20 0+0x5'}
      - {series: 'cdcwatch_events_total{code="restarted",cluster="orders"}', values: '0+1x28'}
      - {series: 'cdcwatch_receiver_dropped_messages_total{receiver="ops"}', values: '0 0 3x20 0+0x5'}
    alert_rule_test:
      - alertname: CdcwatchMoveFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {code: restart_failed, cluster: orders, severity: warning}
            exp_annotations: {summary: "A move in orders has failed; cdcwatch history says why"}
      - alertname: CdcwatchAlertsDropped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {receiver: ops, severity: warning}
            exp_annotations: {summary: "Alerts for ops were given up; cdcwatch history has them"}
      - {alertname: CdcwatchMoveFailed, eval_time: 25m}
      - {alertname: CdcwatchAlertsDropped, eval_time: 25m}
