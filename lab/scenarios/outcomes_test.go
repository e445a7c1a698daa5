//go:build lab && full

package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// These are the ways in which a restart onto another host fails or loses rows.

func TestLandingHostLags(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.drained(lab.ConnectorOptions{})
	s.heal(connector, s.a)
	s.check(s.b.Delay(s.ctx, time.Hour))
	s.write(s.a, 3, connector)
	s.write(s.a, 3, connector)
	s.committed(connector, "skipping")
	s.check(s.PointReplica(s.b))
	s.blocked(connector, s.a, model.GateLag)

	s.check(s.b.Delay(s.ctx, 0))
	s.healed(connector, s.b)
}

func TestMySQLErrantTransactionOfTheOldHost(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.onReplica()
	s.heal(connector, s.b)
	s.write(s.b, 1, connector)
	s.write(s.a, 3, connector)
	s.committed(connector, s.b.ID)
	s.check(s.PointReplica(s.a))
	_, cure, _ := strings.Cut(s.blocked(connector, s.b, model.GateErrant).NextStep, "master: ")

	s.check(s.a.Exec(s.ctx, strings.Split(strings.TrimSuffix(cure, ";"), "; ")...))
	s.healed(connector, s.a)
	s.never(model.PhantomEvents)
}

func TestSeveralEmittedTransactionsDie(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector, control := s.onMaster(), s.control(s.a, lab.ConnectorOptions{})
	s.heal(connector, s.a)
	phantom := s.dieWithMaster(3, connector, control)
	first := s.write(s.b, 5)
	s.check(s.PointMaster(s.b))

	if lenient() {
		s.losesSilently(control, s.b, first[:3])
	} else {
		s.fails(control)
	}
	s.hasPhantoms(connector, phantom)
	s.post("firing", model.PhantomEvents, connector.Name, s.a.ID)
}

func TestLandingHostPurgedWhatIsNeeded(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3})
	connector := s.drained(lab.ConnectorOptions{})
	s.heal(connector, s.a)
	s.write(s.a, 3, connector)
	s.committed(connector, "skipping")
	s.check(s.Sync(s.ctx))
	s.check(s.b.PurgeBinlogs(s.ctx))
	s.command(2, "preflight "+s.Name+" --new-master "+s.b.IP, "refuse purged")
	s.command(0, "preflight "+s.Name+" --new-master "+s.c.IP)
	s.finding(model.FailoverUnsafe, connector.Name, "gate purged")
	s.check(s.PointReplica(s.b))
	s.blocked(connector, s.a, model.GatePurged)

	// A name is as unsafe as its worst address.
	s.check(s.PointReplica(s.b, s.c))
	s.check(s.watch.WaitReport(s.ctx, "both addresses", func(report model.Report) error {
		if landing := lab.Find(report, connector).Landing; len(landing) != 2 {
			return fmt.Errorf("it would land on %v", landing)
		}
		return nil
	}))
	s.blocked(connector, s.a, model.GatePurged)

	s.check(s.PointReplica(s.c))
	s.healed(connector, s.c)
}

func TestMySQLNewMasterPurgedItsOwnFirstTransactions(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.write(s.a, 2)
	connector, control := s.onMaster(), s.control(s.a, lab.ConnectorOptions{})
	s.heal(connector, s.a)
	s.committed(connector, s.a.ID)
	s.check(s.Sync(s.ctx))
	s.crashTo(s.b)
	purged := s.write(s.b, 3)
	s.check(s.b.PurgeBinlogs(s.ctx))
	s.check(s.PointMaster(s.b))

	if lenient() {
		s.losesSilently(control, s.b, purged)
		s.fenced(connector, model.GatePurged)
		return
	}
	s.fails(control)
	s.finding(model.RestartBlocked, connector.Name, "purged "+s.b.ID)
	s.untouched()
}

func TestLandingHostDoesNotLogWhatItReplicates(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"offset behind", "offset level"} {
		t.Run(name, func(t *testing.T) {
			s := briskStage(t, lab.ClusterOptions{Args: map[int][]string{1: {"--log-slave-updates=OFF"}}})
			s.write(s.a, 2)
			connector := s.drained(lab.ConnectorOptions{})
			control := s.control(s.a, lab.ConnectorOptions{Dial: s.ReplicaName})
			s.heal(connector, s.a)
			if name == "offset behind" {
				s.write(s.a, 3, connector)
			}
			s.check(s.Sync(s.ctx))
			s.check(s.PointReplica(s.b))
			s.command(1, "move "+connector.Name, "gate logs_replicated")
			s.untouched()
			// On MariaDB, Debezium compares its offset with what the host has logged, and so notices.
			silent := name == "offset level" && shared.Versions.MySQL != "mariadb"
			if silent {
				s.check(control.RestartTask(s.ctx))
				s.check(control.WaitStreaming(s.ctx, s.b))
			}

			s.check(s.a.KillDumps(s.ctx, connector.User))
			s.fenced(connector, model.GateLogsReplicated)
			missed := s.write(s.a, 3)
			s.check(s.PointReplica(s.a))
			s.healed(connector, s.a)

			if silent {
				// A row of the replica's own shows that the control has read all that it will get.
				s.check(s.Sync(s.ctx))
				s.write(s.b, 1, control)
				if audit := must(control.Audit(s.ctx))(s); !slices.Contains(audit.Lost, missed[0]) {
					t.Errorf("the plain restart lost %v, want %v among them", audit.Lost, missed)
				}
			}
		})
	}
}

