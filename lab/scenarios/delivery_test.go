//go:build lab && full

package scenarios

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// Connect says RUNNING for each of these, and the master is written all the time.
func TestQuietStuckAndStaleAreToldApart(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.check(s.a.Exec(s.ctx, itemsTable))
	s.check(s.Sync(s.ctx))
	s.StartWriter(lab.WriterOptions{Interval: 100 * time.Millisecond})
	ip, _, err := net.SplitHostPort(lab.FreeAddress())
	s.check(err)
	link := must(lab.StartTCPProxy(net.JoinHostPort(ip, strconv.Itoa(s.Port)), s.a.Address()))(s)
	defer link.Close()

	// The long keepalive leaves the stuck ones to cdcwatch.
	with := func(dial string, settings ...string) *lab.Connector {
		config := map[string]string{"connect.keep.alive.interval.ms": "600000"}
		for i := 0; i < len(settings); i += 2 {
			config[settings[i]] = settings[i+1]
		}
		return s.connect(s.a, lab.ConnectorOptions{Dial: dial, Config: config})
	}
	const beats, tables = "heartbeat.interval.ms", "table.include.list"
	well := []*lab.Connector{with(""), with("", tables, "shop.items"), with("", tables, "shop.items", beats, "1000")}
	stuck := []*lab.Connector{with(ip), with(ip, beats, "1000")}
	onReplica := s.onReplica()
	options := uncached(lab.WatchOptions{})
	for _, connector := range stuck {
		options.Overrides = append(options.Overrides, fmt.Sprintf("{match: %s, hostname: %s}", connector.Name, s.MasterName))
	}
	var filtered *lab.Connector
	if !onMariaDB() {
		filtered = with("", "gtid.source.excludes", s.a.ID, beats, "1000")
		options.Overrides = append(options.Overrides, "{match: "+filtered.Name+", mode: observe}")
	}
	s.start(options)
	for _, connector := range stuck {
		s.healed(connector, s.a)
	}

	link.Swallow()
	s.check(s.b.StopReplication(s.ctx))
	s.post("firing", model.SourceStale, onReplica.Name)
	if filtered != nil {
		s.post("firing", model.RowsAtRisk, filtered.Name, "gtid.source.excludes drops every row")
	}
	for _, connector := range stuck {
		s.post("firing", model.Stalled, connector.Name, "shop.ledger has changed")
		s.post("event", model.Restarted, connector.Name)
		s.post("resolved", model.Stalled, connector.Name)
		s.healed(connector, s.a)
	}
	if stalls, moves := len(s.posts(model.Stalled)), len(s.posts(model.Restarted)); stalls != len(stuck) || moves != len(stuck) {
		t.Errorf("%d stalls and %d moves, want %d of each", stalls, moves, len(stuck))
	}
	s.never(model.Detached, model.OffsetLost)

	report := must(s.watch.Report(s.ctx))(s)
	for _, connector := range []*lab.Connector{well[0], well[2]} {
		if lag := lab.Find(report, connector).Lag; lag == nil || lag.Transactions == nil || lag.Seconds == nil || report.Time.Sub(lag.AsOf) > time.Minute {
			t.Errorf("%s has the lag %+v, want a recent figure", connector.Name, lag)
		}
	}
	if lag := lab.Find(report, well[1]).Lag; lag != nil && lag.Transactions != nil && *lag.Transactions > 0 && report.Time.Sub(lag.AsOf) < 10*time.Second {
		t.Errorf("the standing offset of quiet tables gave the lag %+v", lag)
	}
}

func TestDeadWorker(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	doomed := must(shared.StartWorker(s.ctx, lab.WorkerOptions{FlushInterval: time.Second}))(s)
	defer doomed.Kill()
	s.worker = doomed
	connectors := []*lab.Connector{s.onMaster(), s.onReplica(), s.onMaster()}
	s.worker = must(shared.StartWorker(s.ctx, lab.WorkerOptions{Join: doomed, FlushInterval: time.Second}))(s)
	defer s.worker.Kill()
	s.start(uncached(lab.WatchOptions{}))
	for _, connector := range connectors {
		s.shapesChecked(connector)
	}
	dead := doomed.URL[len("http://"):]
	var stranded []string
	// Until the second worker has started the task that it is given, Connect shows that on the first.
	s.until("the second worker to run one task", func() (bool, error) {
		stranded = nil
		for _, connector := range connectors {
			if must(connector.Status(s.ctx))(s).Worker == dead {
				stranded = append(stranded, connector.Name)
			}
		}
		return len(stranded) == 2, nil
	})
	doomed.Kill()
	s.post("firing", model.WorkerDown, "main/"+dead)
	s.switchTo(s.b)
	s.post("firing", model.ReplicaNameOnMaster, s.Name)
	s.never(model.Detached, model.GroupDetached, model.Stalled)
	for _, write := range s.writes() {
		if slices.Contains(stranded, strings.Split(write.Path, "/")[2]) {
			t.Errorf("a connector of the dead worker got %v", write)
		}
	}
	if posts := s.posts(model.WorkerDown); len(posts) != 1 {
		t.Errorf("%d findings about the worker, want one", len(posts))
	}
}

// The worker stops every task by itself, which takes it from 20 s to minutes. The test ends their dump threads sooner.
func TestFrozenBroker(t *testing.T) {
	t.Parallel()
	s := damageable(t, lab.KafkaOptions{})
	s.StartWriter(lab.WriterOptions{})
	connectors := []*lab.Connector{s.onMaster(), s.onMaster()}
	s.heal(connectors[0], s.a)
	s.swept()
	s.broker.Freeze()
	s.post("firing", model.BrokerDown, s.broker.Address)
	for _, connector := range connectors {
		s.check(s.a.KillDumps(s.ctx, connector.User))
	}
	s.switchTo(s.b)
	s.post("firing", model.ReplicaNameOnMaster, s.Name)
	s.untouched()
	s.never(model.Detached)

	s.broker.Thaw()
	for _, connector := range connectors {
		s.healed(connector, s.b)
	}
	s.never(model.Stalled, model.WorkerDown, model.OffsetLost, model.TopicReset, model.HealUnavailable)
	if posts := s.posts(model.BrokerDown); len(posts) != 1 {
		t.Errorf("%d findings about the broker, want one", len(posts))
	}
}
