package rules_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

const (
	// saveEvery outlasts the longest time between two saves.
	saveEvery = 35 * time.Second
	// instant separates a reading, the decision on it, and the requests that follow.
	instant = time.Millisecond
)

// journal is what outlives the daemon.
type journal struct {
	stored  []byte
	fault   *model.Fault
	notices []model.Notice
	writes  []model.Request
	notes   []rules.Note
	actions []model.Record
	// programs are the hooks and restart commands that were run.
	programs []model.HookCall
	// story is all of that in order, for a failed test to show.
	story []string
}

// daemon feeds Decide and carries out its requests, as the monitor does.
type daemon struct {
	w           *world
	memory      rules.Memory
	facts       map[model.ConnectorID]*model.ConnectorFacts
	cataloguers map[*host]*cataloguer
	writes      map[model.HostID]model.Fact[model.Scan]
	listed      time.Time
	saved       time.Time
	storeFault  *model.Fault
	commands    []model.Command
	draining    bool
	ordersOnly  bool
	decision    rules.Decision
	// last is the last look, and looked its time.
	last   model.Facts
	looked time.Time
}

// startDaemon replaces any running daemon as kill -9 does: only what was stored survives.
func (w *world) startDaemon() {
	w.daemon = &daemon{w: w, facts: map[model.ConnectorID]*model.ConnectorFacts{}, cataloguers: map[*host]*cataloguer{}, writes: map[model.HostID]model.Fact[model.Scan]{}}
	w.tell("cdcwatch starts")
	if w.journal.stored != nil {
		if err := json.Unmarshal(w.journal.stored, &w.daemon.memory); err != nil {
			w.t.Fatal(err)
		}
	}
}

// forget starts a cdcwatch that has never run.
func (w *world) forget() {
	w.journal.stored = nil
	w.startDaemon()
}

func (w *world) tell(format string, args ...any) {
	w.journal.story = append(w.journal.story, w.now.Format("15:04:05.00 ")+fmt.Sprintf(format, args...))
}

func (w *world) command(kind model.CommandKind, c *connector, waive ...model.Gate) {
	w.daemon.commands = append(w.daemon.commands, model.Command{Kind: kind, Name: c.Name, Connector: c.ID, Waive: waive})
}

func (w *world) orderRepair(c *connector) {
	w.daemon.commands = append(w.daemon.commands, model.Command{Kind: model.CommandMove, Name: c.Name, Connector: c.ID, Repair: true})
}

func (d *daemon) step() {
	w := d.w
	facts := d.look()
	if d.rests(facts) {
		return
	}
	facts.Rested = max(0, w.now.Sub(d.looked)-tick)
	d.decision = rules.Decide(&d.memory, facts, w.policy, w.now.Add(2*instant))
	d.commands, d.last, d.looked = nil, facts, w.now
	for _, note := range d.decision.Notes {
		w.journal.notes = append(w.journal.notes, note)
		w.tell("  %s: %s: %s", note.Connector, note.Message, note.Detail)
	}
	for _, action := range d.decision.Actions {
		w.journal.actions = append(w.journal.actions, action)
		w.tell("  %s: %s: %s", action.Subject, action.Code, action.Summary)
	}
	for _, notice := range d.decision.Notices {
		w.journal.notices = append(w.journal.notices, notice)
		w.tell("%s %s %s: %s", notice.Status, notice.Code, notice.Subject, notice.Summary)
	}
	if d.decision.Store || d.storeFault != nil || w.now.Sub(d.saved) > d.decision.SaveEvery() {
		d.save()
	}
	for _, request := range d.decision.Requests {
		if !request.Kind.Acts() || d.storeFault == nil {
			d.send(request)
		}
	}
	for _, query := range d.decision.Searches {
		d.search(query)
	}
	d.refreshCatalogs()
}