func TestMySQLSourceFilterLeavesOutTheNewMaster(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	options := lab.ConnectorOptions{Config: map[string]string{"gtid.source.includes": s.a.ID, "heartbeat.interval.ms": "200"}}
	connector, control := s.connect(s.a, options), s.control(s.a, options)
	s.heal(connector, s.a)
	s.write(s.a, 3, connector, control)
	s.committed(connector, s.a.ID)
	s.command(2, "preflight "+s.Name, "refuse source_filter")
	s.switchTo(s.b)
	dropped := s.write(s.b, 3)
	s.fenced(connector, model.GateSourceFilter)

	s.check(control.RestartTask(s.ctx))
	s.check(control.WaitStreaming(s.ctx, s.b))
	s.write(s.b, 1)
	s.until("the control to pass the new master's rows", func() (bool, error) {
		offset, err := control.Offset(s.ctx)
		return strings.Contains(fmt.Sprint(offset["gtids"]), s.b.ID), err
	})
	if audit := must(control.Audit(s.ctx))(s); !slices.Contains(audit.Lost, dropped[0]) {
		t.Errorf("the plain restart lost %v, want %v among them", audit.Lost, dropped)
	}

	s.check(connector.SetConfig(s.ctx, map[string]string{"gtid.source.includes": ""}))
	s.finding(model.LeftStopped, connector.Name, "edited its config")
	s.command(0, "move "+connector.Name, "moved")
	s.healed(connector, s.b)
}

func TestMySQLLandingHostSendsAnotherTransactionFirst(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector, control := s.onMaster(), s.control(s.a, lab.ConnectorOptions{})
	s.heal(connector, s.a)
	errant := s.write(s.b, 5)
	s.write(s.a, 3, connector, control)
	s.check(s.Sync(s.ctx))
	s.crashTo(s.b)
	s.check(s.PointMaster(s.b))

	s.losesSilently(control, s.b, errant[:3])
	s.healed(connector, s.b)
}

func TestMySQLOldHostLoggedQueryText(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Args: map[int][]string{0: {"--binlog-rows-query-log-events=ON"}}})
	connector, control := s.onMaster(), s.control(s.a, lab.ConnectorOptions{})
	s.heal(connector, s.a)
	// The lab's transactions end with a journal row, which would use up the count of rows to skip.
	s.check(s.a.Exec(s.ctx, "CREATE TABLE shop.plain (id INT PRIMARY KEY)", "INSERT INTO shop.plain VALUES (1), (2), (3)"))
	s.check(control.WaitRecords(s.ctx, "plain", 3))
	s.check(connector.WaitRecords(s.ctx, "plain", 3))
	s.check(s.Sync(s.ctx))
	s.crashTo(s.b)
	next := s.write(s.b, 5)
	s.check(s.PointMaster(s.b))

	s.losesSilently(control, s.b, next[:3])
	s.healed(connector, s.b)
}

func TestLandingHostLogsDifferently(t *testing.T) {
	t.Parallel()
	for option, gate := range map[string]model.Gate{
		"--replicate-wild-ignore-table=shop.led%": model.GateFilters,
		"--binlog-ignore-db=shop":                 model.GateFilters,
		"--binlog-row-image=MINIMAL":              model.GateBinlogFormat,
		"--binlog-format=MIXED":                   model.GateBinlogFormat,
	} {
		t.Run(option, func(t *testing.T) {
			s := briskStage(t, lab.ClusterOptions{Hosts: 3, Args: map[int][]string{1: {option}, 2: {"--replicate-ignore-db=other"}}})
			connector := s.drained(lab.ConnectorOptions{})
			s.heal(connector, s.a)
			s.write(s.a, 3, connector)
			s.check(s.PointReplica(s.b))
			s.blocked(connector, s.a, gate)

			s.check(s.PointReplica(s.c)) // its filter spares the captured database
			s.healed(connector, s.c)
		})
	}
}

func TestSnapshotModeBlocksUntilWaived(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.connect(s.a, lab.ConnectorOptions{Config: map[string]string{"snapshot.mode": "when_needed"}})
	s.heal(connector, s.a)
	s.write(s.a, 3, connector)
	s.switchTo(s.b)
	if audit := s.healed(connector, s.b); audit.Repeats > 3 {
		t.Errorf("when_needed took a snapshot: %s", audit)
	}
	if model.ParseVersion(shared.Versions.Debezium).Before(2, 6) {
		return // the mode always came with 2.6
	}
	always := s.connect(s.b, lab.ConnectorOptions{Config: map[string]string{"snapshot.mode": "always"}})
	s.settled(always, s.b)
	s.switchTo(s.a)
	s.finding(model.RestartBlocked, always.Name, "gate snapshot_mode")
	s.command(1, "move "+always.Name, "snapshot.mode=always")
	s.command(0, "move --waive snapshot_mode "+always.Name, "moved")
	s.healed(always, s.a)
}
