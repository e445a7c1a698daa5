package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/pubsub"
)

const (
	redisEvery = time.Second
	// redisSaveEvery paces the saving of memory that is merely useful.
	redisSaveEvery = 10 * time.Second
	// readWindow is how long a single look counts reads.
	readWindow = 2 * time.Second
)

// redisWatch is the loop of one Redis name.
type redisWatch struct {
	monitor *Monitor
	policy  pubsub.Policy
	lap     *lap
	seat    *seat

	// mu is held for a whole look. It guards all but decision.
	mu         sync.Mutex
	memory     *pubsub.Memory
	nodes      *redisNodes
	arrivals   probe[map[string]model.Fact[bool]]
	probed     time.Time
	saved      time.Time
	storeFault *model.Fault

	decision atomic.Pointer[pubsub.Decision]
}

func newRedisWatch(m *Monitor, settings configs.Redis) *redisWatch {
	w := &redisWatch{monitor: m, lap: m.newLap(settings.Name, stuck), memory: pubsub.NewMemory(), nodes: newRedisNodes(settings, m.resolver)}
	w.policy = pubsub.Policy{
		Name: settings.Name, Primary: settings.Primary, Cluster: settings.Cluster, Nodes: settings.Nodes, ReadFrom: settings.ReadFrom,
		Reconnects: settings.Reconnects, Probe: settings.Probe, Grace: settings.Grace, Mode: settings.Mode, Retry: m.config.Retry,
	}
	if settings.Sentinel != nil {
		w.policy.Sentinels = settings.Sentinel.Addresses
	}
	for _, e := range settings.Expect {
		w.policy.Expect = append(w.policy.Expect, pubsub.Expectation{Channel: e.Channel, ShardChannel: e.ShardChannel, Client: e.Client, User: e.User, Min: *e.Min})
	}
	w.seat = m.newSeat("redis/"+settings.Name, func(from Memories) error {
		w.memory = pubsub.NewMemory()
		return from.Load(w.seat.key, w.memory)
	}, func(v view) {
		w.decision.Store(&pubsub.Decision{Findings: v.Findings, Report: *cmp.Or(v.Redis, &model.RedisReport{Name: settings.Name, Nodes: []model.RedisNodeReport{}})})
	})
	w.seat.obey = func(_ context.Context, command model.Command) error { return w.ack(command) }
	return w
}

func (w *redisWatch) run(ctx context.Context) {
	due := time.NewTicker(redisEvery)
	defer due.Stop()
	for {
		select {
		case <-due.C:
			w.step(ctx, 2*glance)
		case <-ctx.Done():
			w.mu.Lock()
			defer w.mu.Unlock()
			w.save(w.decision.Load(), nil)
			w.close()
			return
		}
	}
}

// look is a single look. Counting reads takes two readings.
func (w *redisWatch) look(ctx context.Context) {
	w.policy.OneLook = true
	if w.step(ctx, silence); w.policy.ReadFrom == "" || !w.answered() {
		return
	}
	select {
	case <-time.After(readWindow):
		w.memory.Ledger.Open = nil // only the last verdict counts
		w.step(ctx, silence)
	case <-ctx.Done():
	}
}

func (w *redisWatch) close() { w.nodes.prune() }

// step is one turn of observe, decide, store, act.
func (w *redisWatch) step(ctx context.Context, patience time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	onDuty, anew := w.seat.take()
	if w.storeFault = w.seat.fault(w.storeFault); !onDuty {
		w.close()
		w.lap.done()
		return
	}
	w.memory.Adopt(w.policy)
	facts := w.nodes.look(ctx, patience, func(facts pubsub.Facts) pubsub.Questions { return pubsub.Wanted(w.memory, facts, w.policy, time.Now()) })
	if ctx.Err() != nil {
		return // questions that were cut short say nothing about the servers
	}
	holds, done := w.monitor.steward.steady()
	defer done()
	facts.Arrivals, facts.StoreFault, facts.Holds = w.arrivals.latest().Value, w.storeFault, holds
	facts.Passive = w.monitor.draining.Load() || w.monitor.ordersOnly

	d := pubsub.Decide(w.memory, facts, w.policy, time.Now())

	if !w.policy.OneLook && (anew || len(d.Notices)+len(d.Actions) > 0 || w.storeFault != nil || time.Since(w.saved) > redisSaveEvery) {
		w.save(&d, d.Notices, d.Actions...)
	}
	if d.Cut != nil {
		w.cut(ctx, &d, holds)
	}
	if len(d.Probes) > 0 && !facts.Passive && time.Since(w.probed) > pubsub.ProbeEvery-redisEvery/2 {
		w.probed = time.Now()
		w.arrivals.start(ctx, new(sync.WaitGroup), w.nodes.probing(d.Probes))
	}
	w.decision.Store(&d)
	w.lap.done()
}

func (w *redisWatch) cut(ctx context.Context, d *pubsub.Decision, holds model.Holds) {
	if w.storeFault != nil || !w.seat.mayAct(holds) {
		w.memory.NoteCut(0, nil)
		return
	}
	// A shutdown or a reload lets it finish, so that its outcome is known.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), silence)
	defer cancel()
	closed, err := w.nodes.nodes[d.Cut.Address].client.Cut(ctx, *d.Cut)
	w.memory.NoteCut(closed, model.FaultOf(err))
	w.save(d, nil)
}

func (w *redisWatch) save(d *pubsub.Decision, notices []model.Notice, actions ...model.Record) {
	w.saved, w.storeFault = time.Now(), model.FaultOf(w.seat.save(w.memory, view{Findings: d.Findings, Redis: &d.Report}, notices, actions))
}

// ack returns once it is stored. The next look closes what it was meant for.
func (w *redisWatch) ack(command model.Command) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if onDuty, _ := w.seat.take(); !onDuty {
		return errHandedOver
	}
	w.memory.Ack()
	if w.save(w.decision.Load(), nil, command.Record(w.policy.Name, time.Now())); w.storeFault != nil {
		return fmt.Errorf("the command cannot be stored: %w", w.storeFault)
	}
	return nil
}

// redisNamed is nil if no Redis name is called so.
func (m *Monitor) redisNamed(name string) *redisWatch {
	if i := slices.IndexFunc(m.redis, func(w *redisWatch) bool { return w.policy.Name == name }); i >= 0 {
		return m.redis[i]
	}
	return nil
}

func (w *redisWatch) answered() bool {
	return slices.ContainsFunc(w.decision.Load().Report.Nodes, func(n model.RedisNodeReport) bool { return n.Reachable })
}

func (w *redisWatch) unstored() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.storeFault != nil && w.storeFault.Kind != model.Unshared
}
