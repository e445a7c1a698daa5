//go:build lab

package scenarios

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// shared is started once, because a broker and a worker take longer than most scenarios.
var shared struct {
	*lab.Lab
	// brisk is a worker that commits offsets every second, for scenarios that need one committed.
	brisk func() (*lab.Worker, error)
}

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	if shared.Lab, err = lab.StartWithDaemon(ctx, os.Stderr); err != nil {
		return err
	}
	defer shared.Close()
	shared.brisk = sync.OnceValues(func() (*lab.Worker, error) {
		return shared.StartWorker(ctx, lab.WorkerOptions{FlushInterval: time.Second})
	})
	m.Run()
	return nil
}

// stage is one scenario's cluster, with the hosts a, b and perhaps c. a starts as master, and b has the replica name.
type stage struct {
	*testing.T
	*lab.Cluster
	ctx     context.Context
	a, b, c *lab.Host
	worker  *lab.Worker
	watch   *lab.Watch
	logs    []string
}

func newStage(t *testing.T, options lab.ClusterOptions) *stage {
	t.Parallel()
	return stageIn(t, shared.Lab, options)
}

// briskStage is a stage whose connectors commit their offsets every second.
func briskStage(t *testing.T, options lab.ClusterOptions) *stage {
	s := newStage(t, options)
	s.worker = must(shared.brisk())(s)
	return s
}

func stageIn(t *testing.T, servers *lab.Lab, options lab.ClusterOptions) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	s := &stage{T: t, ctx: ctx, worker: servers.Worker}
	s.Cluster = must(servers.NewCluster(ctx, options))(s)
	s.a, s.b, s.c = s.Hosts[0], s.Hosts[min(1, len(s.Hosts)-1)], s.Hosts[len(s.Hosts)-1]
	t.Cleanup(func() {
		defer s.Close()
		if s.watch == nil || s.watch.Daemon == nil {
			return
		}
		said := strings.Join(append(s.logs, s.watch.Log()), "--- cdcwatch was started again\n")
		if t.Failed() || testing.Verbose() {
			t.Log("cdcwatch's log:\n" + said)
		}
		for _, post := range s.watch.Webhook.Posts() {
			said += string(post.Raw)
		}
		if strings.Contains(said, "-secret") {
			t.Error("a password reached the log or an alert")
		}
	})
	return s
}

