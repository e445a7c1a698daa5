//go:build lab && full

package scenarios

import (
	"errors"
	"fmt"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// These are the states in which a connector looks wrong, and must be left alone.

func TestWhatAPersonDidStaysSo(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	paused, stopped, restarted := s.onMaster(), s.onMaster(), s.onMaster()
	s.heal(restarted, s.a)
	s.write(s.a, 2, paused, stopped, restarted)
	s.check(paused.Pause(s.ctx))
	s.check(stopped.Stop(s.ctx))
	s.check(restarted.RestartTask(s.ctx))
	s.write(s.a, 2, restarted)
	s.check(s.watch.WaitReport(s.ctx, "the pause and the stop to show", func(report model.Report) error {
		if a, b := lab.Find(report, paused).State, lab.Find(report, stopped).State; a != model.Paused || b != model.Stopped {
			return fmt.Errorf("they are %s and %s", a, b)
		}
		return nil
	}))
	s.switchTo(s.b)
	// The old master is idle, so a ghost of the moved connector stays there.
	s.post("event", model.Restarted, restarted.Name)
	s.settled(restarted, s.b)
	for _, post := range s.watch.Webhook.Posts() {
		if post.Subject == paused.Name || post.Subject == stopped.Name || post.Code == string(model.Detached) {
			t.Errorf("false alarm: %s", post.Raw)
		}
	}
	for _, request := range s.writes() {
		s.mentions(request.Path, "/"+restarted.Name+"/")
	}
}

func TestSnapshotInProgress(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.write(s.a, 3)
	s.start(uncached(lab.WatchOptions{}))
	connector := must(s.worker.NewConnector(s.ctx, s.Cluster, lab.ConnectorOptions{Config: map[string]string{
		"snapshot.select.statement.overrides":             "shop.ledger",
		"snapshot.select.statement.overrides.shop.ledger": "SELECT * FROM shop.ledger WHERE SLEEP(5) = 0",
	}}))(s)
	s.until("the snapshot to read rows", func() (bool, error) {
		reading, err := s.a.Value(s.ctx, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE = 'User sleep'")
		return reading == "1", err
	})
	s.until("cdcwatch to list the new connector", func() (bool, error) {
		report, err := s.watch.Report(s.ctx)
		return lab.Find(report, connector).Cluster != "", err
	})
	s.switchTo(s.b)
	s.command(1, "move --dry-run "+connector.Name, "wait snapshot")
	s.untouched()
	s.healed(connector, s.b)
	s.never(model.Detached)
}

const snapshotRows = 1500

// incremental starts a connector, and a slow incremental snapshot that its committed offset shows.
func (s *stage) incremental() *lab.Connector {
	s.Helper()
	s.check(s.a.Exec(s.ctx, "CREATE TABLE shop.signals (id VARCHAR(64) PRIMARY KEY, type VARCHAR(32), data VARCHAR(2048))"))
	s.write(s.a, snapshotRows)
	connector := s.connect(s.a, lab.ConnectorOptions{Config: map[string]string{"signal.data.collection": "shop.signals", "incremental.snapshot.chunk.size": "1"}})
	// The snapshot writes to the signal table around each chunk, and only a new session has the grant.
	s.check(s.a.Exec(s.ctx, "GRANT INSERT ON shop.* TO "+connector.User))
	s.check(connector.RestartTask(s.ctx))
	s.write(s.a, 1, connector)
	s.check(s.a.Exec(s.ctx, `INSERT INTO shop.signals VALUES ('1', 'execute-snapshot', '{"data-collections": ["shop.ledger"]}')`))
	s.until("the offset to show the snapshot", func() (bool, error) {
		offset, err := connector.Offset(s.ctx)
		return offset["incremental_snapshot_collections"] != nil, err
	})
	s.heal(connector, s.a)
	return connector
}

func TestIncrementalSnapshotHoldsASoundStreamAndSurvivesAMove(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.incremental()
	s.command(1, "move --dry-run "+connector.Name, "incremental snapshot is in progress")

	s.check(s.a.KillDumps(s.ctx, connector.User))
	s.post("event", model.Restarted, connector.Name)
	s.until("every row to be sent again", func() (bool, error) {
		audit, err := connector.Audit(s.ctx)
		if err == nil && audit.Repeats < snapshotRows {
			err = errors.New(audit.String())
		}
		return err == nil, err
	})
}

func TestIncrementalSnapshotInterruptedByACrash(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.incremental()
	s.committed(connector, s.a.ID)
	s.crashTo(s.b)
	s.check(s.PointMaster(s.b))
	s.post("event", model.SnapshotInterrupted, connector.Name)
	s.healed(connector, s.b)
}
