//go:build lab && full

package scenarios

import (
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// These run with gtid_mode=OFF, which MariaDB does not have.

// The host that is ahead has the higher file numbers. A move away from it needs a new history.
func TestMySQLFourScenariosWithoutGTID(t *testing.T) {
	t.Parallel()
	for _, sc := range fourScenarios() {
		for ahead, name := range []string{"a ahead", "b ahead"} {
			t.Run(sc.name+", "+name, func(t *testing.T) {
				s := briskStage(t, lab.ClusterOptions{NoGTID: true})
				s.check(s.Hosts[ahead].Rotate(s.ctx, 5))
				connector, host := sc.run(s, uncached(lab.WatchOptions{Mode: "repair"}))
				s.post("event", model.Restarted, connector.Name, host.Address(), "again")
				t.Log(s.healed(connector, host))
				s.never(model.RestartFailed, model.TaskFailed, model.HealUnavailable, model.UnsafeReconnect)
			})
		}
	}
}

func TestMySQLRollingAlterWithoutGTID(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{NoGTID: true})
	s.check(s.a.Rotate(s.ctx, 3))
	s.StartWriter(lab.WriterOptions{Mixed: true})
	s.plannedSwitch(s.lateNames)
}

// cdcwatch starts after the last write, so no checkpoint is as old as the offset.
func TestMySQLBetweenReplicasWithoutGTID(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3, NoGTID: true})
	s.check(s.c.Rotate(s.ctx, 2))
	connector := s.onReplica()
	s.write(s.a, 2, connector)
	s.check(s.a.Exec(s.ctx, "CREATE TABLE shop.items (id INT PRIMARY KEY)"))
	s.write(s.a, 3, connector)
	s.heal(connector, s.b)

	s.check(s.PointReplica(s.c))
	s.post("event", model.Restarted, connector.Name, s.c.Address(), "at most that one again")
	if audit := s.healed(connector, s.c); audit.Repeats != 3 {
		t.Errorf("%s, want the 3 repeats of one transaction", audit)
	}

	// Now the old host is dead, and only checkpoints are left.
	s.StartWriter(lab.WriterOptions{Mixed: true})
	s.check(s.b.Rotate(s.ctx, 4))
	s.write(s.a, 2, connector)
	s.c.Kill()
	s.post("event", model.Fenced, connector.Name)
	s.check(s.PointReplica(s.b))
	s.healed(connector, s.b)
	s.never(model.HistoryRebuilt, model.RestartFailed, model.UnsafeReconnect, model.PhantomEvents)
}

func TestMySQLHealModeLeavesStreamingWhatNeedsARepair(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{NoGTID: true})
	s.check(s.a.Rotate(s.ctx, 5))
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	config := must(connector.Config(s.ctx))(s)
	s.heal(connector, s.a)
	s.finding(model.FailoverUnsafe, connector.Name, "FLUSH LOCAL BINARY LOGS on "+s.b.Address())

	s.switchTo(s.b)
	s.finding(model.RestartBlocked, connector.Name, "cdcwatch move --repair "+connector.Name)
	s.write(s.b, 2, connector)
	s.command(2, "move --dry-run "+connector.Name, "refuse position")
	s.command(0, "move --dry-run --repair "+connector.Name, "would get a new history topic")
	s.untouched()
	s.command(0, "move --repair "+connector.Name)
	s.healed(connector, s.b)
	s.repaired(connector, config)
}

// The offset lies in the first transaction of a file. The new master gets a file of that name only after more rows.
func TestMySQLOldPositionStartsAnEventOnTheNewHost(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{NoGTID: true})
	connector, control := s.onMaster(), s.control(s.a, lab.ConnectorOptions{})
	unfenced := s.connect(s.a, lab.ConnectorOptions{Name: s.Name + "-observed"})
	s.start(uncached(lab.WatchOptions{Overrides: []string{"{match: " + unfenced.Name + ", mode: observe}"}}))
	s.settled(connector, s.a)
	s.check(s.a.Rotate(s.ctx, 1))
	s.write(s.a, 3, connector, control, unfenced)
	s.committed(unfenced, "skipping")

	s.check(s.Sync(s.ctx))
	s.crashTo(s.b)
	s.post("event", model.Fenced, connector.Name)
	s.post("firing", model.RowsAtRisk, unfenced.Name)
	skipped := s.write(s.b, 4)
	s.check(s.b.Rotate(s.ctx, 1))
	skipped = append(skipped, s.write(s.b, 3)...)
	s.check(s.PointMaster(s.b))
	s.losesSilently(control, s.b, skipped)
	s.healed(connector, s.b)

	s.check(unfenced.RestartTask(s.ctx))
	if post := s.post("firing", model.UnsafeReconnect, unfenced.Name, "may have skipped any rows between"); post.Severity != "critical" {
		t.Errorf("it is %s, want critical", post.Severity)
	}
	s.command(0, "move "+unfenced.Name)
	s.healed(unfenced, s.b)
}

func TestMySQLNoProofWithoutGTID(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{NoGTID: true})
	connector := s.onMaster()
	s.write(s.a, 3, connector)
	s.check(s.a.Exec(s.ctx, "INSERT INTO lab.journal VALUES (-1)"))
	s.heal(connector, s.a)
	s.committed(connector, "skipping")
	s.crashTo(s.b)
	s.check(s.PointMaster(s.b))
	s.fenced(connector, model.GatePosition)
	s.finding(model.LeftStopped, connector.Name, "no checkpoint ties the offset")
}

func TestMySQLPhantomsAndACutStreamWithoutGTID(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{NoGTID: true})
	s.check(s.b.Rotate(s.ctx, 1))
	connector := s.onMaster()
	s.heal(connector, s.a)
	s.write(s.a, 3, connector)
	s.check(s.a.KillDumps(s.ctx, connector.User))
	s.post("event", model.Fenced, connector.Name, "its stream is lost")
	s.healed(connector, s.a)

	phantom := s.dieWithMaster(2, connector)
	s.check(s.PointMaster(s.b))
	s.hasPhantoms(connector, phantom)
	s.post("firing", model.PhantomEvents, connector.Name, s.a.Address())
}

func TestMHAWithoutGTID(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3, NoGTID: true})
	s.check(s.a.Rotate(s.ctx, 2))
	s.check(s.c.Rotate(s.ctx, 4))
	s.StartWriter(lab.WriterOptions{Mixed: true})
	onMaster, onReplica := s.onMaster(), s.onReplica()
	s.start(uncached(lab.WatchOptions{Mode: "repair"}))
	s.settled(onMaster, s.a)
	s.settled(onReplica, s.b)

	s.check(s.MHASwitch(s.ctx, s.b))
	s.check(s.PointReplica(s.a))
	s.healed(onMaster, s.b)
	s.healed(onReplica, s.a)

	manager := must(s.StartMHA(s.ctx))(s)
	s.write(s.b, 2, onMaster, onReplica)
	s.b.Kill()
	s.check(manager.WaitFailover(s.ctx))
	replica := map[*lab.Host]*lab.Host{s.a: s.c, s.c: s.a}[s.Master()]
	s.check(s.PointReplica(replica))
	s.healed(onMaster, s.Master())
	s.healed(onReplica, replica)
	s.never(model.RestartFailed, model.UnsafeReconnect, model.TaskFailed)
}
