package configs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// Redis is one Redis name. It has one of Primary, Sentinel and Cluster.
type Redis struct {
	Name     string    `key:"name"`
	Primary  string    `key:"primary"`
	Sentinel *Sentinel `key:"sentinel"`
	Cluster  []string  `key:"cluster"`
	Nodes    []string  `key:"nodes"`
	Login    `key:",squash"`
	TLS      *TLS `key:"tls"`

	Expect     []Expectation `key:"expect"`
	ReadFrom   model.Attach  `key:"read_from"`
	Reconnects []string      `key:"reconnects"`
	Probe      bool          `key:"probe"`
	Grace      time.Duration `key:"grace"`
	Mode       model.Mode    `key:"mode"`
}

// Sentinel is how to ask Sentinels for a master. They have a login of their own.
type Sentinel struct {
	Master    string   `key:"master"`
	Addresses []string `key:"addresses"`
	Login     `key:",squash"`
	TLS       *TLS `key:"tls"`
}

// Expectation is the least number of subscribers that something must have.
type Expectation struct {
	Channel      string `key:"channel"`
	ShardChannel string `key:"shard_channel"`
	Client       string `key:"client"`
	User         string `key:"user"`
	Min          *int   `key:"min"`
}

func (c *Config) checkRedis(p *problems, names map[string]string) {
	for i := range c.Redis {
		r, key := &c.Redis[i], fmt.Sprintf("redis[%d]", i)
		p.unique(names, key+".name", r.Name)
		r.checkNodes(p, key)
		r.Mode, r.Grace = cmp.Or(r.Mode, c.Mode), cmp.Or(r.Grace, 5*time.Second)
		p.require(r.Grace >= time.Second, key+".grace", "must be at least 1s")
		for j := range r.Expect {
			r.Expect[j].check(p, fmt.Sprintf("%s.expect[%d]", key, j))
		}
		for j, glob := range r.Reconnects {
			p.clientGlob(fmt.Sprintf("%s.reconnects[%d]", key, j), glob)
		}
	}
}

func (r *Redis) checkNodes(p *problems, key string) {
	ways := slices.DeleteFunc([]bool{r.Primary != "", r.Sentinel != nil, len(r.Cluster) > 0}, func(given bool) bool { return !given })
	p.require(len(ways) == 1, key, "needs exactly one of primary, sentinel and cluster")
	// A node without a port takes the primary's.
	port := model.RedisPort
	if before := len(*p); r.Primary != "" {
		if p.endpoint(key+".primary", &r.Primary, port); len(*p) == before {
			_, port = model.SplitEndpoint(r.Primary)
		}
	}
	p.endpoints(key+".cluster", r.Cluster, port)
	p.endpoints(key+".nodes", r.Nodes, port)
	r.defaultUser()
	if s := r.Sentinel; s != nil {
		s.Master = cmp.Or(s.Master, r.Name)
		s.defaultUser()
		p.require(len(s.Addresses) > 0, key+".sentinel.addresses", "is missing")
		p.endpoints(key+".sentinel.addresses", s.Addresses, "26379")
		// One that is listed twice would have two votes.
		seen := map[string]string{}
		for i, address := range s.Addresses {
			p.unique(seen, fmt.Sprintf("%s.sentinel.addresses[%d]", key, i), address)
		}
	}
}

// defaultUser names the user whose password requirepass sets.
func (l *Login) defaultUser() {
	if l.User == "" && *l != (Login{}) {
		l.User = "default"
	}
}

func (p *problems) clientGlob(key, glob string) {
	_, err := model.Glob(glob, "")
	p.require(glob != "" && err == nil && !strings.Contains(glob, " "), key, "%q is neither a client's name nor a glob such as orders-*", glob)
}

func (e *Expectation) check(p *problems, key string) {
	byChannel, byClient := e.Channel+e.ShardChannel != "", e.Client+e.User != ""
	p.require(byChannel || byClient, key, "needs one of channel, shard_channel, client and user")
	p.require(e.Channel == "" || e.ShardChannel == "", key, "has both channel and shard_channel: give each an entry")
	p.require(!byChannel || !byClient, key, "has both a channel and a client or user, but Redis does not say who holds which channel: give each an entry")
	if e.Client != "" {
		p.clientGlob(key+".client", e.Client)
	}
	e.Min = cmp.Or(e.Min, new(1))
	p.require(*e.Min > 0, key+".min", "must be at least 1")
}

func (c *Config) loadRedisSecrets(p *problems) {
	for i := range c.Redis {
		r, key := &c.Redis[i], fmt.Sprintf("redis[%d]", i)
		if c.loadLogin(p, key, &r.Login, r.TLS); r.Sentinel != nil {
			c.loadLogin(p, key+".sentinel", &r.Sentinel.Login, r.Sentinel.TLS)
		}
	}
}
