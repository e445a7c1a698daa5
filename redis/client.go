// Package redis reads Redis and Valkey nodes and Sentinels. All that it ever changes is to close a
// subscriber's connection, and to publish on a channel of its own.
package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"cdcwatch/monitor/model"
)

const (
	clientName = "cdcwatch"
	// patience ends a question to a frozen node, whose kernel still answers.
	patience = 3 * time.Second
)

// Login is how to get in.
type Login struct {
	User, Password string
	TLS            *tls.Config
}

// options leave every retry to the next look, and send no command that the least ACL lacks.
func (l Login) options(address, name string) *goredis.Options {
	logging.Disable() // go-redis would print each failed dial, which the findings report once
	return &goredis.Options{
		Addr: address, Username: l.User, Password: l.Password, TLSConfig: l.TLS, ClientName: name, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, DialTimeout: patience, ReadTimeout: patience, ContextTimeoutEnabled: true,
		PoolSize: 1, PipelinePoolSize: -1,
	}
}

// fault makes an error safe to show: a server quotes the arguments of a command that it does not know, a login too.
func (l Login) fault(err error) error {
	fault := model.FaultOf(err)
	if fault == nil {
		return nil
	}
	_, refusal := errors.AsType[goredis.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if refusal || untrusted {
		fault.Kind = model.Rejected
	}
	fault.Text, _, _ = strings.Cut(fault.Text, ", with args beginning with")
	if l.Password != "" {
		fault.Text = strings.ReplaceAll(fault.Text, l.Password, "[redacted]")
	}
	return fault
}

// Client reads one node, over a connection that it keeps. It serves one Read at a time.
type Client struct {
	address string
	login   Login
	cluster bool
	held    *goredis.Client
	// probes counts the messages that cdcwatch itself has published here.
	probes atomic.Int64
}

// NewClient opens no connection yet. Cluster says whether the node should be in cluster mode.
func NewClient(address string, login Login, cluster bool) *Client {
	return &Client{address: address, login: login, cluster: cluster}
}

// Close ends the connection. The next Read opens another.
func (c *Client) Close() {
	if c.held != nil {
		_ = c.held.Close()
		c.held = nil
	}
}

// dial returns a client for the caller to close.
func (c *Client) dial() *goredis.Client {
	return goredis.NewClient(c.login.options(c.address, clientName))
}

// Sentinel reads one Sentinel.
type Sentinel struct {
	login  Login
	client *goredis.SentinelClient
}

// NewSentinel opens no connection yet.
func NewSentinel(address string, login Login) *Sentinel {
	return &Sentinel{login, goredis.NewSentinelClient(login.options(address, ""))}
}

// Close ends the connection.
func (s *Sentinel) Close() { _ = s.client.Close() }

// View asks where the master of that name is, and which other nodes belong to it.
func (s *Sentinel) View(ctx context.Context, master string) (view model.SentinelView, err error) {
	address, err := s.client.GetMasterAddrByName(ctx, master).Result()
	if errors.Is(err, goredis.Nil) || err == nil && len(address) != 2 {
		return view, &model.Fault{Kind: model.Rejected, Text: "it monitors no master called " + master}
	} else if err != nil {
		return view, s.login.fault(err)
	}
	view.Master = model.Endpoint(address[0], address[1])
	replicas, err := s.client.Replicas(ctx, master).Result()
	for _, replica := range replicas {
		view.Replicas = append(view.Replicas, model.Endpoint(replica["ip"], replica["port"]))
	}
	return view, s.login.fault(err)
}
