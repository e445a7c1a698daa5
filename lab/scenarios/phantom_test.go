//go:build lab

package scenarios

import (
	"slices"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// control starts a connector that cdcwatch ignores, to show what a plain task restart does.
func (s *stage) control(host *lab.Host, options lab.ConnectorOptions) *lab.Connector {
	s.Helper()
	options.Name = "control-" + s.Name
	return s.connect(host, options)
}

// losesSilently restarts the control's task as the usual restarters do, and checks that it then
// streams from host, says RUNNING, and has skipped the given rows.
func (s *stage) losesSilently(control *lab.Connector, host *lab.Host, skipped []int64) {
	s.Helper()
	s.check(control.RestartTask(s.ctx))
	s.check(control.WaitStreaming(s.ctx, host))
	s.write(s.Master(), 1, control)
	audit, status := must(control.Audit(s.ctx))(s), must(control.Status(s.ctx))(s)
	if !slices.Equal(audit.Lost, skipped) || status.Task != model.Running {
		s.Fatalf("after a plain restart the task is %s and lost %v, want RUNNING and %v lost", status.Task, audit.Lost, skipped)
	}
}

// dieWithMaster has the connectors emit transactions of three rows that b never gets, and then promotes b.
func (s *stage) dieWithMaster(transactions int, connectors ...*lab.Connector) (phantom []int64) {
	s.Helper()
	s.write(s.a, 2, connectors...)
	s.check(s.Sync(s.ctx))
	s.check(s.b.StopReceiving(s.ctx))
	for range transactions {
		phantom = append(phantom, s.write(s.a, 3, connectors...)...)
	}
	s.crashTo(s.b)
	return phantom
}

func (s *stage) hasPhantoms(connector *lab.Connector, want []int64) {
	s.Helper()
	if audit := s.healed(connector, s.b); !slices.Equal(audit.Phantom, want) {
		s.Errorf("Kafka's phantom rows are %v, want %v", audit.Phantom, want)
	}
}

func TestLastEmittedTransactionDies(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector, control := s.onMaster(), s.control(s.a, lab.ConnectorOptions{})
	s.heal(connector, s.a)
	phantom := s.dieWithMaster(1, connector, control)
	first := s.write(s.b, 5)
	s.check(s.PointMaster(s.b))

	s.losesSilently(control, s.b, first[:3])
	s.hasPhantoms(connector, phantom)
	s.post("firing", model.PhantomEvents, connector.Name, s.a.ID, "cdcwatch ack")

	s.restartDaemon()
	s.finding(model.PhantomEvents, connector.Name, s.a.ID)
	s.command(0, "ack "+connector.Name, "acknowledged")
	s.post("resolved", model.PhantomEvents, connector.Name)
	if fired := len(s.posts(model.PhantomEvents)); fired != 1 {
		t.Errorf("phantom_events fired %d times, want once", fired)
	}
}
