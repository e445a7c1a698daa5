package configs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/alert/render"
	"cdcwatch/monitor/model"
)

// The types of receiver.
const (
	Webhook      = "webhook"
	Slack        = "slack"
	Teams        = "teams"
	PagerDuty    = "pagerduty"
	Alertmanager = "alertmanager"
	Exec         = "exec"
)

// HeartbeatName is what the heartbeat URL is called among the receivers.
const HeartbeatName = "heartbeat"

// Alerting is the top-level keys that say who is told.
type Alerting struct {
	Receivers []Receiver `key:"receivers"`
	Heartbeat *Heartbeat `key:"heartbeat"`
}

// Address is one source of a URL. After LoadSecrets, URL holds it.
type Address struct {
	URL     Secret `key:"url"`
	URLFile string `key:"url_file"`
	URLEnv  string `key:"url_env"`
	TLS     *TLS   `key:"tls"`
}

// Heartbeat is an outside monitor that expects to be called.
type Heartbeat struct {
	Address  `key:",squash"`
	Interval time.Duration `key:"interval"`
}

// Receiver is one destination of alerts.
type Receiver struct {
	Name    string `key:"name"`
	Type    string `key:"type"`
	Address `key:",squash"`
	Route   `key:",squash"`
	Headers []Header      `key:"headers"`
	Timeout time.Duration `key:"timeout"`

	// Grouped is set for chat and pagers, which are told of incidents.
	Grouped bool           `key:"grouped"`
	Wait    *time.Duration `key:"wait"`
	Remind  time.Duration  `key:"remind"`

	Secret       Secret `key:"secret"`
	SecretFile   string `key:"secret_file"`
	SecretEnv    string `key:"secret_env"`
	TemplateFile string `key:"template_file"`

	RoutingKey     Secret `key:"routing_key"`
	RoutingKeyFile string `key:"routing_key_file"`
	RoutingKeyEnv  string `key:"routing_key_env"`

	Command []string `key:"command"`

	template *render.Template
}

// Template returns what LoadSecrets has read from TemplateFile, or nil.
func (r Receiver) Template() *render.Template { return r.template }

// Header is one more HTTP header, whose value may be a secret.
type Header struct {
	Name      string `key:"name"`
	Value     Secret `key:"value"`
	ValueFile string `key:"value_file"`
	ValueEnv  string `key:"value_env"`
}

// Route says what a receiver is told of. A list that is empty leaves nothing out.
type Route struct {
	Severity   model.Severity `key:"severity"`
	Codes      []model.Code   `key:"codes"`
	Clusters   []string       `key:"clusters"`
	Connectors []string       `key:"connectors"`
}

// Covers reports whether the finding is on the route, whatever its severity.
func (r Route) Covers(f model.Finding) bool {
	connect, name := f.Connector.Split()
	return (len(r.Codes) == 0 || slices.Contains(r.Codes, f.Code)) &&
		(len(r.Clusters) == 0 || matchesAny(r.Clusters, f.Cluster, connect)) &&
		(len(r.Connectors) == 0 || matchesAny(r.Connectors, name, string(f.Connector)))
}

func matchesAny(patterns []string, names ...string) bool {
	for _, pattern := range patterns {
		for _, name := range names {
			if matches, _ := model.Glob(pattern, name); name != "" && (matches || pattern == name) { // patterns are checked on loading
				return true
			}
		}
	}
	return false
}

func (c *Config) checkAlerting(p *problems) {
	names := map[string]string{}
	if c.Heartbeat != nil {
		names[HeartbeatName] = "the heartbeat's own name"
		c.Heartbeat.Interval = cmp.Or(c.Heartbeat.Interval, time.Minute)
		p.require(c.Heartbeat.Interval >= time.Second, "heartbeat.interval", "must be at least 1s")
	}
	for i := range c.Receivers {
		r, key := &c.Receivers[i], fmt.Sprintf("receivers[%d]", i)
		p.unique(names, key+".name", r.Name)
		r.check(p, key)
		c.checkRoute(p, key, &r.Route)
	}
}

func (r *Receiver) check(p *problems, key string) {
	types := []string{Webhook, Slack, Teams, PagerDuty, Alertmanager, Exec}
	if r.Type = strings.ToLower(r.Type); !slices.Contains(types, r.Type) {
		p.require(false, key+".type", "%q is not a type of receiver: use one of %s", r.Type, strings.Join(types, ", "))
		return
	}
	only := func(name string, given, fits bool, whom string) {
		p.require(!given || fits, key+"."+name, "is only for %s", whom)
	}
	only("grouped", r.Grouped, r.Type != Alertmanager, "receivers that do not group by themselves")
	r.Grouped = r.Grouped || r.Type == Slack || r.Type == Teams || r.Type == PagerDuty
	damped := r.Grouped || r.Type == Alertmanager
	only("wait", r.Wait != nil, damped, "chat, pagers, alertmanager and receivers with grouped: true")
	only("remind", r.Remind != 0, r.Grouped, "chat, pagers and receivers with grouped: true")
	only("secret", string(r.Secret)+r.SecretFile+r.SecretEnv != "", r.Type == Webhook, "the type webhook")
	only("template_file", r.TemplateFile != "", r.Type == Webhook, "the type webhook")
	only("routing_key", string(r.RoutingKey)+r.RoutingKeyFile+r.RoutingKeyEnv != "", r.Type == PagerDuty, "the type pagerduty")
	only("command", len(r.Command) > 0, r.Type == Exec, "the type exec")
	only("url, tls or headers", r.Address != Address{} || len(r.Headers) > 0, r.Type != Exec, "receivers that are reached over HTTP")
	p.require(r.Type != Exec || len(r.Command) > 0, key+".command", "is missing")
	p.require(r.Remind == 0 || r.Remind >= time.Minute, key+".remind", "must be at least 1m")
	p.require(r.Timeout <= maxHook, key+".timeout", "must be at most %s", maxHook)
	r.Timeout, r.Wait = cmp.Or(r.Timeout, 15*time.Second), cmp.Or(r.Wait, new(2*time.Minute))
	p.require(*r.Wait <= time.Hour, key+".wait", "must be at most 1h")

	least := model.Info
	switch {
	case len(r.Codes) > 0: // whoever names a code wants to hear of it
	case r.Type == PagerDuty:
		least = model.Critical
	case damped:
		least = model.Warning
	}
	r.Severity = cmp.Or(model.Severity(strings.ToLower(string(r.Severity))), least)
}

// checkRoute refuses a slip that would leave a receiver silent.
func (c *Config) checkRoute(p *problems, key string, r *Route) {
	p.require(r.Severity == "" || r.Severity.Level() >= 0, key+".severity", "%q is not info, warning or critical", r.Severity)
	for i, code := range r.Codes {
		r.Codes[i] = model.Code(strings.ToLower(string(code)))
		p.require(r.Codes[i].Entry().Meaning != "", key+".codes", "%q is not a code; docs/runbook.md lists them", code)
	}
	var known []string
	for _, cluster := range c.Clusters {
		known = append(known, cluster.Name)
	}
	for _, connect := range c.Connect {
		known = append(known, connect.Name)
	}
	for _, redis := range c.Redis {
		known = append(known, redis.Name)
	}
	for _, pattern := range r.Clusters {
		p.require(matchesAny([]string{pattern}, known...), key+".clusters", "%q matches no cluster of this config", pattern)
	}
	for _, pattern := range r.Connectors {
		_, err := model.Glob(pattern, "")
		p.require(pattern != "" && err == nil, key+".connectors", "%q is neither a name nor a glob such as orders-*", pattern)
	}
}
