// Package configs loads and checks cdcwatch's config. The example files are beside it.
package configs

import (
	"cmp"
	"crypto/tls"
	"time"

	"cdcwatch/kafka/broker"
	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

// Config is the config file. The tags are its keys.
type Config struct {
	Mode     model.Mode    `key:"mode"`
	Listen   string        `key:"listen"`
	StateDir string        `key:"state_dir"`
	Interval time.Duration `key:"interval"`
	DNS      struct {
		Servers []string `key:"servers"`
	} `key:"dns"`
	Moves struct {
		Budget int           `key:"budget"`
		Window time.Duration `key:"window"`
	} `key:"moves"`
	Retry      retry.Policy `key:"retry"`
	Connect    []Connect    `key:"connect"`
	Clusters   []Cluster    `key:"clusters"`
	Connectors []Override   `key:"connectors"`
	Redis      []Redis      `key:"redis"`
	Alerting   `key:",squash"`
	HA         *HA   `key:"ha"`
	API        API   `key:"api"`
	Hooks      Hooks `key:"hooks"`
	History    struct {
		MaxAge time.Duration `key:"max_age"`
		MaxMB  int           `key:"max_mb"`
	} `key:"history"`

	// dir is where relative paths start.
	dir string
	// secrets are those that LoadSecrets has found, some of them in secretVariables. As pointers they do not print.
	secrets         []*Secret
	secretVariables []string
}

// API guards the TCP listener.
type API struct {
	// WebConfig is a file in the format of Prometheus's exporter-toolkit.
	WebConfig string `key:"web_config"`
	Bearer    `key:",squash"`
}

// Bearer is one source of a token. After LoadSecrets, Token holds it.
type Bearer struct {
	Token     Secret `key:"token"`
	TokenFile string `key:"token_file"`
	TokenEnv  string `key:"token_env"`
}

// Login is a user and one source of its password. After LoadSecrets, Password holds it.
type Login struct {
	User         string `key:"user"`
	Password     Secret `key:"password"`
	PasswordFile string `key:"password_file"`
	PasswordEnv  string `key:"password_env"`
}

// TLS turns TLS on by being there.
type TLS struct {
	CAFile             string `key:"ca_file"`
	CertFile           string `key:"cert_file"`
	KeyFile            string `key:"key_file"`
	ServerName         string `key:"server_name"`
	InsecureSkipVerify bool   `key:"insecure_skip_verify"`

	loaded *tls.Config
}

// Config returns what LoadSecrets has built, or nil when TLS is not configured.
func (t *TLS) Config() *tls.Config {
	if t == nil {
		return nil
	}
	return t.loaded
}

// Connect is one Kafka Connect cluster.
type Connect struct {
	Name      string         `key:"name"`
	URLs      []string       `key:"urls"`
	NameCache *time.Duration `key:"name_cache"`
	MaxMoves  *int           `key:"max_moves"`
	Login     `key:",squash"`
	Bearer    `key:",squash"`
	TLS       *TLS  `key:"tls"`
	Kafka     Kafka `key:"kafka"`
}

// Bootstrap is how to reach a Kafka cluster.
type Bootstrap struct {
	Brokers []string `key:"brokers"`
	SASL    string   `key:"sasl"`
	Login   `key:",squash"`
	TLS     *TLS `key:"tls"`
}

// Access needs the secrets to be loaded.
func (b Bootstrap) Access() (broker.Access, error) {
	return broker.NewAccess(b.TLS.Config(), b.SASL, b.User, string(b.Password))
}

// Kafka is how to reach a Connect cluster's brokers, and what to watch there besides the connectors' topics.
type Kafka struct {
	Bootstrap `key:",squash"`

	Topics      []string `key:"topics"`
	ConfigTopic string   `key:"config_topic"`
	OffsetTopic string   `key:"offset_topic"`
	StatusTopic string   `key:"status_topic"`
}

// Storage names Connect's own topics, where the config does.
func (k Kafka) Storage() map[model.Storage]string {
	return map[model.Storage]string{model.ConfigStorage: k.ConfigTopic, model.OffsetStorage: k.OffsetTopic, model.StatusStorage: k.StatusTopic}
}

// Cluster is one MySQL cluster.
type Cluster struct {
	Name    string        `key:"name"`
	Master  string        `key:"master"`
	Replica string        `key:"replica"`
	Hosts   []string      `key:"hosts"`
	MaxLag  time.Duration `key:"max_lag"`
	Login   `key:",squash"`
	TLS     *TLS     `key:"tls"`
	Readers []Reader `key:"readers"`
}

// Override sets options for the connectors whose names match.
type Override struct {
	Match    string       `key:"match"`
	Attach   model.Attach `key:"attach"`
	Mode     model.Mode   `key:"mode"`
	Managed  *bool        `key:"managed"`
	Ignore   *bool        `key:"ignore"`
	Waive    []model.Gate `key:"waive"`
	Hostname string       `key:"hostname"`
	Port     string       `key:"port"`
	User     string       `key:"user"`
}

// Policy is the cluster as the rules see it.
func (c *Config) Policy(cluster Cluster) model.ClusterPolicy {
	return model.ClusterPolicy{
		Name: cluster.Name, Master: cluster.Master, Replica: cluster.Replica, Hosts: cluster.Hosts, MaxLag: cluster.MaxLag,
		Budget: c.Moves.Budget, BudgetWindow: c.Moves.Window, Retry: c.Retry,
		BeforeMove: len(c.Hooks.BeforeMove) > 0, AfterMove: len(c.Hooks.AfterMove) > 0,
	}
}

// OverrideFor merges the entries that match a connector. Where two set one key, the entry
// that names it exactly wins, and otherwise the first.
func (c *Config) OverrideFor(name string) Override {
	var merged Override
	for _, exact := range []bool{true, false} {
		for _, o := range c.Connectors {
			matches, _ := model.Glob(o.Match, name) // patterns are checked on loading
			if exact && o.Match == name || !exact && o.Match != name && matches {
				merged = Override{
					Attach: cmp.Or(merged.Attach, o.Attach), Mode: cmp.Or(merged.Mode, o.Mode),
					Managed: cmp.Or(merged.Managed, o.Managed), Ignore: cmp.Or(merged.Ignore, o.Ignore), Waive: append(merged.Waive, o.Waive...),
					Hostname: cmp.Or(merged.Hostname, o.Hostname), Port: cmp.Or(merged.Port, o.Port), User: cmp.Or(merged.User, o.User),
				}
			}
		}
	}
	merged.Mode, merged.Managed, merged.Ignore = cmp.Or(merged.Mode, c.Mode), cmp.Or(merged.Managed, new(false)), cmp.Or(merged.Ignore, new(false))
	return merged
}
