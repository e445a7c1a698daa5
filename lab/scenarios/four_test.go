//go:build lab

package scenarios

import (
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// scenario is one of the four that cdcwatch exists for. Each starts with a as master and b as replica,
// under writes, with the default settings of Debezium, Connect and cdcwatch.
type scenario struct {
	name    string
	connect func(*stage) *lab.Connector
	// play returns the host that the connector belongs on afterwards.
	play  func(s *stage, connector *lab.Connector) *lab.Host
	event model.Code
	alert model.Code
}

func fourScenarios() []scenario {
	return []scenario{
		{"master name, crash", (*stage).onMaster, func(s *stage, _ *lab.Connector) *lab.Host {
			s.a.Kill()
			s.post("firing", model.MasterDown, s.Name, s.a.Address())
			s.check(s.Promote(s.ctx, s.b))
			s.check(s.PointMaster(s.b))
			s.post("resolved", model.MasterDown, s.Name)
			return s.b
		}, model.Failover, model.Detached},

		{"replica name, crash", (*stage).onReplica, func(s *stage, connector *lab.Connector) *lab.Host {
			s.crashTo(s.b)
			s.check(s.PointMaster(s.b))
			s.post("event", model.Failover, s.Name)
			s.check(s.Rebuild(s.ctx, s.a))
			s.check(s.Sync(s.ctx))
			s.staysOnTheMaster(connector)
			s.check(s.PointReplica(s.a))
			return s.a
		}, model.Failover, model.Drift},

		{"master name, switch", (*stage).onMaster, func(s *stage, _ *lab.Connector) *lab.Host {
			s.switchTo(s.b)
			return s.b
		}, model.Switchover, model.Drift},

		{"replica name, switch", (*stage).onReplica, func(s *stage, connector *lab.Connector) *lab.Host {
			s.switchTo(s.b)
			s.staysOnTheMaster(connector)
			s.check(s.PointReplica(s.a))
			return s.a
		}, model.Switchover, model.Drift},
	}
}

// staysOnTheMaster checks that there is no drift while the replica name leads to the master.
func (s *stage) staysOnTheMaster(connector *lab.Connector) {
	s.Helper()
	s.post("firing", model.ReplicaNameOnMaster, s.Name)
	s.settled(connector, s.b)
	s.never(model.Drift, model.Detached, model.SourceStale)
	s.untouched()
}

func (sc scenario) run(s *stage, options lab.WatchOptions) (*lab.Connector, *lab.Host) {
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := sc.connect(s)
	s.start(options)
	s.settled(connector, must(connector.Hosts(s.ctx))(s)[0])
	s.write(s.a, 3, connector)

	host := sc.play(s, connector)
	s.post("event", sc.event, s.Name, s.a.Address(), s.b.Address())
	return connector, host
}

func TestFourScenariosHeal(t *testing.T) {
	t.Parallel()
	for _, sc := range fourScenarios() {
		t.Run(sc.name, func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{})
			connector, host := sc.run(s, lab.WatchOptions{ListHosts: true})
			s.post("firing", sc.alert, connector.Name)
			s.post("event", model.Restarted, connector.Name, host.Address())
			s.post("event", model.ConnectorMoved, connector.Name, host.Address())
			s.post("resolved", sc.alert, connector.Name)
			s.healed(connector, host)
			if changes, moves := len(s.posts(model.Failover))+len(s.posts(model.Switchover)), len(s.posts(model.Restarted)); changes != 1 || moves != 1 {
				t.Errorf("%d changes of master and %d moves were reported, want one of each", changes, moves)
			}
			s.never(model.RestartFailed, model.LeftStopped, model.SplitBrain, model.TaskFailed, model.HealUnavailable, model.UnsafeReconnect)
		})
	}
}

func TestFourScenariosObserve(t *testing.T) {
	t.Parallel()
	for _, sc := range fourScenarios() {
		t.Run(sc.name, func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{})
			connector, _ := sc.run(s, lab.WatchOptions{Mode: "observe", ListHosts: true})
			s.post("firing", sc.alert, connector.Name)
			s.logged("would move the connector")
			s.untouched()
		})
	}
}

func (s *stage) logged(text string) {
	s.Helper()
	s.until("the log to say "+text, func() (bool, error) { return strings.Contains(s.watch.Log(), text), nil })
}

// The connector's start fills the worker's name cache, so the first move lands on the old master.
func TestDefaultNameCache(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.worker = must(shared.StartWorker(s.ctx, lab.WorkerOptions{NameCache: true}))(s)
	defer s.worker.Kill()
	s.StartWriter(lab.WriterOptions{Mixed: true})
	// A new JVM's first connector can take most of the cache's 30 s to start, so one on the other name goes first.
	s.check(s.onReplica().Delete(s.ctx))
	s.start(lab.WatchOptions{ExtraYAML: "moves: {budget: 1}"})
	connector := s.onMaster()
	s.settled(connector, s.a)

	s.switchTo(s.b)
	s.logged("name cache")
	s.post("event", model.Restarted, connector.Name, s.b.Address())
	s.healed(connector, s.b)
	s.never(model.RestartFailed, model.RestartBlocked, model.Detached)
}
