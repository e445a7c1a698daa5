package monitor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
	"cdcwatch/monitor/rules/ledger"
	"cdcwatch/mysql"
)

const (
	// hurried is the time between looks while a move's next step is due.
	hurried = 40 * time.Millisecond
	// settleRounds covers a single look's chain of questions: offset, history, binlogs of up to three hosts, then the verdict.
	settleRounds = 7
	// scanners bounds the binlog reads that one cluster gets at once.
	scanners = 4
)

// cluster is the loop of one MySQL cluster. Only that loop touches its fields, except the atomic ones.
type cluster struct {
	monitor  *Monitor
	hosts    *hosts
	lap      *lap
	phase    time.Duration
	seat     *seat
	memory   rules.Memory
	readers  []configs.Reader
	catalogs catalogs
	scanners slots
	writes   map[model.HostID]model.Fact[model.Scan]

	connectors map[model.ConnectorID]*connectorState
	// answers carries the outcome of each request back to the loop. inFlight counts those under way.
	answers  chan func()
	inFlight int
	commands chan pendingCommand
	pending  []pendingCommand

	// lookBegan is when the single look that is under way began. It checks each catalog once.
	lookBegan  time.Time
	saved      time.Time
	glimpse    uint64
	storeFault *model.Fault
	decision   atomic.Pointer[rules.Decision]
}

type pendingCommand struct {
	model.Command
	done chan error
}

func newCluster(m *Monitor, settings configs.Cluster) *cluster {
	h := &hosts{
		policy: m.config.Policy(settings), resolver: m.resolver,
		login: mysql.Login{User: settings.User, Password: string(settings.Password), TLS: settings.TLS.Config()},
		names: map[string]*name{}, servers: map[string]*server{}, pulses: pulses{changed: make(chan struct{}, 1)},
	}
	h.trusted.Store(&[]string{})
	c := &cluster{
		monitor: m, hosts: h, readers: settings.Readers, lap: m.newLap(settings.Name, stuck), catalogs: catalogs{hosts: h, readers: map[model.HostID]*catalogReader{}}, scanners: make(slots, scanners),
		writes: map[model.HostID]model.Fact[model.Scan]{}, connectors: map[model.ConnectorID]*connectorState{}, answers: make(chan func(), 64), commands: make(chan pendingCommand),
	}
	c.seat = m.newSeat("cluster/"+settings.Name, c.load, c.show)
	c.seat.obey = c.obey
	return c
}

func (c *cluster) run(ctx context.Context) {
	defer c.close()
	for ctx.Err() == nil {
		d := c.decision.Load()
		if c.monitor.draining.Load() && !d.Moving {
			break
		}
		leave := func() {}
		if urgent := c.pause(ctx, d); !urgent && !d.Moving && len(c.pending) == 0 {
			leave = c.lineUp(ctx)
		}
		if !c.standBy(ctx) {
			break
		}
		c.step(ctx, glance)
		leave()
	}
	last := *c.decision.Load()
	last.Notices, last.Actions = nil, nil
	c.save(&last)
}

func (c *cluster) looked() bool { return !c.decision.Load().Cluster.LookedAt.IsZero() }

// pause lasts from a decision until the next look, and reports whether that one cannot wait for others.
func (c *cluster) pause(ctx context.Context, d *rules.Decision) (urgent bool) {
	switch interval := c.monitor.config.Interval; {
	case d.Hurry:
		c.wait(ctx, time.After(hurried), true)
	case d.Rest > interval && c.hosts.whole:
		return c.rest(ctx, d.Rest)
	default:
		c.wait(ctx, time.After(interval), false)
	}
	return d.Hurry
}

func (c *cluster) close() {
	c.hosts.close()
	c.catalogs.close()
}

// beside runs a question beside the loop. What it returns records the answer, and is called by the loop.
func (c *cluster) beside(ctx context.Context, ask func() (record func())) {
	c.inFlight++
	go func() {
		record := ask()
		select {
		case c.answers <- func() { record(); c.inFlight-- }:
		case <-ctx.Done():
		}
	}()
}

