package rules

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/placement"
	"cdcwatch/monitor/rules/topology"
)

const (
	// LongRest is the time between two looks at a cluster that is well, and shortRest at one with lasting trouble or without GTID.
	LongRest  = 4 * time.Second
	shortRest = time.Second
	// linger is how long looks stay frequent after a change, since one seldom comes alone.
	linger = 4 * time.Second
)

// rest says how long the next look can wait, unless a pulse or Stirs shows a change first.
func (l *look) rest() time.Duration {
	before := l.memory.gist
	if l.memory.gist = l.gist(); l.Store || len(l.facts.Commands) > 0 || !l.memory.gist.follows(before) {
		l.memory.stirred = l.view.Now
	} else if l.view.Lasted(l.memory.stirred, linger) {
		l.memory.stirred, l.Store = time.Time{}, true // what the change has taught is stored before saves become rare
	}
	if l.Hurry || l.Unstored || l.facts.Draining || !l.memory.stirred.IsZero() || l.memory.Ledger.Pending() {
		return 0
	}
	if slices.ContainsFunc(l.view.All, func(h *topology.Host) bool { return l.within(h.UnhealthySince, placement.Hiccup) }) {
		return 0
	}
	for _, memory := range l.memory.Connectors {
		if l.within(memory.Absent, goneAfter) {
			return 0
		}
	}
	rest := LongRest
	// A pulse asks only hosts that answer, and without GTID each look is a checkpoint.
	if l.view.Unsettled != "" || slices.ContainsFunc(l.view.All, func(h *topology.Host) bool { return !h.Reachable() || !h.Server.GTID }) {
		rest = shortRest
	}
	for _, c := range l.connectors {
		if c.astir() {
			return 0
		}
		// No pulse shows that a stream was cut, and a fence must come well before Debezium dials again.
		if c.Redial > 0 {
			rest = min(rest, c.Redial*2/5)
		}
	}
	return rest
}

// SaveEvery paces the saving of memory that is merely useful, such as a host's last reading.
func (d Decision) SaveEvery() time.Duration {
	if d.Rest == LongRest {
		return 30 * time.Second
	}
	return 10 * time.Second
}

// within reports whether something has begun, and not yet lasted that long.
func (l *look) within(since time.Time, patience time.Duration) bool {
	return !since.IsZero() && !l.view.Lasted(since, patience)
}

// astir reports that something is under way for the connector, or may be at any moment.
func (c *connector) astir() bool {
	lately := func(since time.Time) bool { return c.within(since, flushPatience) }
	return c.Move != nil || c.Order != nil || c.queued || c.Writing || c.Hooks.Before != nil || len(c.scans) > 0 ||
		c.stream == model.StreamStarting || lately(c.Lost) || lately(c.needSince) || lately(c.suspectSince) || lately(c.doubtedSince) && !c.History.At.IsZero() ||
		c.Taint != nil && lately(c.Taint.Since)
}

// Stirs reports whether what is known of the connectors, tables or holds has changed since the last look, in a way that calls for the next.
func (m *Memory) Stirs(connectors []*model.ConnectorFacts, catalogs map[model.HostID]model.Fact[model.Catalog], holds model.Holds) bool {
	for _, c := range connectors {
		// A new offset is weighed against where the hosts are, which must be read soon after it.
		if memory := m.Connectors[c.ID]; memory != nil && c.Offset.Known() && !c.Offset.Value.Same(memory.offsetSeen) {
			return true
		}
	}
	was := m.gist.news
	return !slices.EqualFunc(connectors, was.connectors, func(c *model.ConnectorFacts, g connectorGist) bool { return gistOfConnector(c).follows(g) }) ||
		!maps.EqualFunc(catalogs, was.catalogs, func(c model.Fact[model.Catalog], g catalogGist) bool { return gistOfCatalog(c) == g }) ||
		!slices.Equal(holds, was.holds)
}

// gist is a look without its times, positions and offsets, which change while all is well.
type gist struct {
	news
	names map[string][]string
	hosts []hostGist
	links []model.Link
	// threads holds the id of each dump thread.
	threads map[threadKey]bool
}

type hostGist struct {
	id                             model.HostID
	role                           model.Role
	reachable, readOnly, switching bool
	format, rowImage               string
}

