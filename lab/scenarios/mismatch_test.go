//go:build lab && full

package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

const itemsTable = "CREATE TABLE shop.items (id INT PRIMARY KEY, a INT, b INT, state ENUM('new','paid'), label VARCHAR(10))"

// lastItem waits until the last record of an item has that value in a column.
func (s *stage) lastItem(connector *lab.Connector, id int, column string, want any) {
	s.Helper()
	s.until(fmt.Sprintf("item %d to have %s = %v", id, column, want), func() (bool, error) {
		records, err := connector.Records(s.ctx, "items")
		var got any = "no record"
		for _, record := range records {
			if record["id"] == float64(id) {
				got = record[column]
			}
		}
		if err == nil && got != want {
			err = fmt.Errorf("it has %v", got)
		}
		return err == nil, err
	})
}

// shapesChecked waits until cdcwatch has checked the connector's tables against its history.
// It waits for an offset too: a task that fails before its first commit is never moved.
func (s *stage) shapesChecked(connector *lab.Connector) {
	s.Helper()
	s.until("a committed offset", func() (bool, error) { return s.offsetOf(connector).Exists(), nil })
	s.check(s.watch.WaitReport(s.ctx, "a move to be safe", func(report model.Report) error {
		gates := lab.Find(report, connector).Gates
		if blocker, blocked := gates.Blocker(); blocked || len(gates) == 0 {
			return fmt.Errorf("the gates say %s", blocker)
		}
		return nil
	}))
}

// The ledger is written all the time, and the altered table never.
func TestEachUnloggedAlterIsNoticed(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 1})
	s.check(s.a.Exec(s.ctx, itemsTable))
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	s.start(uncached(lab.WatchOptions{Mode: "observe"}))
	s.shapesChecked(connector)

	const wrong = "no row has come out wrong yet"
	added := "its task fails"
	if model.ParseVersion(shared.Versions.Debezium).Before(2, 5) {
		added = wrong
	}
	for _, tc := range []struct{ alter, undo, difference, effect string }{
		{"ADD note INT", "DROP note", "has the column note, which the schema history lacks", added},
		{"ADD note INT AFTER a", "DROP note", "has the column note, which the schema history lacks", added},
		{"MODIFY a INT AFTER b", "MODIFY b INT AFTER a", "has the column b where the schema history has a", wrong},
		{"MODIFY a BIGINT", "MODIFY a INT", "has the column a as bigint, and the schema history as int", wrong},
		{"MODIFY a INT UNSIGNED", "MODIFY a INT", "has the column a as int unsigned, and", wrong},
		{"MODIFY state ENUM('new','paid','void')", "MODIFY state ENUM('new','paid')", `has the column state as enum of "new,paid,void"`, wrong},
	} {
		s.check(s.a.Unlogged(s.ctx, "ALTER TABLE shop.items "+tc.alter))
		s.mentions(s.mismatch(connector, model.Critical, tc.effect).Summary, "shop.items on "+s.a.Address()+" "+tc.difference)
		s.command(2, "check", "schema_mismatch "+connector.Name, tc.difference)
		s.check(s.a.Unlogged(s.ctx, "ALTER TABLE shop.items "+tc.undo))
		s.check(s.watch.WaitReport(s.ctx, "the mismatch to end", func(report model.Report) error {
			if report.Level() > 0 {
				return fmt.Errorf("the findings are %v", report.Findings)
			}
			return nil
		}))
	}

	s.check(s.a.Unlogged(s.ctx, "ALTER TABLE shop.items MODIFY a BIGINT"))
	s.check(s.a.Exec(s.ctx, "INSERT INTO shop.items (id, a) VALUES (1, 5000000415)"))
	s.lastItem(connector, 1, "a", float64(705033119))
	s.mismatch(connector, model.Critical, "rows have come out wrong since")
	s.untouched()

	s.command(2, "move --dry-run "+connector.Name, "refuse shape", "--repair")
	s.command(0, "move --repair "+connector.Name, "kafka.topic is now", "moved")
	s.lastItem(connector, 1, "a", float64(5000000415))
	s.healed(connector, s.a)
	s.never(model.WrongValues)
}

