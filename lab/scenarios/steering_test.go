//go:build lab

package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

func (s *stage) history(name string) (records []model.Record) {
	s.Helper()
	s.check(json.NewDecoder(strings.NewReader(s.command(0, "history --json "+name))).Decode(&records)) // a warning may follow
	return records
}

func TestHoldOutlastsARestartAndTheHistoryTellsAll(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	s.heal(connector, s.a)
	s.command(3, "hold nobody --for 1h --reason typo", "nobody")
	s.command(0, "hold "+s.Name+" --for 1h --reason rebuild --by dba", "dba holds "+s.Name)
	s.restartDaemon()

	s.switchTo(s.b)
	s.finding(model.Drift, connector.Name, s.a.Address())
	s.finding(model.RestartBlocked, connector.Name, "rebuild")
	s.command(1, "move "+connector.Name, "dba holds", "--waive hold")
	s.command(3, "release "+connector.Name, "cdcwatch release "+s.Name)
	s.untouched()

	s.command(0, "release "+s.Name, "No hold")
	s.healed(connector, s.b)
	s.check(s.watch.Stop())
	records := s.history(connector.Name)
	at := slices.IndexFunc(records, func(r model.Record) bool { return r.Code == "resume" })
	if at < 0 || len(records[at].Gates) == 0 || records[at].OffsetBefore == "" || records[at].OffsetAfter == "" {
		t.Errorf("the history has no resume with its gates and offsets: %+v", records)
	}
	s.command(0, "history", "held", "switchover", "move_refused", "released", "move_began", "offset after", "restarted")
}
