//go:build lab && full && mariadb

package scenarios

import (
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// A replica made from a backup has a position but no binlog up to it, and no record that anything is missing.
func TestMariaDBReplicaWhoseBinlogBeginsLate(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.drained(lab.ConnectorOptions{})
	control := s.control(s.a, lab.ConnectorOptions{Dial: s.ReplicaName})
	s.write(s.a, 2, connector, control)
	s.check(connector.Stop(s.ctx))
	s.check(control.Stop(s.ctx))
	offset := must(control.Offset(s.ctx))(s)
	delete(offset, "event")
	delete(offset, "row")
	s.check(control.SetOffset(s.ctx, offset))

	unlogged := s.write(s.a, 3)
	s.check(s.Sync(s.ctx))
	s.check(s.b.Exec(s.ctx, "RESET MASTER"))
	s.write(s.a, 3)
	s.check(s.Sync(s.ctx))
	s.check(s.PointReplica(s.b))

	s.check(control.Resume(s.ctx))
	s.losesSilently(control, s.b, unlogged)
	s.configure(uncached(lab.WatchOptions{}))
	s.command(1, "move "+connector.Name, "gate "+string(model.GatePurged))
	s.untouched()
}
