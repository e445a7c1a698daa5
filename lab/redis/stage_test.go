//go:build lab

package redis

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

const (
	password = "p@ss:w/rd-007"
	// grace is the daemon's default.
	grace = 5 * time.Second
)

var shared *lab.RedisLab

func TestMain(m *testing.M) {
	logging.Disable()
	flag.Parse()
	// These tests wait for timers and hardly compute, so more of them run at once than of the others.
	err := flag.Set("test.parallel", "10")
	if err == nil {
		shared, err = lab.StartRedisLab(context.Background(), os.Stderr)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Close()
	m.Run()
}

// stage is one test's servers. a starts as the master and b as its replica.
type stage struct {
	testing.TB
	ctx   context.Context
	nodes []*lab.Redis
	a, b  *lab.Redis
	// uses decides the ACL of the daemon's user, which is always the least.
	uses redis.Uses
	// name is the primary name, and keys are those that say how the daemon finds the nodes.
	name  string
	keys  []string
	watch *lab.Watch
	feed
}

func newStage(t testing.TB, uses redis.Uses) *stage {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	return &stage{TB: t, ctx: ctx, uses: uses, name: strings.ToLower(strings.NewReplacer("/", "-", "_", "-").Replace(t.Name())) + ".cache.test"}
}

func (s *stage) ok(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *stage) until(what string, done func() (bool, error)) {
	s.Helper()
	s.ok(lab.Until(s.ctx, what, done))
}

func (s *stage) start(options lab.RedisOptions) *lab.Redis {
	server, err := shared.StartRedis(s.ctx, options)
	s.ok(err)
	s.Cleanup(server.Kill)
	return server
}

func (s *stage) addNode(options lab.RedisOptions) *lab.Redis {
	options.Config = append(slices.Clip(options.Config), "user cdcwatch on >"+password+" "+s.uses.ACL())
	s.nodes = append(s.nodes, s.start(options))
	return s.nodes[len(s.nodes)-1]
}

// pair starts a and b behind a primary name.
func (s *stage) pair(options lab.RedisOptions) *stage {
	s.a, s.b = s.addNode(options), s.addNode(options)
	s.follow(s.b, s.a)
	s.point(s.a)
	s.keys = []string{fmt.Sprintf("primary: %q, nodes: [%q, %q]", s.primary(), s.a, s.b)}
	return s
}

func newPair(t testing.TB) *stage { return newStage(t, redis.Uses{}).pair(lab.RedisOptions{}) }

func (s *stage) primary() string { return s.name + ":" + s.a.Port }

func (s *stage) point(node *lab.Redis) { s.ok(shared.DNS.Set(s.name, node.IP)) }

func (s *stage) waitField(node *lab.Redis, name, want string) {
	s.Helper()
	s.until(fmt.Sprintf("%s of %s to be %s", name, node, want), func() (bool, error) {
		got, err := node.Field(s.ctx, "Replication", name)
		return got == want, err
	})
}

func (s *stage) follow(replica, master *lab.Redis) {
	s.ok(replica.Do(s.ctx, "replicaof", master.IP, master.Port).Err())
	s.waitField(replica, "master_link_status", "up")
}

func (s *stage) promote(node *lab.Redis) { s.ok(node.Do(s.ctx, "replicaof", "no", "one").Err()) }

// leaveBehind makes b the master, for the name and the publisher too, and does nothing to a.
func (s *stage) leaveBehind() {
	s.promote(s.b)
	s.point(s.b)
	s.publishOn(s.b)
}

func (s *stage) configure(keys ...string) {
	var err error
	s.watch, err = shared.NewWatch(slices.Concat([]string{fmt.Sprintf("name: events, user: cdcwatch, password: %q", password)}, s.keys, keys)...)
	s.ok(err)
}

// run starts the daemon, and waits until it shows each node on the path with all the subscribers so far.
func (s *stage) run(keys ...string) {
	s.Helper()
	s.configure(keys...)
	s.ok(s.watch.Start(s.ctx))
	s.Cleanup(func() {
		s.watch.Kill()
		if log := s.watch.Log(); strings.Contains(log, password) || strings.Contains(log, "NOPERM") || s.Failed() {
			s.Errorf("the daemon's log, which must hold neither the password nor a refusal:\n%s", log)
		}
	})
	s.waitReport("every node and subscriber", func(report model.Report) bool {
		nodes, subscribers := 0, 0
		for _, n := range report.Redis[0].Nodes {
			if n.Subscribers != nil && (n.Role == model.RoleMaster || n.Role == model.RoleReplica) {
				nodes, subscribers = nodes+1, subscribers+*n.Subscribers
			}
		}
		return nodes == len(s.nodes) && subscribers == s.subscribers
	})
}

func (s *stage) waitReport(what string, holds func(model.Report) bool) {
	s.Helper()
	s.ok(s.watch.WaitReport(s.ctx, what, func(report model.Report) error {
		if !holds(report) {
			return fmt.Errorf("it has %+v, with the findings %v", report.Redis, report.Findings)
		}
		return nil
	}))
}

func shown(report model.Report, node *lab.Redis) model.RedisNodeReport {
	if i := slices.IndexFunc(report.Redis[0].Nodes, func(n model.RedisNodeReport) bool { return n.Address == node.Address }); i >= 0 {
		return report.Redis[0].Nodes[i]
	}
	return model.RedisNodeReport{}
}

func (s *stage) waitRole(node *lab.Redis, role model.Role) {
	s.Helper()
	s.waitReport(fmt.Sprintf("%s to be %s", node, role), func(report model.Report) bool { return shown(report, node).Role == role })
}

func holdsAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// alert waits for a post to the webhook whose summary has all the words.
func (s *stage) alert(status model.NoticeStatus, code model.Code, words ...string) lab.Post {
	s.Helper()
	post, err := s.watch.Webhook.Wait(s.ctx, func(p lab.Post) bool {
		return p.Status == string(status) && p.Code == string(code) && p.Subject == "events" && holdsAll(p.Summary, words)
	})
	if err != nil {
		s.Fatalf("no %s %s with %q: %v", status, code, words, err)
	}
	return post
}

// loss waits for a finding that says that messages are gone.
func (s *stage) loss(code model.Code, words ...string) lab.Post {
	s.Helper()
	return s.alert(model.Firing, code, append(words, "Missed messages are gone")...)
}

// never fails on any alert so far with one of the codes.
func (s *stage) never(codes ...model.Code) {
	s.Helper()
	for _, post := range s.watch.Webhook.Posts() {
		if slices.Contains(codes, model.Code(post.Code)) {
			s.Errorf("false alarm: %s", post.Raw)
		}
	}
}

// calls counts how often the node has run a command.
func (s *stage) calls(node *lab.Redis, command string) (calls int) {
	stats, err := node.Field(s.ctx, "Commandstats", "cmdstat_"+command)
	s.ok(err)
	_, _ = fmt.Sscanf(stats, "calls=%d", &calls) // a command that has never run has no line
	return calls
}

// outlast lets the daemon look for that long, and as often as it should, however slow the machine is.
func (s *stage) outlast(span time.Duration) {
	s.Helper()
	looks := func() int { return s.calls(s.master(), "client|list") }
	first, began := looks(), time.Now()
	s.until("the daemon to look", func() (bool, error) {
		return time.Since(began) > span && looks() > first+int(span/time.Second), nil
	})
}

// calm gives a false alarm the time to come, and fails on any finding but those named.
func (s *stage) calm(but ...model.Code) {
	s.Helper()
	s.outlast(grace + 2*time.Second)
	for _, post := range s.watch.Webhook.Posts() {
		if post.Status == string(model.Firing) && !slices.Contains(but, model.Code(post.Code)) {
			s.Errorf("false alarm: %s", post.Raw)
		}
	}
}

// command runs the binary, and checks its exit code and that it printed the words and no password.
func (s *stage) command(exit int, args string, words ...string) {
	s.Helper()
	output, code, err := s.watch.Run(s.ctx, strings.Fields(args)...)
	if s.ok(err); code != exit || !holdsAll(output, words) || strings.Contains(output, password) {
		s.Fatalf("cdcwatch %s: want exit code %d and %q, got %d:\n%s", args, exit, words, code, output)
	}
}
