package rules_test

import (
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

const (
	clusterName = "orders"
	masterName  = "master.db:3306"
	replicaName = "replica.db:3306"
	virtualIP   = "10.0.0.100:3306"

	tick    = 250 * time.Millisecond
	nameTTL = time.Second
	// jvmCache is how long a worker keeps a name by default.
	jvmCache = 30 * time.Second
)

// world is a MySQL cluster, a Connect worker and cdcwatch, on fake time.
type world struct {
	t   testing.TB
	now time.Time

	hosts   []*host
	a, b, c *host
	// master is the host that the application writes to, while busy.
	master *host
	busy   bool
	names  map[string][]*host
	// silentName is one about which the name server does not answer cdcwatch.
	silentName string
	// floating makes the master name resolve to a virtual IP, which moves in its place.
	floating bool
	mariaDB  bool
	// positional is gtid_mode=OFF. firstFiles numbers each host's first binlog, and aligned starts events alike on all.
	positional, aligned bool
	firstFiles          []int
	fullMetadata        bool
	// written lists the tables that the application writes in turn.
	written      []model.Table
	transactions uint64
	// catalogDelay is how long the next check of a host's tables takes.
	catalogDelay func() time.Duration

	worker     worker
	connectors []*connector
	// brokers is nil while cdcwatch cannot see Kafka.
	brokers     *brokers
	updatesOnly bool

	mode       model.Mode
	policy     model.ClusterPolicy
	holds      model.Holds
	turns      map[string]int
	hookFaults map[model.HookEvent]*model.Fault
	daemon     *daemon
	journal    journal
	calls      []call
	// afterTick holds checks that must hold at every moment.
	afterTick []func()
}

// newWorld has the master a with the replicas b and c, the replica name on b, and no cdcwatch yet.
func newWorld(t testing.TB, mode model.Mode, setups ...func(*world)) *world {
	w := &world{
		t: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), mode: mode, busy: true,
		firstFiles: []int{1}, written: []model.Table{orders()}, catalogDelay: atOnce,
		worker: worker{flushEvery: time.Minute, cache: map[string]cachedName{}, latency: atOnce},
		policy: model.ClusterPolicy{
			Name: clusterName, Master: masterName, Replica: replicaName, MaxLag: time.Minute,
			Budget: 5, BudgetWindow: time.Hour, Retry: retry.Default(),
		},
	}
	for _, setUp := range setups {
		setUp(w)
	}
	w.a, w.b, w.c = w.addHost(), w.addHost(), w.addHost()
	w.master, w.a.readOnly = w.a, false
	w.b.follow(w.a)
	w.c.follow(w.a)
	w.names = map[string][]*host{masterName: {w.a}, replicaName: {w.b}}
	w.a.commit()
	w.replicate()
	return w
}

func atOnce() time.Duration { return 0 }

func onMariaDB(w *world)        { w.mariaDB = true }
func withVirtualIP(w *world)    { w.floating = true }
func withNameCache(w *world)    { w.worker.nameCache = jvmCache }
func withFullMetadata(w *world) { w.fullMetadata = true }

// gtidOff takes the number of each host's first binlog.
func gtidOff(firstFiles ...int) func(*world) {
	return func(w *world) { w.positional, w.firstFiles = true, firstFiles }
}

// watched is a new world in which cdcwatch has seen one connector stream and commit an offset.
func watched(t testing.TB, mode model.Mode, dials string, options ...option) (*world, *connector) {
	w := newWorld(t, mode)
	c := w.addConnector("cdc", dials, options...)
	w.warmUp()
	return w, c
}

// warmUp starts cdcwatch beside streaming connectors, and gives it a name history longer than the name cache.
func (w *world) warmUp() {
	w.run(3 * time.Second)
	w.flush()
	w.startDaemon()
	w.run(w.worker.nameCache + 6*time.Second)
}

func (w *world) step() {
	w.now = w.now.Add(tick)
	if w.busy && w.master.state == up && !w.master.readOnly {
		w.master.commit()
	}
	w.replicate()
	for _, c := range w.connectors {
		c.step()
	}
	if w.daemon != nil {
		w.daemon.step()
	}
	w.deliverCalls()
	for _, check := range w.afterTick {
		check()
	}
}

func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.step()
	}
}

// within runs until the condition holds, and fails the test if that takes longer than limit.
func (w *world) within(limit time.Duration, what string, holds func() bool) {
	w.t.Helper()
	for end := w.now.Add(limit); !holds(); w.step() {
		if !w.now.Before(end) {
			w.fatalf("not within %s: %s", limit, what)
		}
	}
}

func (w *world) point(name string, hosts ...*host) { w.names[name] = hosts }

// resolve takes a name, or a host's own address.
func (w *world) resolve(name string) []*host {
	if name == virtualIP {
		name = masterName
	}
	if at := slices.IndexFunc(w.hosts, func(h *host) bool { return h.address == name }); at >= 0 {
		return w.hosts[at : at+1]
	}
	return w.names[name]
}

// promote does what MHA does once it has given the master up, all but moving the name.
func (w *world) promote(successor *host) {
	old := w.master
	successor.held, successor.applying, successor.readOnly, successor.switching, w.master = false, false, false, true, successor
	for _, h := range w.hosts {
		if h != successor && h != old && h.state == up {
			h.follow(successor)
		}
	}
	w.run(time.Second)
	successor.source, successor.switching = nil, false
}

// failOver takes MHA's time to notice that the master is gone, then replaces it.
func (w *world) failOver(successor *host) {
	w.run(6 * time.Second)
	w.point(masterName, successor)
	w.promote(successor)
}

// switchOver passes through each state of MHA's online switch. The names follow the new master.
func (w *world) switchOver(successor *host, names ...string) {
	old := w.master
	old.readOnly, successor.switching, successor.held = true, true, false
	w.run(2 * tick)
	for _, name := range names {
		w.point(name, successor)
	}
	successor.applying, successor.readOnly, w.master = false, false, successor
	w.run(time.Second)
	for _, h := range w.hosts {
		if h != successor && h.state == up {
			h.follow(successor)
		}
	}
	w.run(time.Second)
	successor.source, successor.switching = nil, false
}

// loseTransactions crashes the master just after connectors, but no replica, got that many transactions.
func (w *world) loseTransactions(count int) (lost model.GTIDSet) {
	for range count {
		lost = lost.Union(w.master.commit().gtid)
	}
	for _, c := range w.connectors {
		c.stream()
	}
	w.master.crash()
	return lost
}