// wait takes in answers until the next look is due. In a hurry, any answer makes it due.
func (c *cluster) wait(ctx context.Context, due <-chan time.Time, hurry bool) {
	for {
		select {
		case apply := <-c.answers:
			if apply(); !hurry || len(c.answers) > 0 {
				continue
			}
		case command := <-c.commands:
			c.pending = append(c.pending, command)
		case <-due:
		case <-c.seat.changed():
		case <-ctx.Done():
		}
		return
	}
}

// step is one turn of observe, decide, store, act.
func (c *cluster) step(ctx context.Context, patience time.Duration) {
	live, unlisted := c.gatherConnectors()
	connectors := make([]model.ConnectorFacts, len(live))
	for i, known := range live {
		connectors[i] = *known // the rules change them
	}
	facts := c.hosts.look(ctx, &c.memory.Topology, connectors, patience)
	if ctx.Err() != nil && c.looked() {
		return // questions that were cut short say nothing about the servers
	}
	facts.Connectors, facts.Unlisted, facts.StoreFault = connectors, unlisted, c.storeFault
	c.catalogs.follow(live)
	facts.Catalogs, facts.Writes = c.catalogs.facts(), c.writes
	facts.Draining, facts.OrdersOnly = c.monitor.draining.Load(), c.monitor.ordersOnly
	facts.Supposed = c.monitor.supposed
	for _, command := range c.pending {
		facts.Commands = append(facts.Commands, command.Command)
	}
	policy := c.hosts.policy
	policy.OneLook = c.monitor.journal == nil

	holds, done := c.monitor.steward.steady()
	defer done()
	facts.Holds = holds

	d := c.decide(facts, policy)

	if !policy.OneLook && (c.showsMore(&d) || d.Store || c.storeFault != nil && c.storeFault.Kind != model.Unshared || time.Since(c.saved) > d.SaveEvery()) {
		c.save(&d)
	}
	for _, note := range d.Notes {
		c.monitor.log.Info(note.Message, "connector", note.Connector, "detail", note.Detail)
	}
	for _, request := range d.Requests {
		if !request.Kind.Acts() || c.storeFault == nil && !policy.OneLook && c.seat.mayAct(holds) && c.rivalry() == "" {
			c.execute(ctx, request)
		}
	}
	for _, query := range d.Searches {
		c.search(ctx, query, c.catalogs.captures)
	}
	every, wanted := catalogEvery, time.Time{}
	if policy.OneLook {
		every = time.Since(c.lookBegan)
	} else if d.Hurry {
		every, wanted = catalogHurried, d.TablesWanted
	}
	c.refreshCatalogs(ctx, every, wanted)
	c.decision.Store(&d)
	c.lap.done()
	for _, command := range c.pending {
		if c.storeFault != nil {
			command.done <- errors.New("the command cannot be stored: " + c.storeFault.Text)
		}
		close(command.done)
	}
	c.pending = nil
}

// decide has every free turn for that moment. A loop that finds none asks again at its next look.
func (c *cluster) decide(facts model.Facts, policy model.ClusterPolicy) rules.Decision {
	facts.Turns = map[string]int{}
	for _, connect := range c.monitor.connects {
		facts.Turns[connect.settings.Name] = connect.turns.lend(c)
	}
	d := rules.Decide(&c.memory, facts, policy, time.Now())
	for _, connect := range c.monitor.connects {
		connect.turns.keep(c, d.Turns[connect.settings.Name])
	}
	return d
}

func (c *cluster) save(d *rules.Decision) {
	c.saved, c.storeFault = time.Now(), model.FaultOf(c.seat.save(&c.memory, c.view(d), d.Notices, d.Actions))
}

// settle looks until the rules have nothing more to ask.
func (c *cluster) settle(ctx context.Context) {
	c.lookBegan = time.Now()
	for round := range settleRounds {
		c.memory.Ledger = ledger.Ledger{} // only the last verdict counts
		leave := c.monitor.queue.enter()
		c.step(ctx, silence)
		if leave(); c.inFlight == 0 || round == settleRounds-1 {
			return
		}
		for c.inFlight > 0 {
			select {
			case apply := <-c.answers:
				apply()
			case <-ctx.Done():
				return
			}
		}
	}
}

func (c *cluster) command(ctx context.Context, command model.Command) error {
	pending := pendingCommand{command, make(chan error, 1)}
	select {
	case c.commands <- pending:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-pending.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
