//go:build lab && full

package scenarios

import (
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

func TestMHAFailoverAndSwitch(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 3})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	s.check(s.PointReplica(s.c))
	onMaster, onReplica := s.onMaster(), s.connect(s.c, lab.ConnectorOptions{Dial: s.ReplicaName})
	s.start(lab.WatchOptions{})
	s.settled(onMaster, s.a)

	// The hook cuts the dump thread before the name moves.
	s.check(s.MHASwitch(s.ctx, s.b))
	s.post("event", model.Switchover, s.Name)
	s.healed(onMaster, s.b)
	s.healed(onReplica, s.c)
	s.never(model.MasterDown, model.Failover, model.MHANotWatching)

	manager := must(s.StartMHA(s.ctx))(s)
	s.write(s.b, 2, onMaster, onReplica)
	s.b.Kill()
	s.check(manager.WaitFailover(s.ctx))
	s.post("event", model.Failover, s.Name, s.Master().Address())
	s.healed(onMaster, s.Master())
	s.healed(onReplica, s.c)
	s.post("firing", model.MHANotWatching, s.Name)
	s.never(model.SplitBrain, model.SourceStale, model.RestartFailed, model.LeftStopped)
	if switches, failovers := len(s.posts(model.Switchover)), len(s.posts(model.Failover)); switches != 1 || failovers != 1 {
		t.Errorf("%d switches and %d failovers were reported, want one of each", switches, failovers)
	}
	for _, request := range s.writes() {
		s.mentions(request.Path, "/"+onMaster.Name+"/")
	}
}