// rests reports whether a pulse takes the place of this look, and finds nothing.
func (d *daemon) rests(facts model.Facts) bool {
	rested := d.w.now.Sub(d.looked)
	var connectors []*model.ConnectorFacts
	for i := range facts.Connectors {
		connectors = append(connectors, &facts.Connectors[i])
	}
	if rested >= d.decision.Rest || len(d.commands) > 0 || d.draining || d.memory.Stirs(connectors, facts.Catalogs, facts.Holds) {
		return false
	}
	for address, was := range d.last.Servers {
		now, asked := facts.Servers[address], was.Known() && (!was.Value.ReadOnly || rested%time.Second == 0)
		if asked && (!now.Known() || now.Value.ReadOnly != was.Value.ReadOnly || now.Value.MHASwitching != was.Value.MHASwitching || now.Value.MHAWatching != was.Value.MHAWatching) {
			return false
		}
	}
	return maps.EqualFunc(d.last.Names, facts.Names, func(a, b model.Fact[model.Resolution]) bool {
		return slices.Equal(a.Value.Addresses, b.Value.Addresses)
	})
}

func (d *daemon) save() {
	if d.saved, d.storeFault = d.w.now, d.w.journal.fault; d.storeFault != nil {
		return
	}
	stored, err := json.Marshal(&d.memory)
	if err != nil {
		d.w.t.Fatal(err)
	}
	d.w.journal.stored = stored
}

func (d *daemon) look() model.Facts {
	w, at := d.w, d.w.now.Add(instant)
	facts := model.Facts{
		Names: map[string]model.Fact[model.Resolution]{}, Servers: map[string]model.Fact[model.Server]{},
		Commands: d.commands, StoreFault: d.storeFault, Draining: d.draining, Catalogs: d.catalogs(), Writes: d.writes,
		Holds: w.holds, Turns: w.turns, OrdersOnly: d.ordersOnly,
	}
	for _, name := range slices.Concat(w.policy.Names(), w.policy.Hosts, slices.Collect(maps.Keys(d.memory.Topology.Addresses))) {
		d.follow(name, facts, at)
	}
	if w.worker.listFault != nil {
		facts.Unlisted = map[string]bool{"main": true}
	}
	list := w.now.Sub(d.listed) >= time.Second
	if list {
		d.listed = w.now
	}
	for _, c := range w.connectors {
		if list {
			if d.facts[c.ID] == nil {
				d.facts[c.ID] = &model.ConnectorFacts{}
			}
			known := d.facts[c.ID]
			known.Connector, known.Policy, known.Status = c.Connector, c.policy, answer(c.status, w.now, w.worker.listFault)
			if w.worker.listFault == nil {
				known.Listed, known.Halt = w.now, c.haltListed()
			}
		}
		if known := d.facts[c.ID]; known != nil && c.ID.Foreign() {
			known.Status = answer(model.Status{Connector: model.Running, Task: model.Running}, w.now, nil)
			facts.Connectors = append(facts.Connectors, *known)
		} else if known != nil {
			known.Delivery = w.delivery(c)
			facts.Connectors = append(facts.Connectors, *known)
		}
	}
	return facts
}

// follow resolves a name, reads its hosts, and goes on to their sources.
func (d *daemon) follow(name string, facts model.Facts, at time.Time) {
	if _, asked := facts.Names[name]; asked {
		return
	}
	hosts, resolution := d.w.resolve(name), model.Resolution{TTL: nameTTL}
	if name == d.w.silentName {
		facts.Names[name] = answer(resolution, at, timeout())
		return
	} else if len(hosts) == 0 {
		facts.Names[name] = answer(resolution, at, &model.Fault{Kind: model.Rejected, Text: "no such name"})
		return
	}
	for _, h := range hosts {
		resolution.Addresses = append(resolution.Addresses, h.address)
	}
	if name == masterName && d.w.floating || name == virtualIP {
		resolution.Addresses = []string{virtualIP}
	}
	facts.Names[name] = answer(resolution, at, nil)
	for i, address := range resolution.Addresses {
		if _, asked := facts.Servers[address]; !asked {
			facts.Servers[address] = hosts[i].read(at)
		}
		for _, link := range facts.Servers[address].Value.Links {
			d.follow(link.Source, facts, at)
		}
	}
}

func answer[T any](value T, at time.Time, fault *model.Fault) model.Fact[T] {
	if fault != nil {
		return model.Fact[T]{At: at, Fault: fault}
	}
	return model.Fact[T]{Value: value, At: at}
}

