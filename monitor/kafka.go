package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/kafka/broker"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topics"
)

const pulseEvery = time.Second

// kafkaWatch is the loop that watches one Connect cluster's brokers and topics. Its sweeps and its
// questions to Connect run beside it, so that neither delays the news of a broker that is down.
type kafkaWatch struct {
	connect *connectCluster
	policy  topics.Policy
	lap     *lap
	seat    *seat

	// mu guards memory and pulses. It is never held during a question.
	mu     sync.Mutex
	memory *topics.Memory
	pulses map[string]*pulse

	sweepLinks links
	search     storageSearch
	routed     map[model.ConnectorID]time.Time
	decision   atomic.Pointer[topics.Decision]
	// shown is what the status says. Every daemon reads the topics for its own gates, but only their owner's findings count.
	shown atomic.Pointer[view]
}

// pulse has a connection of its own, because a broker serves each connection's requests in turn.
type pulse struct {
	probe[model.Roster]
	link *broker.Link
}

// links holds a connection to each broker, by address.
type links map[string]*broker.Link

// keep returns a link for each of those brokers, and closes the rest.
func (l links) keep(brokers map[model.BrokerID]string, access broker.Access) map[model.BrokerID]*broker.Link {
	kept, before := map[model.BrokerID]*broker.Link{}, maps.Clone(l)
	clear(l)
	for id, address := range brokers {
		if kept[id] = before[address]; kept[id] == nil {
			kept[id] = broker.NewLink(address, access)
		}
		l[address] = kept[id]
		delete(before, address)
	}
	for _, link := range before {
		link.Close()
	}
	return kept
}

func newKafkaWatch(c *connectCluster) *kafkaWatch {
	kafka := c.settings.Kafka
	w := &kafkaWatch{
		connect: c, policy: topics.Policy{Connect: c.settings.Name, Brokers: kafka.Brokers, Topics: kafka.Topics, Storage: kafka.Storage(), OneLook: true},
		lap: c.monitor.newLap(c.settings.Name+"/kafka", stuck), memory: topics.NewMemory(), search: storageSearch{links: links{}},
		pulses: map[string]*pulse{}, sweepLinks: links{}, routed: map[model.ConnectorID]time.Time{},
	}
	w.decision.Store(&topics.Decision{})
	w.seat = c.monitor.newSeat("topics/"+c.settings.Name, w.load, func(v view) { w.shown.Store(&v) })
	w.seat.obey = func(_ context.Context, command model.Command) error { return w.ack(command) }
	return w
}

// load publishes what was open, so that it is shown before any broker has answered.
func (w *kafkaWatch) load(from Memories) error {
	w.memory = topics.NewMemory()
	err := from.Load(w.seat.key, w.memory)
	w.shown.Store(&view{Findings: w.memory.Ledger.Findings(), Kafka: model.KafkaReport{Connect: w.policy.Connect}})
	return err
}

func (w *kafkaWatch) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *kafkaWatch) fleet() topics.Fleet {
	l := w.connect.listing.Load()
	fleet := topics.Fleet{Listed: !l.answered.IsZero(), ClusterID: l.kafkaCluster, Connectors: make([]topics.Connector, 0, len(l.byName))}
	for _, e := range l.byName {
		fleet.Connectors = append(fleet.Connectors, topics.Connector{Connector: &e.Connector, TopicNaming: e.naming})
	}
	return fleet
}

// repeat calls step, and then waits for as long as it says, until ctx ends.
func repeat(ctx context.Context, step func(context.Context) time.Duration) {
	for ctx.Err() == nil {
		select {
		case <-time.After(onBeat(step(ctx), commonBeat, 0)):
		case <-ctx.Done():
		}
	}
}

func (w *kafkaWatch) run(ctx context.Context) {
	beat := func(ctx context.Context) time.Duration {
		w.feel(ctx, glance)
		return pulseEvery
	}
	each([]func(context.Context) time.Duration{beat, w.sweep, w.askRoutes, w.findStorage}, func(step func(context.Context) time.Duration) { repeat(ctx, step) })
	w.locked(func() { _ = w.seat.save(w.memory, *w.shown.Load(), nil, nil) }) // what is lost is learned again
	w.close()
}

