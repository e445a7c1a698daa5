//go:build lab

package scenarios

import (
	"maps"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// mismatch waits until a connector's schema_mismatch has that severity, and mentions a text.
func (s *stage) mismatch(connector *lab.Connector, severity model.Severity, mention string) (finding model.Finding) {
	s.Helper()
	s.until("schema_mismatch to be "+string(severity), func() (bool, error) {
		finding = s.finding(model.SchemaMismatch, connector.Name, mention)
		return finding.Severity == severity, nil
	})
	return finding
}

// repaired checks that the history topic is all that differs from the config before, and that people were told its name.
func (s *stage) repaired(connector *lab.Connector, before map[string]string) {
	s.Helper()
	after := must(connector.Config(s.ctx))(s)
	changed := maps.Clone(after)
	maps.DeleteFunc(changed, func(key, value string) bool { return before[key] == value })
	if len(changed) != 1 || len(after) != len(before) {
		s.Fatalf("the config changed in %v, want a new history topic alone", changed)
	}
	for key, topic := range changed {
		if !strings.HasSuffix(key, "kafka.topic") {
			s.Fatalf("%s has changed", key)
		}
		s.until("history_rebuilt to name "+topic, func() (bool, error) {
			for _, post := range s.posts(model.HistoryRebuilt) {
				if post.Subject == connector.Name && strings.Contains(post.Summary, key+" is now "+topic) {
					return true, nil
				}
			}
			return false, nil
		})
	}
}

// plannedSwitch plays the five steps with an added column, for a connector on each name, and does nothing for them.
func (s *stage) plannedSwitch(switchTo func(*lab.Host)) {
	onMaster, onReplica := s.onMaster(), s.onReplica()
	connectors := []*lab.Connector{onMaster, onReplica}
	configs := []map[string]string{must(onMaster.Config(s.ctx))(s), must(onReplica.Config(s.ctx))(s)}
	s.start(uncached(lab.WatchOptions{Mode: "repair"}))
	s.healed(onMaster, s.a)
	s.healed(onReplica, s.b)

	s.check(s.PointReplica(s.a))
	s.command(0, "preflight "+s.Name+" --drained "+s.b.IP)
	s.healed(onReplica, s.a)

	s.check(s.AddNote(s.ctx, s.b))
	for _, connector := range connectors {
		s.mismatch(connector, model.Info, "shop.ledger on "+s.b.Address()+" has the column note")
	}
	s.command(0, "preflight "+s.Name+" --new-master "+s.b.IP)

	switchTo(s.b)
	s.check(s.PointReplica(s.b))
	for i, connector := range connectors {
		s.healed(connector, s.b)
		s.repaired(connector, configs[i])
	}

	s.check(s.AddNote(s.ctx, s.a))
	s.check(s.PointReplica(s.a))
	s.healed(onReplica, s.a)
	s.healed(onMaster, s.b)
	for _, connector := range connectors {
		s.post("resolved", model.SchemaMismatch, connector.Name)
	}
	s.never(model.WrongValues, model.UnsafeReconnect, model.RestartFailed, model.HealUnavailable)
	if repairs := len(s.posts(model.HistoryRebuilt)); repairs != len(connectors) {
		s.Errorf("%d repairs, want one for each connector", repairs)
	}
}

// lateNames leaves the connectors on the old master until it has replicated rows without their notes.
func (s *stage) lateNames(to *lab.Host) {
	s.check(s.Switch(s.ctx, to))
	s.write(to, 3)
	s.check(s.Sync(s.ctx))
	s.check(s.PointMaster(to))
}

func TestRollingAlter(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	s.plannedSwitch(s.lateNames)
}
