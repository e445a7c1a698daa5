package configs

import (
	"fmt"
	"strings"
)

// Alerting is the top-level keys that say who is told.
type Alerting struct {
	Receivers []Receiver `key:"receivers"`
}

// Receiver is one destination of alerts.
type Receiver struct {
	Name    string `key:"name"`
	Type    string `key:"type"`
	URL     Secret `key:"url"`
	URLFile string `key:"url_file"`
	URLEnv  string `key:"url_env"`
}

func (c *Config) checkAlerting(p *problems) {
	names := map[string]string{}
	for i, receiver := range c.Receivers {
		key := fmt.Sprintf("receivers[%d]", i)
		p.unique(names, key+".name", receiver.Name)
		p.require(strings.EqualFold(receiver.Type, "webhook"), key+".type", "%q is not a type of receiver: use webhook", receiver.Type)
	}
}

func (c *Config) loadAlerting(p *problems) {
	for i := range c.Receivers {
		receiver, key := &c.Receivers[i], fmt.Sprintf("receivers[%d].url", i)
		if c.loadSecret(p, key, &receiver.URL, receiver.URLFile, receiver.URLEnv) {
			receiver.URL = Secret(strings.TrimSpace(string(receiver.URL)))
			p.httpURL(key, string(receiver.URL))
		}
	}
}
