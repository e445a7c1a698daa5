//go:build lab && full

package scenarios

import (
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// Without heartbeats each offset stays inside the last transaction of the old shape, which must not be read again.
func TestMySQLRollingAlterOfAQuietTable(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.plannedSwitch(s.switchTo)
}

// locks counts the statements by which Debezium could hold up writes.
func (s *stage) locks(host *lab.Host) string {
	s.Helper()
	return must(host.Counters(s.ctx, "Com_flush", "Com_lock_tables", "Com_lock_instance"))(s)
}

// The task fails with rows of the old shape still in its queue, or emits rows without their notes.
func TestMasterAlteredUnderItsConnector(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 1})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	config := must(connector.Config(s.ctx))(s)
	s.start(uncached(lab.WatchOptions{Mode: "repair"}))
	s.shapesChecked(connector)
	locks := s.locks(s.a)

	s.check(s.AddNote(s.ctx, s.a))
	s.post("event", model.HistoryRebuilt, connector.Name)
	s.healed(connector, s.a)
	s.repaired(connector, config)
	if after := s.locks(s.a); after != locks {
		t.Errorf("the counters of locks went from %s to %s", locks, after)
	}
}

// Only the old history can read the first rows, and only a new one the last.
func TestRepairDeliversTheOldRowsFirst(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 1})
	connector := s.onMaster()
	config := must(connector.Config(s.ctx))(s)
	s.write(s.a, 2, connector)
	s.check(connector.Stop(s.ctx))
	for range 20 {
		s.write(s.a, 5)
	}
	s.check(s.AddNote(s.ctx, s.a))
	s.write(s.a, 5)
	s.start(uncached(lab.WatchOptions{}))
	// An older Debezium would not fail at the first new row, but run on.
	if model.ParseVersion(shared.Versions.Debezium).Before(2, 5) {
		s.command(1, "move --repair "+connector.Name, "in an earlier shape, which the connector has yet to read")
		s.untouched()
		return
	}
	s.command(0, "move --repair "+connector.Name)
	s.healed(connector, s.a)
	s.repaired(connector, config)
}

func TestRepairIsRefusedWithoutProof(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 1})
	s.check(s.a.Exec(s.ctx, itemsTable))
	connector := s.onMaster()
	s.write(s.a, 2, connector)
	s.check(connector.Stop(s.ctx))
	s.check(s.a.Exec(s.ctx, "INSERT INTO shop.items (id, a, b) VALUES (1, 1, 2)"))
	s.check(s.a.Exec(s.ctx, "ALTER TABLE shop.items MODIFY a INT AFTER b"))
	s.configure(uncached(lab.WatchOptions{}))
	s.command(1, "move --repair "+connector.Name, "a statement that changes shop.items")
	s.untouched()
	s.command(0, "move "+connector.Name)
	s.lastItem(connector, 1, "b", float64(2))

	s.check(connector.Stop(s.ctx))
	s.check(s.a.Exec(s.ctx, "INSERT INTO shop.items (id, a, b) VALUES (2, 1, 2)"))
	s.check(s.a.Unlogged(s.ctx, "ALTER TABLE shop.items MODIFY b INT AFTER a"))
	s.command(1, "move --repair "+connector.Name, "rows of shop.items whose shape the binlog does not prove")
}

// Each request of a repair is either lost with cdcwatch, or carried out without cdcwatch learning of it.
func TestKilledAtEachStepOfARepair(t *testing.T) {
	t.Parallel()
	for name, carriedOut := range map[string]bool{"request lost": false, "answer lost": true} {
		t.Run(name, func(t *testing.T) {
			s := briskStage(t, lab.ClusterOptions{})
			s.StartWriter(lab.WriterOptions{Mixed: true})
			connector := s.onMaster()
			config := must(connector.Config(s.ctx))(s)
			s.start(uncached(lab.WatchOptions{Mode: "repair"}))
			s.shapesChecked(connector)
			s.check(s.AddNote(s.ctx, s.b))
			s.mismatch(connector, model.Info, "note")

			steps := []string{"/stop", "/offsets", "/config", "/resume", "/stop", "/config", "/resume"}
			var next atomic.Int32
			var daemon atomic.Pointer[lab.Daemon]
			killed := make(chan struct{}, len(steps))
			kill := func(r lab.Request) bool {
				at := int(next.Load())
				hit := at < len(steps) && r.Method != http.MethodGet && strings.HasSuffix(r.Path, steps[at])
				if hit {
					next.Add(1)
					daemon.Load().Kill()
					killed <- struct{}{}
				}
				return hit
			}
			daemon.Store(s.watch.Daemon)
			if carriedOut {
				s.watch.Proxy.After(func(r lab.Request, _ int) { kill(r) })
			} else {
				s.watch.Proxy.Before(func(r lab.Request) bool { return !kill(r) })
			}
			s.lateNames(s.b)
			for _, step := range steps {
				select {
				case <-killed:
				case <-s.ctx.Done():
					t.Fatalf("the repair never came to %s", step)
				}
				s.restartDaemon()
				daemon.Store(s.watch.Daemon)
			}
			s.healed(connector, s.b)
			s.repaired(connector, config)
			s.never(model.RestartFailed, model.WrongValues)
		})
	}
}

func TestPauseDuringARepairSetsTheModesBack(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 1})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	config := must(connector.Config(s.ctx))(s)
	s.heal(connector, s.a)
	s.shapesChecked(connector)
	var edits atomic.Int32
	s.watch.Proxy.After(func(r lab.Request, _ int) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.Path, "/config") && edits.Add(1) == 1 {
			if err := connector.Pause(s.ctx); err != nil {
				t.Error(err)
			}
		}
	})
	s.command(1, "move --repair "+connector.Name, "someone paused it")
	if after := must(connector.Config(s.ctx))(s); !maps.Equal(after, config) {
		t.Errorf("the config is %v, want it as it was", after)
	}
	s.check(connector.Resume(s.ctx))
	s.healed(connector, s.a)
}
