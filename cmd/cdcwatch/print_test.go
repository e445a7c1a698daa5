package main

import (
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func TestTableIsAlignedAndEscaped(t *testing.T) {
	report := model.Report{
		Clusters: []model.ClusterReport{{Name: "orders", Hosts: []model.HostReport{
			{Address: "10.0.0.1:3306", Role: model.RoleMaster, Names: []string{"m:3306"}},
			{Address: "[fd00::2]:3306", Role: model.RoleUnknown, Problem: "two\nlines"},
		}}},
		Connectors: []model.ConnectorReport{
			{
				Name: "café", Cluster: "orders", State: model.Running, Attached: new("10.0.0.1:3306"), AttachedRole: model.RoleMaster,
				Evidence: "user", Lag: &model.Lag{Transactions: new(int64(12)), Seconds: new(90.0), AsOf: time.Time{}.Add(-8 * time.Second)},
				Policy: model.AttachMaster, Mode: model.Heal, Gates: model.Verdicts{{Gate: model.GateLag, Outcome: model.Wait}},
			},
			{Name: "a\tb\x1b[2J\u202e", State: model.Stopped, Stream: model.StreamNone, Mode: model.Observe},
		},
		Findings: []model.Finding{{Code: "drift", Severity: model.Warning, Subject: "a\rb", Summary: "100%s wrong", NextStep: "move\a it"}},
	}
	const want = `CLUSTER  HOST            ROLE     NAMES   PROBLEM
orders   10.0.0.1:3306   master   m:3306  -
orders   [fd00::2]:3306  unknown  -       two\nlines

CONNECTOR          CLUSTER  STATE    READS          ROLE    KNOWN BY  LAG                     POLICY  MODE     MOVE
café               orders   RUNNING  10.0.0.1:3306  master  user      12 txn, 1m30s (8s ago)  master  heal     wait: lag
a\tb\x1b[2J\u202e  -        STOPPED  -              -       -         -                       -       observe  -

WARNING drift a\rb: 100%s wrong
  next: move\a it
`
	var got strings.Builder
	if err := printReport(&got, report, false); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}