// call is a request on its way. It arrives even if its daemon is killed meanwhile.
type call struct {
	model.Request
	from      *daemon
	sent, due time.Time
}

func (d *daemon) send(request model.Request) {
	w := d.w
	if slices.ContainsFunc(w.calls, func(c call) bool { return c.from == d && c.Kind == request.Kind && c.Connector == request.Connector }) {
		return
	}
	sent := call{request, d, w.now.Add(3 * instant), w.now.Add(w.worker.latency())}
	if !sent.due.After(w.now) {
		d.execute(sent)
		return
	}
	facts := d.facts[request.Connector]
	w.calls, facts.Writing = append(w.calls, sent), facts.Writing || request.Kind.Writes()
}

func (w *world) deliverCalls() {
	w.calls = slices.DeleteFunc(w.calls, func(c call) bool {
		due := !c.due.After(w.now)
		if due {
			c.from.execute(c)
		}
		return due
	})
}

func (d *daemon) execute(request call) {
	w, at, facts := d.w, request.sent, d.facts[request.Connector]
	c := w.connectors[slices.IndexFunc(w.connectors, func(c *connector) bool { return c.ID == request.Connector })]
	if request.Hook.Event != "" {
		w.journal.programs = append(w.journal.programs, request.Hook)
	} else if c.ID.Foreign() {
		w.fatalf("%s was asked of a reader that nobody can be asked about", request.Kind)
	}
	switch request.Kind {
	case model.RunHook:
		facts.Hook = model.Fact[model.HookEvent]{Value: request.Hook.Event, At: at, Fault: w.hookFaults[request.Hook.Event]}
	case model.ReadOffset:
		facts.Offset = answer(c.committed, at, w.worker.offsetFault)
		fallthrough
	case model.ReadStatus:
		if at.After(facts.Status.At) {
			facts.Status = answer(c.status, at, w.worker.listFault)
		}
	case model.ReadHistory:
		facts.HistoryState = answer(c.topic(request.Settings.Topic).state(), at, w.worker.historyFault)
		facts.History = answer(c.fold(request.Settings.Topic), at, w.worker.historyFault)
		facts.History.Value.Topic = request.Settings.Topic
	case model.ProbeWorker:
		facts.Worker = answer(facts.Status.Value.Worker, at, nil)
		if w.worker.dead || w.worker.unroutable {
			facts.Worker.Fault = &model.Fault{Kind: model.Refused, Text: "connection refused"}
		}
		if w.worker.cutOff {
			facts.Worker.Fault = timeout()
		}
	case model.WalkBinlogs:
		facts.Walks = answer(d.walk(request.Walks), at, nil)
	case model.ScanBinlogs:
		facts.Scans = facts.Scans.With(d.scan(c, request))
	default:
		facts.Reply, facts.Writing = model.Fact[struct{}]{At: at, Took: w.now.Add(4 * instant).Sub(at), Fault: d.write(c, request.Request)}, false
	}
}

func (d *daemon) walk(questions []model.Walk) (walks []model.Walk) {
	for _, walk := range questions {
		walks = append(walks, d.w.resolve(walk.Address)[0].walk(walk))
	}
	return walks
}

func (d *daemon) scan(c *connector, request call) (scans model.Scans) {
	for _, query := range request.Scans {
		scan, fault := d.w.resolve(query.Address)[0].scan(query, c.captures)
		scans = append(scans, model.Fact[model.Scan]{Value: scan, At: request.sent, Took: d.w.now.Add(4 * instant).Sub(request.sent), Fault: fault})
	}
	return scans
}

func (d *daemon) write(c *connector, request model.Request) *model.Fault {
	w := d.w
	w.journal.writes = append(w.journal.writes, request)
	w.tell("  %s: -> %s", c.Name, request.Kind)
	if known := d.facts[c.ID]; request.Kind == model.EditConfig && (known.RestDigest != c.RestDigest || known.Settings != c.Settings) {
		return conflict()
	}
	perform := func() *model.Fault { return c.perform(request) }
	if w.worker.intercept != nil {
		return w.worker.intercept(request, perform)
	}
	return perform()
}
