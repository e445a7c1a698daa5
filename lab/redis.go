package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"

	"cdcwatch/lab/install"
	"cdcwatch/web"
)

// RedisLab is a lab of Redis servers alone: it has DNS and the daemon, and neither Kafka nor MySQL.
type RedisLab struct {
	DNS   *DNS
	Cache *install.Cache

	lab    *Lab
	server install.Program
}

// StartRedisLab installs the server that LAB_REDIS asks for, and builds the daemon.
func StartRedisLab(ctx context.Context, progress io.Writer) (r *RedisLab, err error) {
	r = &RedisLab{}
	if r.Cache, err = install.Open(progress); err != nil {
		return nil, err
	}
	if r.server, err = r.Cache.Redis(ctx, os.Getenv("LAB_REDIS")); err != nil {
		return nil, err
	}
	r.lab = &Lab{cache: r.Cache}
	if err = r.lab.startNames(); err == nil {
		r.DNS, err = r.lab.DNS, r.lab.buildDaemon(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close ends every process of the lab and removes its folder.
func (r *RedisLab) Close() { r.lab.Close() }

// Redis is one server or Sentinel, on a loopback address of its own. It keeps no data.
type Redis struct {
	// Address is IP and Port. BusPort is that of a cluster's bus.
	Address, IP, Port, BusPort string
	// Client is logged in as the default user, and never tries twice.
	*redis.Client

	lab     *RedisLab
	dir     string
	args    []string
	process *process
}

// RedisOptions configure a server.
type RedisOptions struct {
	// Config holds further lines of its config file.
	Config   []string
	Sentinel bool
	// TLS makes it speak only TLS.
	TLS *Certificate
}

// StartRedis returns once the server answers.
func (r *RedisLab) StartRedis(ctx context.Context, options RedisOptions) (s *Redis, err error) {
	s = &Redis{Address: FreeAddress(), BusPort: fmt.Sprint(controllerPort), lab: r}
	s.IP, s.Port, _ = net.SplitHostPort(s.Address)
	if s.dir, err = os.MkdirTemp(r.lab.dir, "redis"); err != nil {
		return nil, err
	}
	lines := []string{"bind " + s.IP, "bind-source-addr " + s.IP, "port " + s.Port, "dir " + s.dir, "protected-mode no"}
	if s.args = []string{filepath.Join(s.dir, "redis.conf")}; options.Sentinel {
		s.args = append(s.args, "--sentinel")
	} else {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0", "repl-diskless-load swapdb", "cluster-port "+s.BusPort)
	}
	client := &redis.Options{Addr: s.Address, Protocol: 2, MaxRetries: -1, DialerRetries: 1}
	if c := options.TLS; c != nil {
		client.TLSConfig = &tls.Config{InsecureSkipVerify: true}
		lines = append(lines, "port 0", "tls-port "+s.Port, "tls-replication yes", "tls-auth-clients no",
			"tls-cert-file "+c.KeyFile, "tls-key-file "+c.KeyFile, "tls-ca-cert-file "+c.CAFile)
	}
	s.Client = redis.NewClient(client)
	if err := replaceFile(s.args[0], strings.Join(append(lines, options.Config...), "\n")+"\n"); err != nil {
		return nil, err
	}
	return s, s.Start(ctx)
}

// Start runs the server again once it has been killed.
func (s *Redis) Start(ctx context.Context) (err error) {
	if s.process, err = startProcess("redis "+s.Address, filepath.Join(s.dir, "log"), s.lab.server, s.args...); err != nil {
		return err
	}
	s.lab.lab.parts.add(s.process.kill)
	return s.process.waitReady(ctx, func() error { return s.Ping(ctx).Err() })
}

func (s *Redis) String() string { return s.Address }

// Kill ends the server with SIGKILL.
func (s *Redis) Kill() { s.process.kill() }

// Freeze stops the server's process. Its kernel still takes connections.
func (s *Redis) Freeze() { s.process.freeze() }

// Thaw lets it run again.
func (s *Redis) Thaw() { s.process.thaw() }

// Field returns one field of INFO.
func (s *Redis) Field(ctx context.Context, section, name string) (string, error) {
	info := s.InfoMap(ctx, section)
	return info.Item(section, name), info.Err()
}

// StartClient runs a program of the tests', such as a client in another language, until it ends or is killed.
func (r *RedisLab) StartClient(program install.Program, args ...string) (*Daemon, error) {
	dir, err := os.MkdirTemp(r.lab.dir, "client")
	if err != nil {
		return nil, err
	}
	started, err := startProcess(filepath.Base(program.Path), filepath.Join(dir, "log"), program, args...)
	if err != nil {
		return nil, err
	}
	r.lab.parts.add(started.kill)
	return &Daemon{started}, nil
}

// NewWatch writes a config with one Redis name, whose keys are given in flow style. The daemon runs from Start.
func (r *RedisLab) NewWatch(keys ...string) (w *Watch, err error) {
	dir, err := os.MkdirTemp(r.lab.dir, "watch")
	if err != nil {
		return nil, err
	}
	listen := FreeAddress()
	w = &Watch{Config: filepath.Join(dir, "cdcwatch.yaml"), binary: r.lab.Binary, api: web.Reader(listen)}
	if w.Webhook, err = StartWebhook(); err != nil {
		return nil, err
	}
	r.lab.parts.add(w.Webhook.Close)
	return w, replaceFile(w.Config, fmt.Sprintf("listen: %s\nstate_dir: state\ndns: {servers: [%q]}\nreceivers: [{name: ops, type: webhook, url: %q}]\nredis: [{%s}]\n",
		listen, r.DNS.Address, w.Webhook.URL, strings.Join(keys, ", ")))
}
