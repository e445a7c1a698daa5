package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/dns"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
	"cdcwatch/monitor/rules/topology"
	"cdcwatch/mysql"
	"cdcwatch/mysql/binlog"
)

const (
	// relogin is how often an address behind a name gets a fresh login: it may be a virtual IP or a proxy.
	relogin = time.Second
	// discoveries bounds how many steps from name to host to its source one look follows.
	discoveries = 6
	// dumpLife outlasts the longest binlog read.
	dumpLife = 90 * time.Second
)

// hosts looks at one cluster's names and servers.
type hosts struct {
	policy   model.ClusterPolicy
	login    mysql.Login
	resolver *dns.Resolver
	names    map[string]*name
	servers  map[string]*server
	pulses

	// territory and trusted are read by other goroutines.
	territory atomic.Pointer[rules.Territory]
	trusted   atomic.Pointer[[]string]
	// dumps holds the ownDump of each recent binlog read. A connector may share cdcwatch's MySQL user.
	dumps sync.Map
}

type ownDump struct {
	host model.HostID
	id   uint64
}

type server struct {
	probe[model.Server]
	client *mysql.Client
	// line is held by whoever uses client: a pulse or a reading.
	line sync.Mutex
	// answered and writable are as of the last look.
	answered, writable bool
}

type name struct {
	probe[model.Resolution]
	*dns.Name
}

// close waits for no pulse that is under way.
func (s *server) close() {
	locked := func() {
		defer s.line.Unlock()
		s.client.Close()
	}
	if s.line.TryLock() {
		locked()
		return
	}
	go func() {
		s.line.Lock()
		locked()
	}()
}

func (s *server) unchanged() bool {
	s.line.Lock()
	defer s.line.Unlock()
	return s.client.Unchanged(silence)
}

// round is one look's questions.
type round struct {
	names     map[string]bool
	addresses map[string]bool
}

// look asks every name and server at once, and then those that the answers point to.
func (h *hosts) look(ctx context.Context, memory *topology.Memory, connectors []model.ConnectorFacts, patience time.Duration) model.Facts {
	var users, dialled []string
	for _, c := range connectors {
		users, dialled = append(users, c.User), append(dialled, c.Dials)
	}
	slices.Sort(users)
	slices.Sort(dialled)
	h.dialled = slices.Compact(dialled)
	rested := h.wake()
	question := mysql.Question{Users: slices.Compact(users), Routine: h.routine}
	outdated := rested+h.queued > slowPulse
	h.routine, h.queued = false, 0

	asked, wanted := round{map[string]bool{}, map[string]bool{}}, round{}
	for range discoveries {
		wanted = h.wanted(memory, h.dialled)
		began, lookups, readings, fresh := time.Now(), new(sync.WaitGroup), new(sync.WaitGroup), false
		for name := range wanted.names {
			if !asked.names[name] {
				asked.names[name], fresh = true, true
				h.askName(ctx, lookups, name)
			}
		}
		for address, mayMove := range wanted.addresses {
			if !asked.addresses[address] {
				asked.addresses[address], fresh = true, true
				h.askServer(ctx, readings, address, question, mayMove)
			}
		}
		if !fresh {
			break
		}
		// After a long pause the readings before these are too old to stand in for them.
		if outdated {
			await(readings, silence)
		} else {
			await(readings, patience)
		}
		await(lookups, patience-time.Since(began))
	}
	h.keepOnly(wanted)
	facts := h.facts()
	facts.Rested = rested
	return facts
}

