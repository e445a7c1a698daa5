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
	// holdLogin is how long any other connection is held.
	holdLogin = time.Hour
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
	names    map[string]*probe[model.Resolution]
	servers  map[string]*server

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
	users = slices.Compact(users)

	asked, wanted := round{map[string]bool{}, map[string]bool{}}, round{}
	for range discoveries {
		wanted = h.wanted(memory, dialled)
		questions, fresh := new(sync.WaitGroup), false
		for name := range wanted.names {
			if !asked.names[name] {
				asked.names[name], fresh = true, true
				h.askName(ctx, questions, name)
			}
		}
		for address, mayMove := range wanted.addresses {
			if !asked.addresses[address] {
				asked.addresses[address], fresh = true, true
				h.askServer(ctx, questions, address, users, mayMove)
			}
		}
		if !fresh {
			break
		}
		await(questions, patience)
	}
	h.keepOnly(wanted)
	return h.facts()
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

func (h *hosts) askName(ctx context.Context, questions *sync.WaitGroup, name string) {
	if h.names[name] == nil {
		h.names[name] = &probe[model.Resolution]{}
	}
	h.names[name].start(ctx, questions, func(ctx context.Context) (model.Resolution, error) { return h.resolver.Resolve(ctx, name) })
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

func (h *hosts) askServer(ctx context.Context, questions *sync.WaitGroup, address string, users []string, mayMove bool) {
	if h.servers[address] == nil {
		h.servers[address] = &server{client: mysql.NewClient(address, h.loginAt(address))}
	}
	s, maxAge := h.servers[address], holdLogin
	if mayMove {
		maxAge = relogin
	}
	s.start(ctx, questions, func(ctx context.Context) (model.Server, error) {
		server, err := s.client.Read(ctx, users, maxAge)
		server.Threads = slices.DeleteFunc(server.Threads, func(t model.Thread) bool {
			_, own := h.dumps.Load(ownDump{server.ID, t.ID})
			return own && t.User == h.login.User
		})
		return server, err
	})
}

func (h *hosts) keepOnly(wanted round) {
	maps.DeleteFunc(h.names, func(name string, _ *probe[model.Resolution]) bool { return !wanted.names[name] })
	for address, s := range h.servers {
		if _, keep := wanted.addresses[address]; !keep {
			s.end(s.client.Close)
			delete(h.servers, address)
		}
	}
}

func (h *hosts) close() { h.keepOnly(round{}) }

func (h *hosts) facts() model.Facts {
	facts := model.Facts{Names: make(map[string]model.Fact[model.Resolution], len(h.names)), Servers: make(map[string]model.Fact[model.Server], len(h.servers))}
	for name, p := range h.names {
		facts.Names[name] = p.latest()
	}
	for address, s := range h.servers {
		facts.Servers[address] = s.latest()
	}
	h.territory.Store(&rules.Territory{Policy: h.policy, Addresses: slices.Collect(maps.Keys(h.servers))})
	return facts
}
