package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/dns"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/pubsub"
	"cdcwatch/mysql"
	"cdcwatch/redis"
)

// redisNodes looks at the names, Sentinels and nodes of one Redis name.
type redisNodes struct {
	settings  configs.Redis
	resolver  *dns.Resolver
	names     askers[*dns.Resolver, model.Resolution]
	sentinels askers[*redis.Sentinel, model.SentinelView]
	nodes     askers[*redis.Client, model.RedisNode]
	// trusted holds the names that a certificate may carry. Connections read it.
	trusted atomic.Pointer[[]string]
}

// askers holds a client and its question for each name or address.
type askers[C, T any] map[string]*asker[C, T]

type asker[C, T any] struct {
	probe[T]
	client C
	// asked is set once this look has put its question.
	asked bool
}

// ask puts this look's question to those that have not had it, and reports whether there were any.
func (a askers[C, T]) ask(ctx context.Context, round *sync.WaitGroup, keys []string, open func(key string) C, question func(context.Context, C, string) (T, error)) (fresh bool) {
	for _, key := range keys {
		if a[key] == nil {
			a[key] = &asker[C, T]{client: open(key)}
		}
		if one := a[key]; !one.asked {
			one.asked, fresh = true, true
			one.start(ctx, round, func(ctx context.Context) (T, error) { return question(ctx, one.client, key) })
		}
	}
	return fresh
}

// prune closes the clients that have had no question since the last call.
func (a askers[C, T]) prune(release func(C)) {
	for key, one := range a {
		if !one.asked {
			one.end(func() { release(one.client) })
			delete(a, key)
		}
		one.asked = false
	}
}

func (a askers[C, T]) facts() map[string]model.Fact[T] {
	facts := make(map[string]model.Fact[T], len(a))
	for key, one := range a {
		facts[key] = one.latest()
	}
	return facts
}

func newRedisNodes(settings configs.Redis, resolver *dns.Resolver) *redisNodes {
	return &redisNodes{
		settings: settings, resolver: resolver,
		names: askers[*dns.Resolver, model.Resolution]{}, sentinels: askers[*redis.Sentinel, model.SentinelView]{}, nodes: askers[*redis.Client, model.RedisNode]{},
	}
}

// look asks all that is wanted at once, and then whatever the answers point to.
func (r *redisNodes) look(ctx context.Context, patience time.Duration, want func(pubsub.Facts) pubsub.Questions) pubsub.Facts {
	// Each step takes two rounds: one for a name, and one for its addresses.
	for range 2 * discoveries {
		q := want(r.facts())
		r.trust(q)
		if !r.askRound(ctx, q, patience) {
			break
		}
	}
	r.prune()
	return r.facts()
}

func (r *redisNodes) askRound(ctx context.Context, q pubsub.Questions, patience time.Duration) (fresh bool) {
	round := new(sync.WaitGroup)
	defer await(round, patience)
	// Names come first, so that no login goes to an address that a name has just left.
	if r.names.ask(ctx, round, q.Names, func(string) *dns.Resolver { return r.resolver },
		func(ctx context.Context, resolver *dns.Resolver, name string) (model.Resolution, error) {
			return resolver.Resolve(ctx, name)
		}) {
		return true
	}
	fresh = r.sentinels.ask(ctx, round, q.Sentinels, func(address string) *redis.Sentinel {
		return redis.NewSentinel(address, r.login(address, r.settings.Sentinel.Login, r.settings.Sentinel.TLS))
	}, func(ctx context.Context, sentinel *redis.Sentinel, _ string) (model.SentinelView, error) {
		return sentinel.View(ctx, r.settings.Sentinel.Master)
	})
	return r.nodes.ask(ctx, round, slices.Collect(maps.Keys(q.Nodes)), func(address string) *redis.Client {
		return redis.NewClient(address, r.login(address, r.settings.Login, r.settings.TLS), len(r.settings.Cluster) > 0)
	}, func(ctx context.Context, client *redis.Client, address string) (model.RedisNode, error) {
		return client.Read(ctx, q.Nodes[address])
	}) || fresh
}

func (r *redisNodes) trust(q pubsub.Questions) {
	trusted := slices.DeleteFunc(slices.Clone(q.Hostnames), func(name string) bool { return name == "" })
	for _, name := range q.Names {
		host, _ := model.SplitEndpoint(name)
		trusted = append(trusted, host)
	}
	slices.Sort(trusted)
	r.trusted.Store(new(slices.Compact(trusted)))
}

func (r *redisNodes) login(address string, login configs.Login, tls *configs.TLS) redis.Login {
	ip, _ := model.SplitEndpoint(address)
	return redis.Login{
		User: login.User, Password: string(login.Password),
		TLS: mysql.TrustNames(tls.Config(), func() []string { return append(slices.Clip(*r.trusted.Load()), ip) }),
	}
}

// prune ends a look. Between looks it closes everything.
func (r *redisNodes) prune() {
	r.names.prune(func(*dns.Resolver) {})
	r.sentinels.prune((*redis.Sentinel).Close)
	r.nodes.prune((*redis.Client).Close)
}

func (r *redisNodes) facts() pubsub.Facts {
	return pubsub.Facts{Names: r.names.facts(), Sentinels: r.sentinels.facts(), Nodes: r.nodes.facts()}
}

// probing returns the question that sends the probes. It touches nothing of the loop's.
func (r *redisNodes) probing(probes []model.Probe) func(context.Context) (map[string]model.Fact[bool], error) {
	clients := map[string]*redis.Client{}
	for address, one := range r.nodes {
		clients[address] = one.client
	}
	return func(ctx context.Context) (map[string]model.Fact[bool], error) {
		var mu sync.Mutex
		arrivals := map[string]model.Fact[bool]{}
		each(probes, func(p model.Probe) {
			var listeners []*redis.Client
			for _, address := range p.To {
				listeners = append(listeners, clients[address])
			}
			some := clients[p.From].Probe(ctx, p.Channel, listeners)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(arrivals, some)
		})
		return arrivals, nil
	}
}