// wanted lists the names to resolve and the addresses to log in to, with whether each may move between
// hosts. A name that only a connector dials is resolved, but its addresses never get the cluster's login.
func (h *hosts) wanted(memory *topology.Memory, dialled []string) round {
	wanted := round{map[string]bool{}, map[string]bool{}}
	follow := func(name string, mayMove bool) {
		wanted.names[name] = true
		if p := h.names[name]; p != nil {
			for _, address := range p.latest().Value.Addresses {
				wanted.addresses[address] = mayMove
			}
		}
	}
	for address := range memory.Addresses {
		wanted.addresses[address] = false
	}
	for _, s := range h.servers {
		for _, link := range s.latest().Value.Links {
			follow(link.Source, false)
		}
	}
	for _, name := range h.policy.Names() {
		follow(name, true)
	}
	for _, name := range h.policy.Hosts {
		follow(name, false)
	}
	h.trust(wanted.names)
	for _, name := range dialled {
		wanted.names[name] = true
	}
	return wanted
}

// trust adds to the names that a host's certificate may carry. It keeps old ones, as hosts are kept.
func (h *hosts) trust(names map[string]bool) {
	trusted := *h.trusted.Load()
	for name := range names {
		if host, _ := model.SplitEndpoint(name); !slices.Contains(trusted, host) {
			trusted = append(slices.Clip(trusted), host)
		}
	}
	h.trusted.Store(&trusted)
}

func (h *hosts) askName(ctx context.Context, questions *sync.WaitGroup, endpoint string) {
	if h.names[endpoint] == nil {
		h.names[endpoint] = &name{Name: h.resolver.Follow(endpoint)}
	}
	h.names[endpoint].start(ctx, questions, h.names[endpoint].Resolve)
}

func (h *hosts) loginAt(address string) mysql.Login {
	login := h.login
	ip, _ := model.SplitEndpoint(address)
	login.TLS = mysql.TrustNames(login.TLS, func() []string { return append(slices.Clip(*h.trusted.Load()), ip) })
	return login
}

func (h *hosts) binlogFor(query model.ScanQuery) binlog.Source {
	login := h.loginAt(query.Address)
	return binlog.Source{User: login.User, Password: login.Password, TLS: login.TLS, Announce: func(id uint64) {
		h.dumps.Store(ownDump{query.From.Host, id}, true)
		time.AfterFunc(dumpLife, func() { h.dumps.Delete(ownDump{query.From.Host, id}) })
	}}
}

func (h *hosts) askServer(ctx context.Context, questions *sync.WaitGroup, address string, question mysql.Question, mayMove bool) {
	if h.servers[address] == nil {
		h.servers[address] = &server{client: mysql.NewClient(address, h.loginAt(address))}
	}
	s := h.servers[address]
	if mayMove {
		question.Relogin = relogin
	}
	s.start(ctx, questions, func(ctx context.Context) (model.Server, error) {
		s.line.Lock()
		defer s.line.Unlock()
		server, err := s.client.Read(ctx, question)
		server.Threads = slices.DeleteFunc(server.Threads, func(t model.Thread) bool {
			_, own := h.dumps.Load(ownDump{server.ID, t.ID})
			return own && t.User == h.login.User
		})
		return server, err
	})
}

func (h *hosts) keepOnly(wanted round) {
	for endpoint, n := range h.names {
		if !wanted.names[endpoint] {
			go n.Close()
			delete(h.names, endpoint)
		}
	}
	for address, s := range h.servers {
		if _, keep := wanted.addresses[address]; !keep {
			s.end(s.close)
			delete(h.servers, address)
		}
	}
}

func (h *hosts) close() { h.keepOnly(round{}) }

func (h *hosts) facts() model.Facts {
	facts := model.Facts{Names: make(map[string]model.Fact[model.Resolution], len(h.names)), Servers: make(map[string]model.Fact[model.Server], len(h.servers))}
	h.whole = true
	for endpoint, n := range h.names {
		h.whole = h.whole && !n.overdue()
		facts.Names[endpoint] = n.latest()
	}
	for address, s := range h.servers {
		h.whole = h.whole && !s.overdue()
		reading := s.latest()
		facts.Servers[address], s.answered, s.writable = reading, reading.Known(), reading.Known() && !reading.Value.ReadOnly
	}
	h.territory.Store(&rules.Territory{Policy: h.policy, Addresses: slices.Collect(maps.Keys(h.servers))})
	return facts
}