func must[T any](value T, err error) func(*stage) T {
	return func(s *stage) T {
		s.Helper()
		s.check(err)
		return value
	}
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// connect starts a connector and waits until it streams from host.
func (s *stage) connect(host *lab.Host, options lab.ConnectorOptions) *lab.Connector {
	s.Helper()
	connector := must(s.worker.NewConnector(s.ctx, s.Cluster, options))(s)
	s.check(connector.WaitStreaming(s.ctx, host))
	return connector
}

func (s *stage) onMaster() *lab.Connector { return s.connect(s.a, lab.ConnectorOptions{}) }

func (s *stage) onReplica() *lab.Connector {
	return s.connect(s.b, lab.ConnectorOptions{Dial: s.ReplicaName})
}

// configure prepares cdcwatch without starting it.
func (s *stage) configure(options lab.WatchOptions) {
	s.Helper()
	options.Binary, options.Worker, options.Mode = shared.Binary, s.worker, cmp.Or(options.Mode, "heal")
	s.watch = must(s.NewWatch(options))(s)
}

func (s *stage) start(options lab.WatchOptions) {
	s.Helper()
	s.configure(options)
	s.check(s.watch.Start(s.ctx))
}

// uncached tells cdcwatch that the worker caches no name, which is so in the lab.
func uncached(options lab.WatchOptions) lab.WatchOptions {
	options.ConnectYAML, options.ListHosts = append(options.ConnectYAML, "name_cache: 0s"), true
	return options
}

// heal starts cdcwatch in heal mode, and waits until it has found the connector.
func (s *stage) heal(connector *lab.Connector, host *lab.Host) {
	s.Helper()
	s.start(uncached(lab.WatchOptions{}))
	s.settled(connector, host)
}

func (s *stage) restartDaemon() {
	s.Helper()
	s.watch.Kill()
	s.logs = append(s.logs, s.watch.Log())
	s.check(s.watch.Start(s.ctx))
}

func (s *stage) settled(connector *lab.Connector, host *lab.Host) {
	s.Helper()
	s.check(s.watch.WaitSettled(s.ctx, connector, host))
}

// whole checks that Kafka has every change, with the right values.
func (s *stage) whole(connector *lab.Connector) lab.Audit {
	s.Helper()
	audit := must(connector.WaitDelivered(s.ctx))(s)
	if audit.Written == 0 || len(audit.Wrong) > 0 {
		s.Fatalf("%s: %s", connector.Name, audit)
	}
	return audit
}

// write commits one transaction on host, and waits until the connectors have emitted it.
func (s *stage) write(host *lab.Host, rows int, connectors ...*lab.Connector) []int64 {
	s.Helper()
	ids := must(s.Insert(s.ctx, host, rows))(s)
	for _, connector := range connectors {
		s.check(connector.WaitRow(s.ctx, ids[rows-1]))
	}
	return ids
}

// healed checks that the connector ends on host, streams from there, and has lost nothing.
func (s *stage) healed(connector *lab.Connector, host *lab.Host) lab.Audit {
	s.Helper()
	s.settled(connector, host)
	s.write(s.Master(), 2, connector)
	return s.whole(connector)
}

// switchTo is a planned switch after which the master name follows.
func (s *stage) switchTo(host *lab.Host) {
	s.Helper()
	s.check(s.Switch(s.ctx, host))
	s.check(s.PointMaster(host))
}

// crashTo kills the master and promotes host. No name moves.
func (s *stage) crashTo(host *lab.Host) {
	s.Helper()
	s.Master().Kill()
	s.check(s.Promote(s.ctx, host))
}

func (s *stage) post(status string, code model.Code, subject string, mentions ...string) lab.Post {
	s.Helper()
	post, err := s.watch.Webhook.Wait(s.ctx, func(p lab.Post) bool {
		return p.Status == status && p.Code == string(code) && p.Subject == subject
	})
	if err != nil {
		s.Fatalf("no %s post of %s about %s: %v", status, code, subject, err)
	}
	s.mentions(post.Summary+" "+post.NextStep, mentions...)
	return post
}

func (s *stage) mentions(text string, words ...string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.Fatalf("%q is missing from:\n%s", word, text)
		}
	}
}

// finding waits until the status shows a finding that mentions a text.
func (s *stage) finding(code model.Code, subject, mention string) (found model.Finding) {
	s.Helper()
	s.check(s.watch.WaitReport(s.ctx, fmt.Sprintf("%s about %s with %q", code, subject, mention), func(report model.Report) error {
		for _, found = range report.Findings {
			if found.Code == code && found.Subject == subject && strings.Contains(found.Summary+" "+found.NextStep, mention) {
				return nil
			}
		}
		return fmt.Errorf("the findings are %v", report.Findings)
	}))
	return found
}

func (s *stage) posts(code model.Code) (posts []lab.Post) {
	return slices.DeleteFunc(s.watch.Webhook.Posts(), func(p lab.Post) bool { return p.Code != string(code) || p.Status == "resolved" })
}

func (s *stage) never(codes ...model.Code) {
	s.Helper()
	for _, code := range codes {
		if posts := s.posts(code); len(posts) > 0 {
			s.Errorf("false alarm: %s", posts[0].Raw)
		}
	}
}

// writes lists the requests by which cdcwatch changed something.
func (s *stage) writes() []lab.Request {
	return slices.DeleteFunc(s.watch.Proxy.Requests(), func(r lab.Request) bool { return r.Method == http.MethodGet })
}

func (s *stage) untouched() {
	s.Helper()
	if writes := s.writes(); len(writes) > 0 {
		s.Fatalf("Connect got %v, want only reads", writes)
	}
}

// command runs the binary, and checks its exit code and what it prints.
func (s *stage) command(wantCode int, line string, mentions ...string) string {
	s.Helper()
	output, code, err := s.watch.Run(s.ctx, strings.Fields(line)...)
	s.check(err)
	if code != wantCode {
		s.Fatalf("cdcwatch %s: exit %d, want %d:\n%s", line, code, wantCode, output)
	}
	if testing.Verbose() {
		s.Logf("cdcwatch %s\n%s", line, output)
	}
	s.mentions(output, mentions...)
	return output
}

func (s *stage) until(what string, done func() (bool, error)) {
	s.Helper()
	s.check(lab.Until(s.ctx, what, done))
}
