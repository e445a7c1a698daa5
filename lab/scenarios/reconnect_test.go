//go:build lab && full

package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

func TestKilledDumpThread(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	s.heal(connector, s.a)
	s.check(s.a.KillDumps(s.ctx, connector.User))
	s.post("firing", model.Detached, connector.Name)
	s.post("event", model.Restarted, connector.Name)
	s.healed(connector, s.a)
}

func TestMasterShutsDownCleanly(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	s.heal(connector, s.a)
	s.check(s.a.Shutdown(s.ctx))
	s.check(s.Promote(s.ctx, s.b))
	s.check(s.PointMaster(s.b))
	s.healed(connector, s.b)
}

func TestFrozenMaster(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	s.heal(connector, s.a)
	s.a.Freeze()
	s.post("firing", model.CannotObserve, s.Name, "still connected")
	s.never(model.MasterDown, model.Detached)
	s.untouched()

	s.check(s.Promote(s.ctx, s.b))
	s.check(s.PointMaster(s.b))
	s.post("event", model.Failover, s.Name)
	s.healed(connector, s.b)
}

func TestOldMasterWakesUpWritable(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	s.heal(connector, s.a)
	s.write(s.a, 2, connector)
	s.check(s.Sync(s.ctx))
	s.watch.Kill()
	s.a.Freeze()
	s.check(s.Promote(s.ctx, s.b))
	s.check(s.PointMaster(s.b))
	s.write(s.b, 5)
	s.a.Thaw()
	stray := slices.Concat(s.write(s.a, 3, connector), s.write(s.a, 3, connector))

	s.restartDaemon()
	s.post("firing", model.SplitBrain, s.Name, s.a.Address())
	s.hasPhantoms(connector, stray)
	s.post("firing", model.PhantomEvents, connector.Name, s.a.ID)
}

// Debezium's keepalive gets through with the lost transactions still in its offset, and only the next start fails.
func TestMySQLReconnectsByItselfAfterTransactionsDied(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.connect(s.a, lab.ConnectorOptions{Config: map[string]string{"connect.keep.alive.interval.ms": "2000"}})
	phantom := s.dieWithMaster(3, connector)
	s.check(s.PointMaster(s.b))
	s.write(s.b, 5, connector)

	s.start(uncached(lab.WatchOptions{Mode: "observe"}))
	s.post("firing", model.FailoverUnsafe, connector.Name, "would not survive a restart", "cdcwatch move")
	s.command(2, "preflight --restart "+s.Name, "refuse plain_restart", "First run: cdcwatch move")
	s.check(s.watch.Stop())

	s.start(uncached(lab.WatchOptions{}))
	s.post("firing", model.PhantomEvents, connector.Name, s.a.ID)
	s.post("event", model.Restarted, connector.Name, "next start would have failed")
	s.check(connector.RestartTask(s.ctx))
	s.hasPhantoms(connector, phantom)
}

func TestSomeoneRestartsItAndRowsAreSkipped(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	s.start(uncached(lab.WatchOptions{Mode: "observe"}))
	s.settled(connector, s.a)
	phantom := s.dieWithMaster(1, connector)
	first := s.write(s.b, 5)
	s.check(s.PointMaster(s.b))
	s.losesSilently(connector, s.b, first[:3])

	s.post("firing", model.UnsafeReconnect, connector.Name, "skips 3 rows", "cdcwatch move")
	s.command(0, "move "+connector.Name, "moved")
	s.post("resolved", model.UnsafeReconnect, connector.Name)
	s.hasPhantoms(connector, phantom)
}

func TestReconnectsByItselfToAHostThatFiltersRows(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Args: map[int][]string{1: {"--replicate-wild-ignore-table=shop.led%"}}})
	connector := s.drained(lab.ConnectorOptions{Config: map[string]string{"connect.keep.alive.interval.ms": "2000", "heartbeat.interval.ms": "200"}})
	s.heal(connector, s.a)
	s.write(s.a, 3, connector)
	s.committed(connector, s.a.ID)
	s.check(s.watch.Stop())

	s.check(s.PointReplica(s.b))
	s.check(s.a.KillDumps(s.ctx, connector.User))
	s.write(s.a, 3)
	s.check(connector.WaitStreaming(s.ctx, s.b))
	s.write(s.a, 3)
	s.restartDaemon()
	s.fenced(connector, model.GateFilters)

	s.check(s.PointReplica(s.a))
	s.healed(connector, s.a)
}

func TestManagedConnector(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	s.start(uncached(lab.WatchOptions{Overrides: []string{"{match: " + connector.Name + ", managed: true}"}}))
	s.settled(connector, s.a)
	s.switchTo(s.b)
	s.post("event", model.Restarted, connector.Name)
	s.healed(connector, s.b)
	restarts := s.writes()
	for _, request := range restarts {
		s.mentions(request.Path, "/tasks/0/restart")
	}

	s.crashTo(s.a)
	s.check(s.PointMaster(s.a))
	s.finding(model.RestartBlocked, connector.Name, "without event and row")
	if writes := s.writes(); len(writes) != len(restarts) {
		t.Errorf("after the crash Connect got %v", writes[len(restarts):])
	}
}

// The offset names its open transaction's origin only by a server id, which is gone with the host.
func TestRiskOutlivesARebuildOfTheOldMaster(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3})
	// An earlier master that is gone too leaves a second unknown origin in the offset.
	s.switchTo(s.c)
	s.write(s.c, 1)
	s.switchTo(s.a)
	s.check(s.Rebuild(s.ctx, s.c))
	s.c.Kill()
	connector := s.onMaster()
	s.start(uncached(lab.WatchOptions{Mode: "observe"}))
	s.settled(connector, s.a)
	phantom := s.dieWithMaster(1, connector)
	s.check(s.PointMaster(s.b))
	s.post("firing", model.RowsAtRisk, connector.Name)

	s.check(s.Rebuild(s.ctx, s.a))
	s.check(s.watch.WaitReport(s.ctx, "the rebuilt host", func(report model.Report) error {
		if hosts := report.Clusters[0].Hosts; !slices.ContainsFunc(hosts, func(h model.HostReport) bool { return string(h.ID) == s.a.ID }) {
			return fmt.Errorf("the hosts are %v", hosts)
		}
		return nil
	}))
	if findings := must(s.watch.Report(s.ctx))(s).Findings; !slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Code == model.RowsAtRisk }) {
		t.Errorf("the findings are now %v", findings)
	}
	s.command(0, "move "+connector.Name, "moved")
	s.hasPhantoms(connector, phantom)
}