// meet finds the brokers: first those that the seeds name, then whether they answer.
func (w *kafkaWatch) meet(ctx context.Context, patience time.Duration) {
	w.feel(ctx, patience)
	if len(w.pulses) > 0 && slices.ContainsFunc(w.memory.Addresses(w.fleet(), w.policy), func(address string) bool { return w.pulses[address] == nil }) {
		w.feel(ctx, patience)
	}
}

// look is a single look.
func (w *kafkaWatch) look(ctx context.Context) {
	w.meet(ctx, silence)
	w.askRoutes(ctx)
	w.sweep(ctx)
	w.findStorage(ctx)
	w.sweep(ctx) // now with Connect's own topics
	w.locked(func() {
		w.memory.Ledger.Open = nil // only the last verdict counts
		_ = w.decide()             // a single look stores nothing
	})
}

func (w *kafkaWatch) close() {
	for _, p := range w.pulses {
		p.end(p.link.Close)
	}
	w.sweepLinks.keep(nil, w.connect.kafka)
	w.search.links.keep(nil, w.connect.kafka)
	w.connect.histories.Close()
}

// feel asks every broker for a sign of life, and decides.
func (w *kafkaWatch) feel(ctx context.Context, patience time.Duration) {
	round := new(sync.WaitGroup)
	w.locked(func() {
		addresses := w.memory.Addresses(w.fleet(), w.policy)
		for address, p := range w.pulses {
			if !slices.Contains(addresses, address) {
				p.end(p.link.Close)
				delete(w.pulses, address)
			}
		}
		for _, address := range addresses {
			if w.pulses[address] == nil {
				w.pulses[address] = &pulse{link: broker.NewLink(address, w.connect.kafka)}
			}
			w.pulses[address].start(ctx, round, w.pulses[address].link.Roster)
		}
	})
	if await(round, patience); ctx.Err() == nil {
		// The clusters report a state file that cannot be written.
		w.locked(func() { _ = w.decide() })
		w.lap.done()
	}
}

// decide needs mu.
func (w *kafkaWatch) decide(actions ...model.Record) (err error) {
	onDuty, anew := w.seat.take()
	facts := topics.Facts{Fleet: w.fleet(), Pulses: map[string]model.Fact[model.Roster]{}}
	for address, p := range w.pulses {
		facts.Pulses[address] = p.latest()
	}
	d := topics.Decide(w.memory, facts, w.policy, time.Now())
	if w.decision.Store(&d); !onDuty {
		return nil
	}
	v := view{Findings: d.Findings, Kafka: d.Report}
	if (d.Store || anew || len(actions) > 0) && !w.policy.OneLook {
		err = w.seat.save(w.memory, v, d.Notices, actions)
	}
	w.shown.Store(&v)
	return err
}

// ack returns once it is stored.
func (w *kafkaWatch) ack(command model.Command) (err error) {
	w.locked(func() {
		if onDuty, _ := w.seat.take(); !onDuty {
			err = errHandedOver
		} else if w.memory.Ack(command.Name) {
			err = w.decide(command.Record(w.policy.Connect, time.Now()))
		}
	})
	return err
}

// delivery is the zero fact for a connector that no turn has seen yet.
func (w *kafkaWatch) delivery(id model.ConnectorID) model.Fact[model.Delivery] {
	return w.decision.Load().Deliveries[id]
}

// askRoutes asks Connect for the topics of a few routed connectors, those that have waited longest.
func (w *kafkaWatch) askRoutes(ctx context.Context) time.Duration {
	const atOnce, pause = 20, 5 * time.Second
	due := slices.DeleteFunc(w.fleet().Connectors, func(c topics.Connector) bool { return !c.Routed })
	slices.SortFunc(due, func(a, b topics.Connector) int { return w.routed[a.ID].Compare(w.routed[b.ID]) })
	asked := map[model.ConnectorID]time.Time{}
	for i, c := range due {
		if asked[c.ID] = w.routed[c.ID]; i < atOnce {
			asked[c.ID] = time.Now()
		}
	}
	w.routed = asked
	each(due[:min(atOnce, len(due))], func(c topics.Connector) {
		_, name := c.ID.Split()
		// Until Connect answers, the connector's delivery says that its topics are not known.
		if names, err := w.connect.client.Topics(ctx, name); err == nil {
			w.locked(func() { w.memory.Route(c.ID, names) })
		}
	})
	return pause
}
