# Example alerts for Prometheus. They expect a scrape job called cdcwatch.
# cdcwatch has confirmed a finding before it shows here, so those alerts need no "for".
groups:
  - name: cdcwatch
    rules:
      - alert: CdcwatchFinding
        expr: cdcwatch_findings{severity=~"warning|critical"} > 0
        annotations:
          summary: "{{ $value }} open {{ $labels.code }}{{ with $labels.cluster }} in {{ . }}{{ end }}"
          description: "cdcwatch status names each subject and its next step. See also: cdcwatch explain {{ $labels.code }}"

      - alert: CdcwatchDown
        expr: up{job="cdcwatch"} == 0 or absent(up{job="cdcwatch"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "cdcwatch does not answer, so nobody watches the connectors"

      - alert: CdcwatchStuck
        expr: cdcwatch_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A loop of cdcwatch stands still; /healthz says which"

      - alert: CdcwatchMoveFailed
        expr: increase(cdcwatch_events_total{code="restart_failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A move in {{ $labels.cluster }} has failed; cdcwatch history says why"

      - alert: CdcwatchAlertsDropped
        expr: increase(cdcwatch_receiver_dropped_messages_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Alerts for {{ $labels.receiver }} were given up; cdcwatch history has them"
