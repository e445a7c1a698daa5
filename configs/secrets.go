package configs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	prometheus "github.com/prometheus/common/config"
	"golang.org/x/sys/unix"
)

// minToken keeps a token that can move connectors from being guessed.
const minToken = 16

// Secret is text that prints as a placeholder. Convert it to a string to use it.
type Secret string

func (Secret) String() string { return "[redacted]" }

// MarshalText keeps it out of logs and JSON.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// LoadSecrets reads every secret and certificate that the config names, and finds its programs.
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
	if c.loadWord(&p, "api.token", &c.API.Token, c.API.TokenFile, c.API.TokenEnv) && c.API.Token != "" {
		p.require(len(c.API.Token) >= minToken, "api.token", "must have at least %d characters", minToken)
	}
	if c.HA != nil {
		c.loadLogin(&p, "ha", &c.HA.Login, c.HA.TLS)
	}
	c.loadRedisSecrets(&p)
	c.loadAlerting(&p)
	c.findPrograms(&p)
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
		CAFile: c.secretPath(t.CAFile), CertFile: c.secretPath(t.CertFile), KeyFile: c.secretPath(t.KeyFile),
		ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify,
	})
	p.add(key+".tls", err)
}

// loadSecret fills value from its one source, and reports whether that went well.
func (c *Config) loadSecret(p *problems, key string, value *Secret, file, variable string) bool {
	before := len(*p)
	switch {
	case *value != "" && file+variable != "" || file != "" && variable != "":
		p.add(key, errors.New("is given in more than one way: keep one of the key itself, _file and _env"))
	case strings.Contains(file+variable, "://"):
		p.add(key, errors.New("_file and _env take the name of a file or a variable, not a URL"))
	case file != "":
		line, err := ReadLine(c.secretPath(file))
		p.add(key+"_file", err)
		*value = Secret(line)
	case variable != "":
		c.secretVariables = append(c.secretVariables, variable)
		*value = Secret(strings.Trim(os.Getenv(variable), "\r\n"))
		p.require(*value != "", key+"_env", "the variable %s is empty or not set", variable)
	}
	if strings.TrimSpace(string(*value)) != "" {
		c.secrets = append(c.secrets, value)
	}
	return len(*p) == before
}

// secretPath is the file itself where it can be read, so that a reload sees a change. Otherwise it is systemd's copy,
// if there is one: LoadCredential=credentials:/etc/cdcwatch/credentials names that of credentials/mysql.pass credentials_mysql.pass.
func (c *Config) secretPath(name string) string {
	path, copies := c.path(name), os.Getenv("CREDENTIALS_DIRECTORY")
	if name == "" || copies == "" || unix.Access(path, unix.R_OK) == nil {
		return path
	}
	id := strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(path, c.dir+"/"), "/"), "/", "_")
	if credential := filepath.Join(copies, id); unix.Access(credential, unix.R_OK) == nil {
		return credential
	}
	return path
}

// ReadLine returns the only line that is not blank of a file, or for - of standard input. Spaces in it are part of the secret.
func ReadLine(path string) (string, error) {
	read := readText
	if path == "-" {
		// Under sudo -u, /dev/stdin may be a pipe that this user cannot open anew.
		read = func(string) ([]byte, error) { return readAll(os.Stdin, path) }
	}
	text, err := read(path)
	lines := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\r' || c == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	switch {
	case err != nil:
		return "", err
	case slices.Contains(text, 0):
		return "", fmt.Errorf("%s is not text: save it as UTF-8", path)
	case len(lines) == 0:
		return "", fmt.Errorf("%s is empty", path)
	case len(lines) > 1:
		return "", fmt.Errorf("%s has more than one line", path)
	}
	return lines[0], nil
}