func TestLoggedAndHarmlessChangesRaiseNothing(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3})
	s.check(s.a.Exec(s.ctx, itemsTable))
	s.StartWriter(lab.WriterOptions{Mixed: true})
	onMaster, behind := s.onMaster(), s.onReplica()
	s.start(uncached(lab.WatchOptions{Mode: "repair"}))
	s.shapesChecked(onMaster)
	s.shapesChecked(behind)

	// One connector has yet to reach the statements, and one host has yet to run what the other connector has read.
	s.check(s.b.Delay(s.ctx, 8*time.Second))
	for _, host := range s.Hosts {
		s.check(host.Unlogged(s.ctx, "ALTER TABLE shop.items MODIFY label VARCHAR(40)"))
	}
	s.check(s.a.Exec(s.ctx, "ALTER TABLE shop.items ADD note INT AFTER id, MODIFY a BIGINT", "INSERT INTO shop.items (id, note) VALUES (1, 7)"))
	s.lastItem(onMaster, 1, "note", float64(7))
	for i, swap := range [][]string{
		{"_items_gho", "RENAME /* gh-ost */ TABLE `shop`.`items` TO `shop`.`_items_del`, `shop`.`_items_gho` TO `shop`.`items`", "_items_del"},
		{"_items_new", "RENAME TABLE `shop`.`items` TO `shop`.`_items_old`, `shop`.`_items_new` TO `shop`.`items`", "_items_old"},
	} {
		column := fmt.Sprintf("c%d", i)
		s.check(s.a.Exec(s.ctx, "CREATE TABLE shop."+swap[0]+" LIKE shop.items", "ALTER TABLE shop."+swap[0]+" ADD "+column+" INT FIRST"))
		s.command(0, "check")
		s.check(s.a.Exec(s.ctx, swap[1], "DROP TABLE shop."+swap[2], fmt.Sprintf("INSERT INTO shop.items (id, %s) VALUES (%d, 9)", column, 2+i)))
		s.lastItem(onMaster, 2+i, column, float64(9))
		s.command(0, "check")
	}
	s.lastItem(behind, 3, "c1", float64(9))
	s.shapesChecked(behind)
	s.untouched()

	s.check(s.b.Delay(s.ctx, 0))
	s.check(s.a.Exec(s.ctx, "ALTER TABLE shop.items DROP c0"))
	s.switchTo(s.c)
	s.healed(onMaster, s.c)
	s.never(model.SchemaMismatch, model.Fenced, model.HistoryRebuilt, model.RestartFailed)
}

func TestHealModeLeavesAnAlteredReplica(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.check(s.a.Exec(s.ctx, itemsTable))
	s.check(s.Sync(s.ctx))
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onReplica()
	config := must(connector.Config(s.ctx))(s)
	s.heal(connector, s.b)
	s.shapesChecked(connector)

	s.check(s.b.Unlogged(s.ctx, "ALTER TABLE shop.items MODIFY state ENUM('new','paid','void')"))
	s.fenced(connector, model.GateShape)
	s.check(s.PointReplica(s.a))
	s.healed(connector, s.a)
	s.mismatch(connector, model.Info, s.b.Address())

	// Once the master has the new shape, the old master will not do, and heal mode edits no config.
	s.check(s.Switch(s.ctx, s.b))
	s.check(s.b.Exec(s.ctx, "INSERT INTO shop.items (id, state) VALUES (1, 'paid')"))
	s.finding(model.LeftStopped, connector.Name, "so its rows lack values")
	s.check(s.PointMaster(s.b))
	s.check(s.PointReplica(s.b))
	s.finding(model.LeftStopped, connector.Name, "cdcwatch move --repair "+connector.Name)
	s.check(s.b.Exec(s.ctx, "INSERT INTO shop.items (id, state) VALUES (2, 'void')"))
	for _, request := range s.writes() {
		if strings.HasSuffix(request.Path, "/config") {
			s.Fatal("heal mode edited the config")
		}
	}

	s.command(0, "move --repair "+connector.Name, "kafka.topic is now")
	s.lastItem(connector, 2, "state", "void")
	s.healed(connector, s.b)
	s.repaired(connector, config)
}

func TestShapesNeedGrants(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{MonitorGrants: lab.NoGrants})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	s.heal(connector, s.a)
	_, grant, _ := strings.Cut(s.finding(model.HealUnavailable, s.Name, "columns of shop.ledger").NextStep, "master: ")
	s.switchTo(s.b)
	s.blocked(connector, s.a, model.GateShape)

	s.check(s.b.Exec(s.ctx, grant))
	s.healed(connector, s.b)
	s.post("resolved", model.HealUnavailable, s.Name)
}
