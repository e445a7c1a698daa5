package configs

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// jvmNameCache is how long a JVM keeps a name by default.
const jvmNameCache = 30 * time.Second

// problems collects every fault of a config, each under its key.
type problems []error

func (p *problems) add(key string, err error) {
	if err != nil {
		*p = append(*p, fmt.Errorf("%s: %w", key, err))
	}
}

func (p *problems) require(holds bool, key, format string, args ...any) {
	if !holds {
		p.add(key, fmt.Errorf(format, args...))
	}
}

// unique also keeps names apart across kinds: a finding's subject must name one thing.
func (p *problems) unique(seen map[string]string, key, value string) {
	p.require(value != "", key, "is missing")
	p.require(seen[value] == "" || value == "", key, "%q is also the value of %s", value, seen[value])
	seen[value] = key
}

func (p *problems) endpoint(key string, value *string, defaultPort string) {
	endpoint, err := model.ParseEndpoint(*value, defaultPort)
	if at := strings.LastIndexByte(*value, '@'); at >= 0 {
		// No later error may quote the login either.
		endpoint, err = (*value)[at:], errors.New("holds a login: give only the host and port")
	}
	p.add(key, err)
	*value = cmp.Or(endpoint, *value)
}

func (p *problems) endpoints(key string, values []string, defaultPort string) {
	for i := range values {
		p.endpoint(fmt.Sprintf("%s[%d]", key, i), &values[i], defaultPort)
	}
}

// httpURL never quotes the URL, which may hold a secret.
func (p *problems) httpURL(key, text string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		p.add(key, errors.New("is not a URL that starts with http:// or https://"))
		return &url.URL{}
	}
	return parsed
}

func (c *Config) check() error {
	var p problems
	_, port, err := net.SplitHostPort(c.Listen)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	p.require(err == nil && port != "", "listen", "%q is not an address and port such as 127.0.0.1:9877", c.Listen)
	p.require(c.StateDir != "", "state_dir", "is empty")
	c.StateDir = c.path(c.StateDir)
	p.require(c.Interval >= 50*time.Millisecond && c.Interval <= time.Second, "interval", "must be from 50ms to 1s")
	p.require(c.Moves.Budget > 0, "moves.budget", "must be at least 1")
	p.require(c.Moves.Window > 0, "moves.window", "must be longer than 0s")
	p.require(c.Retry.Base > 0 && c.Retry.Cap >= c.Retry.Base, "retry.base", "must be longer than 0s, and no longer than retry.cap")
	p.require(c.Retry.Attempts > 0, "retry.attempts", "must be at least 1")
	p.endpoints("dns.servers", c.DNS.Servers, "53")
	p.require(c.Hooks.Timeout > 0 && c.Hooks.Timeout <= maxHook, "hooks.timeout", "must be longer than 0s, and at most %s", maxHook)
	p.require(c.History.MaxAge > 0, "history.max_age", "must be longer than 0s")
	p.require(c.History.MaxMB > 0 && c.History.MaxMB <= 1024, "history.max_mb", "must be from 1 to 1024")
	c.API.WebConfig = c.path(c.API.WebConfig)
	readers := slices.ContainsFunc(c.Clusters, func(cluster Cluster) bool { return len(cluster.Readers) > 0 })
	redisAlone := len(c.Redis) > 0 && len(c.Connect)+len(c.Clusters) == 0
	p.require(len(c.Connect) > 0 || readers || redisAlone, "connect", "is missing: list at least one Kafka Connect cluster")
	p.require(len(c.Clusters) > 0 || redisAlone, "clusters", "is missing: list at least one MySQL cluster")

	names, endpoints := map[string]string{}, map[string]string{}
	for i := range c.Connect {
		key := fmt.Sprintf("connect[%d]", i)
		p.unique(names, key+".name", c.Connect[i].Name)
		c.Connect[i].check(&p, key)
	}
	for i := range c.Clusters {
		key := fmt.Sprintf("clusters[%d]", i)
		p.unique(names, key+".name", c.Clusters[i].Name)
		c.Clusters[i].check(&p, key, endpoints)
		c.checkReaders(&p, key, &c.Clusters[i], names)
	}
	for i := range c.Connectors {
		c.Connectors[i].check(&p, fmt.Sprintf("connectors[%d]", i))
	}
	c.checkRedis(&p, names)
	c.checkAlerting(&p)
	c.checkHA(&p, port, names)
	return errors.Join(p...)
}

