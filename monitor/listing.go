package monitor

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/kafka/broker"
	"cdcwatch/kafka/connect"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
	"cdcwatch/monitor/rules/ledger"
)

const (
	listEvery     = time.Second
	versionsEvery = time.Minute
	// readers bounds the reads of offsets, and those of topics, that one Connect cluster gets at once.
	readers = 16
)

// slots bounds how many things happen at once.
type slots chan struct{}

// take waits for a slot, and returns what gives it back.
func (s slots) take() func() {
	s <- struct{}{}
	return func() { <-s }
}

// connectCluster is the loop that lists one Connect cluster's connectors and matches them to MySQL clusters.
type connectCluster struct {
	monitor  *Monitor
	settings configs.Connect
	client   *connect.Client
	kafka    broker.Access
	watch    *kafkaWatch
	lap      *lap
	seat     *seat
	turns    turns

	// histories holds the connections over which schema histories are read.
	histories *broker.Pool
	readers   map[model.RequestKind]slots
	// edited asks for a listing at once.
	edited chan struct{}

	versions   connect.Versions
	versionsAt time.Time
	aliases    map[string]*probe[model.Resolution]
	ledger     ledger.Ledger

	listing  atomic.Pointer[listing]
	decision atomic.Pointer[rules.Decision]
}

// listing is one answer to "which connectors are there?". After a fault it keeps the last known entries.
type listing struct {
	// answered is when the last question that got an answer was asked.
	asked, answered time.Time
	took            time.Duration
	fault           *model.Fault
	byName          map[string]*entry
	byCluster       map[string][]*entry
	// kafkaCluster is the id of the Kafka cluster that the workers use.
	kafkaCluster string
}

func newConnectCluster(m *Monitor, settings configs.Connect) (*connectCluster, error) {
	options := connect.Options{URLs: settings.URLs, TLS: settings.TLS.Config()}
	if settings.Token != "" {
		options.Authorization = "Bearer " + string(settings.Token)
	} else if settings.User != "" {
		options.Authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(settings.User+":"+string(settings.Password)))
	}
	access, err := settings.Kafka.Access()
	if err != nil {
		return nil, fmt.Errorf("connect %s: kafka: %w", settings.Name, err)
	}
	c := &connectCluster{monitor: m, settings: settings, client: connect.New(options), kafka: access, histories: broker.NewPool(access), edited: make(chan struct{}, 1)}
	c.readers = map[model.RequestKind]slots{model.ReadOffset: make(slots, readers), model.ReadHistory: make(slots, readers)}
	c.turns.free, c.turns.taken = *settings.MaxMoves, map[*cluster]int{}
	// A listing waits for each worker in turn.
	c.watch, c.lap = newKafkaWatch(c), m.newLap(settings.Name, time.Duration(1+len(settings.URLs))*time.Minute)
	c.listing.Store(&listing{})
	c.seat = m.newSeat("connect/"+settings.Name, func(from Memories) error {
		c.ledger = ledger.Ledger{}
		return from.Load(c.seat.key, &c.ledger)
	}, func(v view) { c.decision.Store(&rules.Decision{Findings: v.Findings, Connectors: v.Connectors}) })
	return c, nil
}

func (c *connectCluster) run(ctx context.Context) {
	for ticks := time.Tick(listEvery); ; {
		select {
		case <-ticks:
		case <-c.edited:
		case <-ctx.Done():
			return
		}
		c.list(ctx)
	}
}

func (c *connectCluster) listSoon() {
	select {
	case c.edited <- struct{}{}:
	default:
	}
}

func (c *connectCluster) list(ctx context.Context) {
	last := c.listing.Load()
	next := &listing{asked: time.Now(), answered: last.answered, byName: last.byName, byCluster: last.byCluster}
	connectors, err := c.client.List(ctx)
	next.took, next.fault = time.Since(next.asked), model.FaultOf(err)
	if ctx.Err() != nil && !last.asked.IsZero() {
		return
	}
	if err == nil {
		next.answered = next.asked
		reread := c.readVersions(ctx)
		if entries := c.describe(connectors, last, reread); last.byCluster == nil || !maps.Equal(entries, last.byName) {
			next.byName, next.byCluster = entries, c.match(ctx, entries)
		}
	}
	next.kafkaCluster = c.versions.KafkaCluster
	c.listing.Store(next)
	defer c.lap.done()
	onDuty, anew := c.seat.take()
	if !onDuty {
		return
	}
	var unmatched []model.ConnectorFacts
	for _, e := range next.byCluster[""] {
		unmatched = append(unmatched, model.ConnectorFacts{Connector: e.Connector, Policy: e.policy, Status: model.Fact[model.Status]{Value: e.status}})
	}
	d := rules.DecideConnect(&c.ledger, c.settings.Name, next.fault, unmatched, c.deadWorkers(next), c.monitor.journal == nil, time.Now())
	if c.monitor.journal != nil && (d.Store || anew || c.monitor.team != nil && !reflect.DeepEqual(d.Connectors, c.decision.Load().Connectors)) {
		// A failure costs a repeated alert after a restart at worst, and the clusters report it.
		_ = c.seat.save(&c.ledger, view{Findings: d.Findings, Connectors: d.Connectors}, d.Notices, nil)
	}
	c.decision.Store(&d)
}

// deadWorkers counts the connectors of each worker that a cluster's loop has found down.
func (c *connectCluster) deadWorkers(l *listing) map[string]int {
	dead := map[string]int{}
	for _, cluster := range c.monitor.clusters {
		if d := cluster.decision.Load(); d != nil {
			for _, worker := range d.DeadWorkers {
				if worker.Connect == c.settings.Name {
					dead[worker.ID] = 0
				}
			}
		}
	}
	if len(dead) == 0 {
		return nil
	}
	for _, e := range l.byName {
		if _, down := dead[e.status.Worker]; down {
			dead[e.status.Worker]++
		}
	}
	return dead
}

// readVersions reports whether it has read them anew.
func (c *connectCluster) readVersions(ctx context.Context) bool {
	if time.Since(c.versionsAt) < versionsEvery {
		return false
	}
	// What could not be read stays as it was, or unknown, and the gates allow for that.
	versions, _ := c.client.Versions(ctx)
	if versions.Connect != "" {
		c.versions, c.versionsAt = versions, time.Now()
	}
	return versions.Connect != ""
}
