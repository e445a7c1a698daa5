package configs

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

// maxGroup leaves room for the ending of the topic's name, of which Kafka allows 249 characters.
const maxGroup = 200

// HA has several daemons share the work.
type HA struct {
	Bootstrap `key:",squash"`
	// Group names the consumer group and its topic, and Name this daemon.
	Group string `key:"group"`
	Name  string `key:"name"`
}

// Same reports whether both are absent, or say the same. Secrets must be loaded.
func (h *HA) Same(other *HA) bool {
	if h == nil || other == nil {
		return h == other
	}
	files := func(t *TLS) string {
		if t == nil {
			return ""
		}
		return fmt.Sprintf("%q %t", []string{t.CAFile, t.CertFile, t.KeyFile, t.ServerName}, t.InsecureSkipVerify)
	}
	return slices.Equal(h.Brokers, other.Brokers) && h.SASL == other.SASL && h.Login == other.Login && files(h.TLS) == files(other.TLS) && h.Group == other.Group && h.Name == other.Name
}

func (c *Config) checkHA(p *problems, port string, names map[string]string) {
	h := c.HA
	if h == nil {
		return
	}
	h.check(p, "ha")
	p.require(len(h.Brokers) > 0 || h.SASL != "", "ha.brokers", "is missing")
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	h.Group = cmp.Or(h.Group, "cdcwatch")
	p.require(strings.Trim(h.Group, legal) == "" && len(h.Group) <= maxGroup, "ha.group", "%q must be at most %d letters, digits, dots, dashes and underscores", h.Group, maxGroup)
	if h.Name == "" {
		host, err := os.Hostname()
		p.add("ha.name", err)
		h.Name = host + ":" + port
	}
	p.unique(names, "ha.name", h.Name)
}