func (c *Config) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

func (c *Connect) check(p *problems, key string) {
	p.require(!strings.Contains(c.Name, "/"), key+".name", "must not hold a slash")
	p.require(len(c.URLs) > 0, key+".urls", "is missing")
	for i, text := range c.URLs {
		urlKey := fmt.Sprintf("%s.urls[%d]", key, i)
		parsed := p.httpURL(urlKey, text)
		p.require(parsed.User == nil, urlKey, "holds a login: use the keys user and password_file")
		p.require(parsed.RawQuery == "" && parsed.Fragment == "", urlKey, "must not have a query or a fragment")
		p.require(c.TLS == nil || parsed.Scheme != "http", urlKey, "must start with https://, as tls is set")
		c.URLs[i] = strings.TrimRight(parsed.String(), "/")
	}
	c.NameCache, c.MaxMoves = cmp.Or(c.NameCache, new(jvmNameCache)), cmp.Or(c.MaxMoves, new(20))
	p.require(*c.MaxMoves > 0, key+".max_moves", "must be at least 1")
	c.Kafka.check(p, key+".kafka")
	for i, topic := range c.Kafka.Topics {
		_, err := model.Glob(topic, "")
		p.require(topic != "" && err == nil && !strings.ContainsAny(strings.ReplaceAll(topic, "[^", "["), "^$+|() "), fmt.Sprintf("%s.kafka.topics[%d]", key, i), "%q is neither a name nor a glob such as orders.*", topic)
	}
	named := map[string]string{}
	for _, storage := range model.Storages() {
		topic, topicKey := c.Kafka.Storage()[storage], fmt.Sprintf("%s.kafka.%s_topic", key, storage)
		if p.require(!strings.ContainsAny(topic, `*?[\ `), topicKey, "%q is not the name of one topic", topic); topic != "" {
			p.unique(named, topicKey, topic)
		}
	}
}

func (b *Bootstrap) check(p *problems, key string) {
	p.endpoints(key+".brokers", b.Brokers, "9092")
	b.SASL = strings.ToLower(b.SASL)
	p.require(slices.Contains([]string{"", "plain", "scram-sha-256", "scram-sha-512"}, b.SASL), key+".sasl", "must be plain, scram-sha-256 or scram-sha-512")
	p.require((b.SASL == "") == (b.User == ""), key, "needs both sasl and user, or neither")
	p.require(b.SASL == "" || len(b.Brokers) > 0, key+".brokers", "is missing: a login is sent only to brokers that this file names")
}

func (c *Cluster) check(p *problems, key string, endpoints map[string]string) {
	if c.Master != "" {
		p.endpoint(key+".master", &c.Master, model.DefaultPort)
	}
	p.unique(endpoints, key+".master", c.Master)
	port := c.port()
	if c.Replica != "" {
		p.endpoint(key+".replica", &c.Replica, port)
		p.unique(endpoints, key+".replica", c.Replica)
	}
	p.endpoints(key+".hosts", c.Hosts, port)
	p.require(c.User != "", key+".user", "is missing")
	c.MaxLag = cmp.Or(c.MaxLag, time.Minute)
}

// port is the master's, which a name without one takes.
func (c *Cluster) port() string {
	if _, err := model.ParseEndpoint(c.Master, model.DefaultPort); err != nil {
		return model.DefaultPort
	}
	_, port := model.SplitEndpoint(c.Master)
	return port
}

func (o *Override) check(p *problems, key string) {
	_, err := model.Glob(o.Match, "")
	p.require(o.Match != "", key+".match", "is missing")
	p.require(err == nil, key+".match", "%q is neither a name nor a glob such as orders-*", o.Match)
	p.lastingWaivers(key, o.Waive)
	if o.Hostname != "" || o.Port != "" {
		const none = "1"
		endpoint := cmp.Or(o.Hostname, "host")
		p.endpoint(key+".hostname or port", &endpoint, cmp.Or(o.Port, none))
		if host, port := model.SplitEndpoint(endpoint); o.Hostname != "" && port != none {
			o.Hostname, o.Port = host, port
		}
	}
}

func (p *problems) lastingWaivers(key string, gates []model.Gate) {
	for _, gate := range gates {
		p.require(slices.Contains(model.Gates(), gate), key+".waive", "%s can be waived only for one move, with cdcwatch move --waive", gate)
	}
}
