package pubsub_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// stranding leaves that many listed clients on a, and one that is not listed.
func stranding(t *testing.T, listed int, habit habit) *world {
	w := newWorld(t)
	for i := range listed {
		w.subscribe(a, fmt.Sprint("orders-", i), "orders", habit)
	}
	w.subscribe(a, "billing", "orders", followsTheName)
	w.pass(2)
	w.leaveBehind()
	return w
}

func TestCutsGrowWhileTheyWork(t *testing.T) {
	w := stranding(t, 250, followsTheName)
	w.pass(5)
	w.cutSizes()
	w.pass(15)
	w.cutSizes(1, 10, 100, 100, 39)
	w.told(model.SubscribersMoved, 1)
	w.says(model.SubscriberStranded, `1 subscriber that messages do not reach, as it is a second master: "billing"`)
}

func TestNoOtherIsCutAfterOneHasNotComeBack(t *testing.T) {
	w := stranding(t, 3, givesUp)
	w.pass(7)
	w.restartDaemon()
	w.subscribe(b, "orders-new", "orders", followsTheName) // not the one that was cut
	w.pass(600)
	w.servers[a].fault = silence()
	w.pass(10)
	w.servers[a].fault = nil
	w.restartDaemon()
	w.pass(600)
	w.cutSizes(1)
	w.told(model.CutFailed, 1)
	w.says(model.SubscriberStranded, "has not come back; cdcwatch ack events")

	w.memory.Ack()
	w.pass(60)
	w.cutSizes(1, 1)
}

func TestOnlyTheSameClientIsTriedAgain(t *testing.T) {
	w := stranding(t, 3, comesBack)
	w.pass(60)
	w.cutSizes(1)
	w.pass(3600)
	w.cutSizes(1, 1, 1, 1, 1)
	for _, cut := range w.cuts {
		if cut.Clients[0].Name != "orders-2" {
			t.Errorf("%s was cut too", cut.Clients[0].Name)
		}
	}
}

func TestCutsGoOnOnceTheCachedNameHasExpired(t *testing.T) {
	w := stranding(t, 3, comesBack)
	w.pass(30)
	for i := range w.servers[a].clients {
		w.servers[a].clients[i].habit = followsTheName
	}
	w.pass(60)
	w.cutSizes(1, 1, 2)
}

func TestWhatForbidsACut(t *testing.T) {
	hold := func(name string) func(*world) {
		return func(w *world) {
			w.extra.Holds = model.Holds{{Name: name, By: "kim", Until: w.now.Add(time.Hour)}}
		}
	}
	for words, arrange := range map[string]func(*world){
		"its mode is observe":         func(w *world) { w.policy.Mode = model.Observe },
		"reconnects lists none":       func(w *world) { w.policy.Reconnects = []string{"other", "ORDERS-*"} },
		"kim holds events":            hold("events"),
		"kim holds everything":        hold(""),
		"cannot save its state":       func(w *world) { w.extra.StoreFault = silence() },
		"only a running daemon":       func(w *world) { w.extra.Passive = true },
		"publishers are on " + a:      func(w *world) { w.servers[a].publishes = 10 },
		"does not lead to the master": func(w *world) { w.restart(c); w.follow(c, b); w.named = c },
		"the Sentinels disagree": func(w *world) {
			w.sentinels(b, b, a)
		},
	} {
		t.Run(words, func(t *testing.T) {
			w := stranding(t, 2, followsTheName)
			arrange(w)
			w.pass(120)
			w.cutSizes()
			w.says(model.SubscriberStranded, words)
		})
	}
}

func TestAPromotedReplicaKeepsItsClientsUntilPublishersProveThemStranded(t *testing.T) {
	w := newWorld(t)
	w.subscribe(b, "orders-1", "orders", followsTheName)
	w.pass(2)
	w.promote(b)
	w.pass(60)
	w.cutSizes()
	w.says(model.SubscriberStranded, "the name may be about to move")
	w.servers[a].publishes = 1
	w.pass(3)
	w.cutSizes(1)
}