type threadKey struct {
	host model.HostID
	id   uint64
}

// news is the part of the gist that comes in between two looks.
type news struct {
	connectors []connectorGist
	catalogs   map[model.HostID]catalogGist
	holds      model.Holds
}

type connectorGist struct {
	id                                      model.ConnectorID
	digest, outage                          string
	status                                  model.Status
	history                                 model.TopicState
	reset                                   time.Time
	hasStatus, hasOffset, hasHistory, alive bool
	offsetUnread, historyUnread             bool
}

// follows takes a first reading that is sound for no change. In a large fleet those trickle in for a minute after a start.
func (g connectorGist) follows(before connectorGist) bool {
	if before.offsetUnread && g.hasOffset {
		before.offsetUnread, before.hasOffset = false, true
	}
	if before.historyUnread && g.hasHistory && g.history.Damage() == "" {
		before.historyUnread, before.hasHistory, before.history = false, true, g.history
	}
	return g == before
}

type catalogGist struct {
	edition         int64
	altering        int
	known, deferred bool
}

func (l *look) gist() gist {
	connectors := make([]*model.ConnectorFacts, len(l.connectors))
	for i, c := range l.connectors {
		connectors[i] = c.ConnectorFacts
	}
	g := gist{news: newsOf(connectors, l.facts.Catalogs, l.facts.Holds), names: make(map[string][]string, len(l.facts.Names)), threads: map[threadKey]bool{}}
	for name, answer := range l.facts.Names {
		g.names[name] = answer.Value.Addresses
	}
	for _, h := range l.view.All {
		g.hosts, g.links = append(g.hosts, hostGist{h.ID, h.Role, h.Reachable(), h.Server.ReadOnly, h.Server.MHASwitching, h.Server.Binlog.Format, h.Server.Binlog.RowImage}), append(g.links, h.Server.Links...)
		for _, thread := range h.Server.Threads {
			// Another binlog reader may come and go all day.
			if len(l.byUser[thread.User]) > 0 {
				g.threads[threadKey{h.ID, thread.ID}] = true
			}
		}
	}
	return g
}

// follows reports that nothing has changed since the other.
func (g gist) follows(other gist) bool {
	return g.news.follows(other.news) && maps.EqualFunc(g.names, other.names, slices.Equal) && slices.Equal(g.hosts, other.hosts) && maps.Equal(g.threads, other.threads) &&
		slices.EqualFunc(g.links, other.links, func(a, b model.Link) bool {
			return a.Source == b.Source && a.Connected == b.Connected && a.Applying == b.Applying && slices.Equal(a.Filters, b.Filters)
		})
}

func gistOfConnector(c *model.ConnectorFacts) connectorGist {
	return connectorGist{
		id: c.ID, digest: c.Digest, outage: c.Delivery.Value.Outage, status: c.Status.Value, history: c.HistoryState.Value,
		reset:     model.Later(c.Delivery.Value.OffsetsReset, c.Delivery.Value.ConfigsReset),
		hasStatus: c.Status.Known(), hasOffset: c.Offset.Known() && c.Offset.Value.Exists(), hasHistory: c.History.Known(), alive: c.Worker.Fault == nil,
		offsetUnread: c.Offset.At.IsZero(), historyUnread: c.History.At.IsZero(),
	}
}

func gistOfCatalog(c model.Fact[model.Catalog]) catalogGist {
	return catalogGist{c.Value.Edition, len(c.Value.Altering), c.Known(), c.Value.Deferred}
}

func newsOf(connectors []*model.ConnectorFacts, catalogs map[model.HostID]model.Fact[model.Catalog], holds model.Holds) news {
	n := news{make([]connectorGist, len(connectors)), make(map[model.HostID]catalogGist, len(catalogs)), holds}
	for i, c := range connectors {
		n.connectors[i] = gistOfConnector(c)
	}
	for id, catalog := range catalogs {
		n.catalogs[id] = gistOfCatalog(catalog)
	}
	return n
}

func (n news) follows(other news) bool {
	return slices.EqualFunc(n.connectors, other.connectors, connectorGist.follows) && maps.Equal(n.catalogs, other.catalogs) && slices.Equal(n.holds, other.holds)
}
