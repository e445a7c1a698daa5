package pubsub_test

import (
	"fmt"
	"slices"
	"testing"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/pubsub"
)

// sentinels has one Sentinel name each of the masters. An empty name is one that does not answer.
func (w *world) sentinels(masters ...string) {
	w.policy.Primary, w.policy.Sentinels, w.extra.Sentinels = "", nil, map[string]model.Fact[model.SentinelView]{}
	for i, master := range masters {
		address := fmt.Sprintf("10.0.1.%d:26379", i)
		w.policy.Sentinels = append(w.policy.Sentinels, address)
		if w.extra.Sentinels[address] = (model.Fact[model.SentinelView]{At: w.now, Value: model.SentinelView{Master: master}}); master == "" {
			w.extra.Sentinels[address] = model.Fact[model.SentinelView]{At: w.now, Fault: silence()}
		}
	}
}

func TestOneSentinelDoesNotMakeAFailover(t *testing.T) {
	w := newWorld(t)
	w.sentinels(a, a, a)
	w.pass(2)
	w.sentinels(b, "", "")
	w.pass(10)
	w.says(model.CannotObserve, "no majority")
	w.told(model.Failover, 0)
	w.promote(b)
	w.sentinels(b, b, "")
	w.pass(1)
	w.told(model.Failover, 1)
}

func TestAFailoverIsToldOnceWhateverTheOrder(t *testing.T) {
	w := newWorld(t)
	w.pass(2)
	w.servers[a].fault = refusal()
	w.servers[b].LinkUp = false
	w.pass(10)
	w.open(model.MasterDown)
	w.promote(b)
	w.pass(10)
	w.open(model.NameMismatch, model.HostUnreachable)
	w.restart(a)
	w.restartDaemon()
	w.pass(20)
	w.open(model.NameMismatch, model.SplitBrain)
	w.named = b
	w.follow(a, b)
	w.pass(2)
	w.open()
	w.told(model.Failover, 1)
}

func TestADetachedReplicaDoesNotTakeOverFromASilentMaster(t *testing.T) {
	w := newWorld(t)
	w.pass(2)
	w.promote(b)
	w.pass(2)
	w.servers[a].fault = silence()
	w.pass(10)
	w.told(model.Failover, 0)
}

func TestAMasterThatOnlyCdcwatchCannotReachIsNotDown(t *testing.T) {
	w := newWorld(t)
	w.subscribe(a, "app", "reply-1", givesUp)
	w.pass(2)
	w.servers[a].fault = silence()
	w.pass(60)
	w.open(model.CannotObserve)
	w.servers[a].fault, w.servers[a].clients = nil, nil // it has left meanwhile, as it may
	w.pass(10)
	w.open()
}

func TestAReplicaOfAStaleReplicaIsStale(t *testing.T) {
	w := newWorld(t)
	w.restart(c)
	w.follow(c, b)
	w.subscribe(c, "app", "orders", givesUp)
	w.pass(10)
	w.open()
	w.servers[b].LinkUp = false
	w.pass(7)
	w.says(model.SubscriberStranded, "it follows "+b+", which is stale")
}

func TestANodeThatCannotBeReadIsNotEmpty(t *testing.T) {
	w := newWorld(t)
	w.policy.Expect = []pubsub.Expectation{{Channel: "orders", Min: 2}}
	w.subscribe(a, "app", "orders", givesUp)
	w.subscribe(b, "app", "orders", givesUp)
	w.servers[b].fault = denial()
	w.pass(30)
	w.open(model.CannotObserve, model.HostUnreachable)
	w.servers[b].fault = refusal()
	w.pass(7)
	w.says(model.SubscriptionMissing, "has 1 of 2 subscribers")
}

func TestWithoutExpectOnlyAFailoverMakesAChannelMissed(t *testing.T) {
	w := newWorld(t)
	w.subscribe(a, "app", "left before", givesUp)
	w.pass(5)
	w.servers[a].clients = nil
	w.subscribe(a, "app", "lost", givesUp)
	w.subscribe(a, "app", "kept", givesUp)
	w.pass(3)
	w.servers[a].clients = w.servers[a].clients[1:] // seen one look before its cause
	w.pass(1)
	w.leaveBehind()
	w.follow(a, b)
	w.pass(10)
	w.servers[a].clients = nil // it leaves well after the failover
	w.restartDaemon()
	w.pass(3600)
	w.says(model.SubscriptionMissing, `the messages of channel "lost" (before on `+a+`).`)
	w.told(model.SubscriptionMissing, 1)
	w.subscribe(b, "app", "lost", givesUp)
	w.pass(1)
	w.open()
}

