package configs

import (
	"fmt"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"cdcwatch/alert/render"
)

const (
	pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"
	// routingKeyLength is that of every key of PagerDuty's Events API v2.
	routingKeyLength = 32
)

func (c *Config) loadAlerting(p *problems) {
	if c.Heartbeat != nil {
		c.loadAddress(p, "heartbeat", &c.Heartbeat.Address)
	}
	for i := range c.Receivers {
		r, key := &c.Receivers[i], fmt.Sprintf("receivers[%d]", i)
		switch r.Type {
		case Exec:
			c.findProgram(p, key+".command", r.Command)
			continue
		case Webhook:
			c.loadWebhook(p, key, r)
		case PagerDuty:
			if string(r.URL)+r.URLFile+r.URLEnv == "" {
				r.URL = pagerDutyURL
			}
			if c.loadWord(p, key+".routing_key", &r.RoutingKey, r.RoutingKeyFile, r.RoutingKeyEnv) {
				p.require(len(r.RoutingKey) == routingKeyLength, key+".routing_key", "must be the %d characters of an Events API v2 integration key", routingKeyLength)
			}
		}
		c.loadAddress(p, key, &r.Address)
		for j := range r.Headers {
			h, key := &r.Headers[j], fmt.Sprintf("%s.headers[%d]", key, j)
			p.require(httpguts.ValidHeaderFieldName(h.Name), key+".name", "is not the name of an HTTP header")
			if c.loadWord(p, key+".value", &h.Value, h.ValueFile, h.ValueEnv) {
				p.require(h.Value != "" && httpguts.ValidHeaderFieldValue(string(h.Value)), key+".value", "must be one line of text")
			}
		}
	}
}

// loadWord is loadSecret for what never has spaces around it.
func (c *Config) loadWord(p *problems, key string, value *Secret, file, variable string) bool {
	loaded := c.loadSecret(p, key, value, file, variable)
	*value = Secret(strings.TrimSpace(string(*value)))
	return loaded
}

func (c *Config) loadAddress(p *problems, key string, a *Address) {
	if c.loadWord(p, key+".url", &a.URL, a.URLFile, a.URLEnv) {
		parsed := p.httpURL(key+".url", string(a.URL))
		p.require(a.TLS == nil || parsed.Scheme != "http", key+".url", "must start with https://, as tls is set")
	}
	c.loadLogin(p, key, &Login{}, a.TLS)
}

func (c *Config) loadWebhook(p *problems, key string, r *Receiver) {
	if c.loadWord(p, key+".secret", &r.Secret, r.SecretFile, r.SecretEnv) && r.Secret != "" {
		_, err := standardwebhooks.NewWebhook(string(r.Secret))
		p.require(err == nil, key+".secret", "must be whsec_ and then base64, as from: echo whsec_$(openssl rand -base64 32)")
	}
	if r.TemplateFile != "" {
		source, err := readText(c.path(r.TemplateFile))
		if err == nil {
			r.template, err = render.ParseTemplate(string(source))
		}
		p.add(key+".template_file", err)
	}
}
