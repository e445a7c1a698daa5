package rules_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// newShapeStorm has a connector on each name, and in every other seed no GTID.
func newShapeStorm(t *testing.T, seed uint64, modes ...model.Mode) storm {
	s := seeded(seed)
	setups := s.some(withNameCache, withFullMetadata, twoTables)
	if seed%2 == 1 {
		setups = slices.Concat(setups, s.some(aligned), []func(*world){gtidOff(1+s.random.IntN(3), 1+s.random.IntN(3), 1+s.random.IntN(3))})
	}
	s.world = newWorld(t, pick(s, modes...), setups...)
	s.catalogDelay = s.delays()
	for i, name := range s.policy.Names() {
		c := s.addConnector(fmt.Sprint("cdc-", i), name, s.beats)
		c.Debezium, c.dropsQueue = model.ParseVersion(pick(s, "2.4", "2.7", "3.7")), s.random.IntN(2)
		s.tell("%s: Debezium %s, heartbeats %t", c.Name, c.Debezium, c.Heartbeats)
	}
	s.begin()
	s.flush()
	return s
}

func (s storm) rotateBinlog() { pick(s, s.master, s.replica()).rotate() }

func (s storm) toggleQuiet() {
	pick(s, quietTables, twoTables)(s.world)
	s.tell("the application writes %v", s.written)
}

// widening is a change that replication survives when the replicas get it first.
func (s storm) widening() model.Column {
	fresh := fmt.Sprint("c", s.now.UnixMilli()%1e6)
	members := append(slices.Clone(s.master.tables[orders()][3].Members), fresh)
	return pick(s, column(fresh, "int"), column(fresh, "int"), column("id", "bigint"), column("state", "enum", members...))
}

func (s storm) alterLogged() {
	shape := s.master.tables[orders()]
	for _, change := range pick(s, onlineChange(s.widening()), []statement{setColumn(orders(), s.widening())}, []statement{reorder(shape[2], shape[1])}) {
		s.master.alter(change.taking(time.Duration(s.random.IntN(8)) * tick))
		s.pause(time.Second)
	}
	s.within(time.Minute, "the replicas have run it", func() bool {
		return !slices.ContainsFunc(s.hosts, func(h *host) bool { return h.state == up && !h.executed.Contains(s.master.executed) })
	})
}

func (s storm) alterInTurn() {
	s.moveReplicaName()
	s.tell("a rolling ALTER")
	s.plannedSwitch(setColumn(orders(), s.widening()).taking(time.Duration(s.random.IntN(8))*tick), func() {
		pick(s, func() {}, func() {}, s.killThread, s.rotateBinlog, s.toggleQuiet, s.toggleWrites, s.rebalance)()
		s.pause(pick(s, 3*time.Second, 20*time.Second))
	})
}

// alterInPlace has no switch: the master is altered last, under its connectors.
func (s storm) alterInPlace() {
	change := setColumn(orders(), s.widening())
	for _, h := range s.hosts {
		if h != s.master {
			h.alterUnlogged(change)
			s.pause(5 * time.Second)
		}
	}
	s.master.alterUnlogged(change)
}

// wantHonestEnd checks that whatever Kafka lacks, or has wrong, an open finding accounts for.
func (s storm) wantHonestEnd(c *connector) {
	says := func(codes ...model.Code) bool {
		return slices.ContainsFunc(codes, func(code model.Code) bool { return s.findingAbout(c.Name, code).Severity.Level() > model.Info.Level() })
	}
	c.wantOwnModes()
	switch lost, wrong := c.audit(); {
	case c.host() == nil && !says(model.LeftStopped, model.TaskFailed), c.host() != nil && c.host() != s.resolve(c.Dials)[0] && !says(model.Drift):
		s.fatalf("%s is out of place, and no finding says so", c.Name)
	case c.host() != nil && lost > 0 && !says(model.UnsafeReconnect):
		s.fatalf("%s has lost %d rows", c.Name, lost)
	case wrong > 0 && !says(model.WrongValues, model.SchemaMismatch):
		s.fatalf("%s has %d rows with wrong values, and no finding says so", c.Name, wrong)
	}
}

func TestRandomAltersAndFaultsLoseNoRowAndHideNoWrongValue(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, seed uint64) {
		s := newShapeStorm(t, seed, model.Repair, model.Repair, model.Heal)
		for range 5 {
			pick(s, s.alterInTurn, s.alterInTurn, s.alterInPlace, s.alterLogged, s.alterLogged, s.restartTask, s.crashMaster, s.switchMaster, s.moveReplicaName, s.lag,
				s.crashReplica, s.killThread, s.toggleQuiet, s.rotateBinlog, s.rebalance, s.hideHost, s.silenceConnect)()
			s.run(tick)
			s.pause(pick(s, 3*time.Second, 30*time.Second))
		}
		s.settle()
		for _, c := range s.connectors {
			s.wantHonestEnd(c)
		}
	})
}

// settle runs until all have been in place for a while, or cdcwatch has had every chance.
func (s storm) settle() {
	const rest = 12 * time.Second
	s.busy, s.afterTick = true, nil
	twoTables(s.world)
	if s.resolve(replicaName)[0].state != up {
		s.moveReplicaName()
	}
	for calm, end := s.now, s.now.Add(4*time.Minute); s.now.Sub(calm) < rest && s.now.Before(end); s.step() {
		if !s.allInPlace() {
			calm = s.now
		}
	}
}

// The DBA takes each step once the connectors are in place, as the findings show.
func TestRandomPlannedSwitchesNeedNoPerson(t *testing.T) {
	eachSeed(t, 6, func(t *testing.T, seed uint64) {
		s := newShapeStorm(t, seed, model.Repair)
		s.plannedSwitch(setColumn(orders(), s.widening()).taking(2*time.Second), func() {
			pick(s, func() {}, s.rotateBinlog, s.toggleQuiet, s.toggleWrites, s.rebalance)()
			s.run(2 * time.Second)
			s.within(3*time.Minute, "all are in place", s.allInPlace)
			s.pause(5 * time.Second)
		})
		s.settle()
		s.awaitAllHealed(0)
		s.wantCalm()
	})
}

func TestRandomLoggedAltersRaiseNoMismatch(t *testing.T) {
	eachSeed(t, 6, func(t *testing.T, seed uint64) {
		s := newShapeStorm(t, seed, model.Repair, model.Heal)
		for range 4 {
			c := pick(s, s.connectors...)
			c.stalled = s.random.IntN(2) == 0
			s.alterLogged()
			s.pause(10 * time.Second)
			c.stalled = false
			pick(s, s.toggleQuiet, s.toggleWrites, s.rotateBinlog, s.lag, s.moveReplicaName, s.switchMaster)()
			s.pause(10 * time.Second)
		}
		s.settle()
		s.wantTold(0, model.SchemaMismatch, model.WrongValues)
		for _, c := range s.connectors {
			s.wantHonestEnd(c)
		}
		// Without GTID a move may need a new history, and no repair gets past a statement that is still unread.
		if !s.positional {
			s.awaitAllHealed(0)
		}
	})
}
