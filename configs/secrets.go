package configs

import (
	"errors"
	"fmt"
	"os"
	"strings"

	prometheus "github.com/prometheus/common/config"
)

// Secret is text that prints as a placeholder. Convert it to a string to use it.
type Secret string

func (Secret) String() string { return "[redacted]" }

// MarshalText keeps it out of logs and JSON.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// LoadSecrets reads every secret and certificate that the config names.
// Commands that only talk to the daemon skip it, and need no access to them.
func (c *Config) LoadSecrets() error {
	var p problems
	for i := range c.Connect {
		connect, key := &c.Connect[i], fmt.Sprintf("connect[%d]", i)
		c.loadLogin(&p, key, &connect.Login, connect.TLS)
		c.loadSecret(&p, key+".token", &connect.Token, connect.TokenFile, connect.TokenEnv)
		c.loadLogin(&p, key+".kafka", &connect.Kafka.Login, connect.Kafka.TLS)
		p.require(connect.Token == "" || connect.User == "", key+".token", "cannot be used together with user")
	}
	for i := range c.Clusters {
		c.loadLogin(&p, fmt.Sprintf("clusters[%d]", i), &c.Clusters[i].Login, c.Clusters[i].TLS)
	}
	for i := range c.Receivers {
		receiver, key := &c.Receivers[i], fmt.Sprintf("receivers[%d].url", i)
		if c.loadSecret(&p, key, &receiver.URL, receiver.URLFile, receiver.URLEnv) {
			p.httpURL(key, string(receiver.URL))
		}
	}
	if len(p) > 0 {
		return fmt.Errorf("config: %w", errors.Join(p...))
	}
	return nil
}

func (c *Config) loadLogin(p *problems, key string, login *Login, t *TLS) {
	c.loadSecret(p, key+".password", &login.Password, login.PasswordFile, login.PasswordEnv)
	p.require(login.Password == "" || login.User != "", key+".user", "is missing, although a password is set")
	if t == nil {
		return
	}
	var err error
	t.loaded, err = prometheus.NewTLSConfig(&prometheus.TLSConfig{
		CAFile: c.path(t.CAFile), CertFile: c.path(t.CertFile), KeyFile: c.path(t.KeyFile), ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify,
	})
	p.add(key+".tls", err)
}

// loadSecret fills value from its one source, and reports whether that went well.
func (c *Config) loadSecret(p *problems, key string, value *Secret, file, variable string) bool {
	before := len(*p)
	switch {
	case *value != "" && file+variable != "" || file != "" && variable != "":
		p.add(key, errors.New("is given in more than one way: keep one of the key itself, _file and _env"))
	case file != "":
		text, err := readText(c.path(file))
		p.add(key+"_file", err)
		*value = Secret(strings.Trim(string(text), "\r\n"))
		p.require(err != nil || *value != "", key+"_file", "%s is empty", file)
		p.require(!strings.ContainsAny(string(*value), "\r\n"), key+"_file", "%s has more than one line", file)
	case variable != "":
		*value = Secret(os.Getenv(variable))
		p.require(*value != "", key+"_env", "the variable %s is not set", variable)
	}
	return len(*p) == before
}
