//go:build lab && full

package redis

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

func (s *stage) untouched(all *subscriber) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.other) > 0 {
		s.Errorf("a pattern got messages on %v", all.other)
	}
}

func TestProbeFindsWhatTheLinkHides(t *testing.T) {
	s := newStage(t, redis.Uses{Probe: true}).pair(lab.RedisOptions{})
	s.publishOn(s.a)
	all := s.read("all", s.client("app", s.b.Address).PSubscribe(s.ctx, "*"))
	s.run("probe: true")
	s.calm()
	s.untouched(all)
	if keys := s.a.DBSize(s.ctx).Val(); keys != 0 || s.calls(s.a, "spublish") <= s.last() {
		t.Errorf("want probes and no keys, got %d keys", keys)
	}

	// This replica takes in the whole stream, but does not know the command that carries the probe.
	deaf := s.addNode(lab.RedisOptions{Config: []string{`rename-command SPUBLISH hidden`, "propagation-error-behavior ignore"}})
	s.follow(deaf, s.a)
	if post := s.loss(model.DeliveryBroken, deaf.Address); strings.Contains(post.Summary, s.b.Address) {
		t.Errorf("b gets the probe: %s", post.Summary)
	}
}

func TestTLS(t *testing.T) {
	s, dir := newStage(t, redis.Uses{}), t.TempDir()
	certificate := &lab.Certificate{CAFile: filepath.Join(dir, "ca.pem"), KeyFile: filepath.Join(dir, "key.pem"), Names: []string{s.name}}
	s.ok(certificate.Write())
	s.pair(lab.RedisOptions{TLS: certificate})
	s.configure(fmt.Sprintf("tls: {ca_file: %q}", certificate.CAFile))
	s.command(0, "check", "master", "replica", "No findings")
	s.configure("tls: {}")
	s.command(3, "check", "cannot_observe", "certificate")
	s.configure()
	s.command(3, "check", "nothing answered")
}

func TestVirtualIP(t *testing.T) {
	s := newStage(t, redis.Uses{Cut: true}).pair(lab.RedisOptions{})
	vip, err := lab.StartTCPProxy(lab.FreeAddress(), s.a.Address)
	s.ok(err)
	t.Cleanup(vip.Close)
	s.keys = []string{fmt.Sprintf("primary: %q, nodes: [%q, %q]", vip.Address, s.a, s.b)}
	s.publishOn(s.a)
	r := s.subscribe("app", vip.Address)
	s.run("mode: heal", "reconnects: [app]", "grace: 2s")
	s.promote(s.b)
	vip.Point(s.b.Address)
	s.publishOn(s.b)
	s.alert(model.Event, model.SubscribersMoved)
	s.receiving(r)
}

func TestRefusalsAreNamedAndNeverCountedAsZero(t *testing.T) {
	s := newPair(t)
	s.publishOn(s.a)
	s.subscribe("app", s.b.Address)
	s.configure("expect: [{channel: orders}]")
	s.command(0, "check", "No findings")

	s.ok(s.b.Do(s.ctx, "acl", "setuser", "cdcwatch", "-client|list").Err())
	s.command(1, "check", "cannot_observe", "NOPERM", "client|list")
	s.ok(s.a.Do(s.ctx, "acl", "setuser", "cdcwatch", "resetpass", ">other").Err())
	s.command(3, "check", "WRONGPASS")

	// A server that does not know a command quotes its arguments.
	s.keys = []string{"primary: " + s.start(lab.RedisOptions{Config: []string{`rename-command HELLO ""`, `rename-command AUTH ""`}}).Address}
	s.configure()
	s.command(3, "check", "unknown command")
}

func TestCutRechecks(t *testing.T) {
	s := newStage(t, redis.Uses{Cut: true}).pair(lab.RedisOptions{})
	s.publishOn(s.a)
	s.subscribe("app", s.a.Address)
	client := redis.NewClient(s.a.Address, redis.Login{User: "cdcwatch", Password: password}, false)
	defer client.Close()
	node, err := client.Read(s.ctx, model.RedisQuery{Census: true})
	s.ok(err)
	for _, c := range []struct {
		name   string
		change func(*model.Cut)
		closed int
	}{
		{"another run", func(c *model.Cut) { c.Node.RunID = "other" }, 0},
		{"another role", func(c *model.Cut) { c.Node.Source = s.b.Address }, 0},
		{"another name", func(c *model.Cut) { c.Clients[0].Name = "other" }, 0},
		{"another address", func(c *model.Cut) { c.Clients[0].Address = "127.0.0.1:1" }, 0},
		{"another user", func(c *model.Cut) { c.Clients[0].User = "cdcwatch" }, 0},
		{"the same", func(*model.Cut) {}, 1},
	} {
		cut := model.Cut{Node: node, Clients: slices.Clone(node.Census.Subscribers)}
		c.change(&cut)
		if closed, err := client.Cut(s.ctx, cut); closed != c.closed {
			t.Errorf("%s: closed %d (%v), want %d", c.name, closed, err, c.closed)
		}
	}
}

func TestOddNamesStayText(t *testing.T) {
	s := newPair(t)
	subscription := s.client(`<b>$(id)"%s`, s.a.Address).Subscribe(s.ctx, "a\nb\x1b[2J", "\xff\xfe", strings.Repeat("long", 1<<16))
	s.until("the subscriptions", func() (bool, error) { return len(s.a.PubSubChannels(s.ctx, "*").Val()) == 3, nil })
	s.subscribers++
	s.run("grace: 2s")
	s.ok(s.watch.Stop())
	s.leaveBehind()
	s.follow(s.a, s.b)
	s.ok(s.watch.Start(s.ctx))
	s.alert(model.Event, model.Failover)
	s.outlast(4 * time.Second)
	s.never(model.SubscriptionMissing) // the stored names still match

	s.promote(s.a)
	if post := s.loss(model.SubscriberStranded, `"<b>$(id)\"%s"`, `"a\nb\x1b[2J"`); len(post.Summary) > 1000 {
		t.Errorf("the summary has %d bytes", len(post.Summary))
	}
	s.command(2, "check", `a\nb\x1b[2J`)
	s.ok(subscription.Close())
}

func TestReadsAreReadOnlyCommands(t *testing.T) {
	s := newStage(t, redis.Uses{})
	commands, err := s.addNode(lab.RedisOptions{}).Command(s.ctx).Result()
	s.ok(err)
	for name, command := range commands {
		if redis.IsRead(name) && !command.ReadOnly {
			t.Errorf("%s counts as a read, but has the flags %v", name, command.Flags)
		}
	}
	if len(commands) < 200 {
		t.Errorf("the server listed only %d commands", len(commands))
	}
}