func TestAClientWithoutANameIsNeverCut(t *testing.T) {
	w := stranding(t, 0, followsTheName)
	w.policy.Reconnects = []string{"*"}
	w.subscribe(a, "", "orders", followsTheName)
	w.pass(60)
	w.cutSizes(1)
	w.says(model.SubscriberStranded, "unnamed at 10.1.0.1")
}

func TestARefusedCutIsReported(t *testing.T) {
	w := stranding(t, 2, comesBack)
	w.pass(6)
	w.memory.NoteCut(0, denial())
	w.pass(1)
	if last := w.notices[len(w.notices)-1]; last.Code != model.CutFailed || !strings.Contains(last.Summary, "NOPERM") {
		t.Errorf("the last notice is %v", last)
	}
}

// Whatever happens, a cut hits only listed clients of a node that is off the path, while the name leads to a master.
// And once all is mended, nothing stays open that an ack does not close.
func TestRandomIncidents(t *testing.T) {
	cuts := 0
	for seed := range uint64(200) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		w.restart(c)
		w.follow(c, a)
		pick := func() string { return []string{a, b, c}[random.IntN(3)] }
		for range 25 {
			one, other := pick(), pick()
			[]func(){
				func() { w.promote(one) },
				func() { w.named = one },
				func() { w.promote(one); w.named = one },
				func() { w.restart(one) },
				func() {
					w.servers[one].fault = []*model.Fault{nil, nil, silence(), refusal(), denial()}[random.IntN(5)]
				},
				func() { w.servers[one].LinkUp = false },
				func() { w.servers[one].publishes = random.Int64N(2) },
				func() { w.subscribe(one, "orders-"+w.id(), "orders", habit(random.IntN(3))) },
				func() { w.subscribe(one, "billing", "billing", followsTheName) },
				func() {
					if one != other {
						w.follow(one, other)
					}
				},
				w.restartDaemon,
			}[random.IntN(11)]()
			for range random.IntN(15) {
				if w.pass(1); w.decision.Cut != nil {
					cuts++
					w.checkCut(seed, *w.decision.Cut)
				}
			}
		}
		w.restart(a)
		for _, replica := range []string{b, c} {
			w.servers[replica].fault = nil
			w.follow(replica, a)
		}
		w.named = a
		w.pass(20)
		w.memory.Ack()
		w.pass(2)
		w.open()
	}
	if cuts < 50 {
		t.Errorf("only %d cuts were tried", cuts)
	}
}

func (w *world) checkCut(seed uint64, cut model.Cut) {
	master, node := w.servers[w.named], w.servers[cut.Address]
	reached := node
	for hops := 0; hops < 3 && reached.LinkUp && reached.Stream == master.Stream; hops++ {
		reached = w.servers[reached.Source]
	}
	if !master.IsMaster() || master.fault != nil || node.fault != nil || reached == master {
		w.Fatalf("seed %d: a cut on %+v, while the name leads to %+v", seed, node, master)
	}
	for _, client := range cut.Clients {
		if !strings.HasPrefix(client.Name, "orders-") {
			w.Fatalf("seed %d: %s was cut", seed, client.Name)
		}
	}
}

func TestTheLastClientThatACutCostsStaysAFinding(t *testing.T) {
	for name, end := range map[string]func(*world){
		"it is restarted":    func(w *world) { w.subscribe(b, "orders-1", "orders", givesUp) },
		"it is acknowledged": func(w *world) { w.memory.Ack() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.subscribe(a, "orders-1", "orders", givesUp)
			w.subscribe(b, "audit", "orders", followsTheName)
			w.pass(2)
			w.leaveBehind()
			w.pass(8)
			w.follow(a, b)
			w.pass(60)
			w.restartDaemon()
			w.pass(600)
			w.open(model.SubscriberLost)
			w.says(model.SubscriberLost, "orders-1")
			w.told(model.SubscriberLost, 1)
			end(w)
			w.pass(2)
			w.open()
		})
	}
}