func TestAnOldNodeIsForgotten(t *testing.T) {
	for name, forget := range map[string]func(*world){
		"on an ack":   func(w *world) { w.memory.Ack() },
		"after a day": func(w *world) { w.now = w.now.AddDate(0, 0, 2) },
		"with its name": func(w *world) {
			w.policy.Primary = b
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.policy.Nodes = nil
			w.pass(2)
			w.leaveBehind()
			w.pass(20)
			w.open(model.SplitBrain)
			forget(w)
			w.pass(2)
			w.open()
		})
	}
}

func TestALargeCensusIsRareUntilSomethingHappens(t *testing.T) {
	w := newWorld(t)
	w.policy.Mode, w.policy.Expect = model.Observe, []pubsub.Expectation{{Client: "app", Min: 5000}}
	for range 5000 {
		w.subscribe(a, "app", "orders", givesUp)
	}
	w.pass(100)
	if taken := w.servers[a].censuses; taken > 2 {
		t.Errorf("%d censuses in 100 looks", taken)
	}
	// A client that restarts just as the census is taken is no alarm.
	w.servers[a].clients = w.servers[a].clients[1:]
	for taken := w.servers[a].censuses; w.servers[a].censuses == taken; {
		w.pass(1)
	}
	w.subscribe(a, "app", "orders", givesUp)
	w.pass(30)
	w.told(model.SubscriptionMissing, 0)
	w.leaveBehind()
	w.pass(7)
	w.open(model.SubscriberStranded, model.SubscriptionMissing)
}

func TestAQueueThatDrainsIsNoBacklog(t *testing.T) {
	w := newWorld(t)
	w.subscribe(a, "app", "orders", givesUp)
	for i := range 60 {
		w.servers[a].clients[0].Backlog = int64(i%4) << 20
		w.pass(1)
	}
	w.told(model.SubscriberBacklog, 0)
	w.pass(6)
	w.restartDaemon()
	w.pass(10)
	w.open(model.SubscriberBacklog)
	w.told(model.SubscriberBacklog, 1)
}

// clustered has a and c own half of the slots each, with b as a's replica.
func (w *world) clustered() {
	w.restart(c)
	w.policy.Primary, w.policy.Nodes, w.policy.Cluster = "", nil, []string{c}
	members := []model.Member{
		{ID: "a", Address: a, Slots: []model.SlotRange{{First: 0, Last: 8191}}}, {ID: "b", Address: b, MasterID: "a"}, {ID: "c", Address: c, Slots: []model.SlotRange{{First: 8192, Last: 16383}}},
	}
	for i, member := range members {
		w.servers[member.Address].Clustered, w.servers[member.Address].Members = true, slices.Concat(members[i:], members[:i])
	}
}

func TestClusterPath(t *testing.T) {
	shard := func(name string) client { return client{channel: model.Channel{Kind: model.ShardChannel, Name: name}} }
	for name, c := range map[string]struct {
		arrange func(*world)
		words   string
	}{
		"a replica's link does not matter": {func(w *world) { w.servers[b].LinkUp = false; w.connect(b, shard("{bar}")) }, ""},
		"another shard's channel":          {func(w *world) { w.connect(b, shard("{foo}")) }, "belong to another shard"},
		"reset, but not forgotten":         {func(w *world) { w.servers[b].Members = []model.Member{{ID: "b"}} }, "it has forgotten the cluster"},
		"failing":                          {func(w *world) { w.servers[a].Members[1].Failing, w.servers[c].Members[2].Failing = true, true }, "cannot reach it"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.clustered()
			w.subscribe(b, "orders-1", "orders", followsTheName)
			w.pass(2)
			c.arrange(w)
			w.pass(30)
			if w.cutSizes(); c.words == "" {
				w.open()
			} else {
				w.says(model.SubscriberStranded, c.words)
			}
		})
	}
}

func TestAFrozenMasterIsNeverWithoutAFinding(t *testing.T) {
	w := newWorld(t)
	w.pass(2)
	w.servers[a].fault = silence()
	w.pass(13)
	w.servers[b].LinkSilent = true
	for range 5 {
		w.pass(1)
		w.open(model.CannotObserve)
	}
	w.pass(3)
	w.open(model.MasterDown)
}
