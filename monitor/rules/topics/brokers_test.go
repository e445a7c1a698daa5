package topics_test

import (
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topics"
)

func silent() *model.Fault { return &model.Fault{Kind: model.Silent, Text: "no answer in time"} }

func TestABrokerThatIsNeeded(t *testing.T) {
	for name, fault := range map[string]*model.Fault{"down": refused(), "frozen": silent()} {
		t.Run(name, func(t *testing.T) {
			w := settled(t)
			w.faults[1] = fault
			for _, pass := range []func(){func() {}, func() { w.run(time.Hour) }, func() { w.crash(func() {}) }} {
				pass()
				if w.run(5 * time.Second); !strings.Contains(w.delivery().Value.Outage, address(1)) || w.delivery().Known() {
					t.Fatalf("the delivery is %+v", w.delivery())
				}
			}
			if got := w.wantOne(model.BrokerDown, address(1), "1 connector of main"); got.Severity != model.Critical || len(w.notices) > 0 {
				t.Errorf("it is %s, beside %+v", got.Severity, w.notices)
			}
			back := w.now
			delete(w.faults, 1)
			w.run(5 * time.Second)
			if d := w.delivery(); !d.Known() || d.Value.Outage != "" || d.Value.Watched.Before(back) || len(w.decision.Findings) > 0 {
				t.Errorf("once it is back the delivery is %+v, with %v", d, w.decision.Findings)
			}
		})
	}
}

func TestOneBrokerOfAReplicatedCluster(t *testing.T) {
	w := settled(t, func(w *world) {
		w.log(rows).Replicas = model.Replicas{Leader: 2, All: []model.BrokerID{2, 1}, InSync: []model.BrokerID{2, 1}}
	})
	w.faults[2] = refused()
	if w.run(9 * time.Second); w.delivery().Value.Outage == "" {
		t.Error("there is no outage while the dead broker leads")
	}
	w.log(rows).Leader, w.log(rows).InSync = 1, []model.BrokerID{1}
	w.run(time.Minute)
	if got := w.wantOne(model.BrokerDown, address(2)); got.Severity != model.Info || !w.delivery().Known() || w.delivery().Value.Outage != "" {
		t.Errorf("it is %s, and the delivery is %+v", got.Severity, w.delivery())
	}
}

func TestWhatIsNoOutage(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *world{
		"a broker that never answered": func(t *testing.T) *world { return settled(t, func(w *world) { w.faults[1] = refused() }) },
		"a refused login": func(t *testing.T) *world {
			w := settled(t)
			w.faults[1] = &model.Fault{Kind: model.Rejected, Text: "the login failed"}
			w.faults[2] = w.faults[1]
			return w
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.run(time.Minute)
			w.wantNone(model.BrokerDown)
			if w.wantOne(model.TopicsUnwatched, "main/kafka", w.faults[1].Text); w.delivery().Fault == nil || w.delivery().Value.Outage != "" {
				t.Errorf("the delivery is %+v", w.delivery())
			}
		})
	}
}

func TestDeliveryTellsRowsFromHeartbeats(t *testing.T) {
	w := settled(t)
	w.write(history, 1)
	w.write(beats, 1)
	w.run(5 * time.Second)
	if d := w.delivery().Value; d.Heartbeat.IsZero() || !d.Data.IsZero() {
		t.Errorf("after a heartbeat: %+v", d)
	}
	w.fleet.Connectors[0].Routed = true
	if w.run(5 * time.Second); w.delivery().Known() {
		t.Errorf("with routes unknown: %+v", w.delivery())
	}
	w.memory.Route("main/shop", []string{"foreign"})
	w.run(5 * time.Second)
	written := w.now
	w.write("foreign", 1)
	if w.run(5 * time.Second); !w.delivery().Known() || w.delivery().Value.Data.Before(written) {
		t.Errorf("after a routed row: %+v", w.delivery())
	}
}

func TestAnotherKafkaClusterIsNotTakenForOurs(t *testing.T) {
	w := settled(t, func(w *world) {
		w.policy.Brokers, w.fleet.Connectors[0].HistoryBrokers = nil, []string{address(1), "other:9092"}
	})
	topics.Decide(w.memory, topics.Facts{Fleet: w.fleet, Pulses: map[string]model.Fact[model.Roster]{
		address(1):   {At: w.now, Fault: refused()},
		"other:9092": {At: w.now, Value: model.Roster{ClusterID: "two", Brokers: map[model.BrokerID]string{1: "other:9092"}}},
	}}, w.policy, w.now)
	if serving := w.memory.Serving(); serving[1] != "" {
		t.Errorf("it would ask %v", serving)
	}
}

func TestTheSearchForConnectsOwnTopics(t *testing.T) {
	w := settled(t, func(w *world) { w.policy.Storage = nil })
	if wanted := w.memory.StorageToFind(w.fleet, w.policy, w.now); len(wanted) != 3 {
		t.Fatalf("it looks for %v", wanted)
	}
	w.memory.AdoptStorage(model.Fact[model.StorageSearch]{At: w.now, Value: model.StorageSearch{
		model.ConfigStorage: {"configs": 2, "foreign": 1}, model.OffsetStorage: {"offsets": 1, "mirror": 1}, model.StatusStorage: {"foreign": 0},
	}})
	w.run(time.Minute)
	w.wantOne(model.ConnectTopicsUnknown, "main", "mirror, offsets match equally", "status topic (no topic")
	w.crash(func() { w.log("configs").wipe(); w.log("foreign").wipe() })
	w.run(promised)
	w.wantOne(model.TopicReset, "configs", "main's own config topic")
}

func TestALogDirectoryThatLeavesNoLeader(t *testing.T) {
	w := settled(t)
	w.bounce(1, func() { w.logDirs, w.log(rows).Leader = "/new", model.NoLeader })
	w.run(promised)
	if got := w.wantOne(model.TopicsUnwatched, "main/kafka", rows, "changed from /data to /new"); got.Severity != model.Critical || w.delivery().Value.Outage == "" {
		t.Errorf("it is %s, and the delivery is %+v", got.Severity, w.delivery())
	}
}
