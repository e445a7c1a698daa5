//go:build lab

package alerts

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"cdcwatch/lab"
	"cdcwatch/lab/install"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a daemon whose MySQL is down, and whose Connect is down until the test starts a stand-in.
type site struct {
	t                       *testing.T
	binary, config, connect string
}

func newSite(t *testing.T, receiver string) *site {
	dir := t.TempDir()
	s := &site{t: t, binary: filepath.Join(dir, "cdcwatch"), config: filepath.Join(dir, "cdcwatch.yaml"), connect: lab.FreeAddress()}
	_, err := install.Program{Path: "go"}.Run(t.Context(), "", "build", "-o", s.binary, "cdcwatch/cmd/cdcwatch")
	must(t, err)
	must(t, os.WriteFile(s.config, fmt.Appendf(nil, `
listen: %s
state_dir: state
retry: {cap: 1s}
dns: {servers: [%s]}
connect: [{name: main, urls: [http://%s]}]
clusters: [{name: orders, master: %q, user: cdcwatch}]
receivers: [%s]
`, lab.FreeAddress(), lab.FreeAddress(), s.connect, lab.FreeAddress(), receiver), 0o600))
	return s
}

func (s *site) start() *lab.Daemon {
	daemon, err := lab.StartDaemon(s.t.Context(), s.binary, s.config)
	must(s.t, err)
	s.t.Cleanup(daemon.Kill)
	return daemon
}

func (s *site) run(args ...string) (string, error) {
	return install.Program{Path: s.binary}.Run(s.t.Context(), "", append(args, "--config", s.config)...)
}

// awaitBlind waits until the daemon shows, and so has stored, that it cannot observe just those.
func (s *site) awaitBlind(subjects string) {
	must(s.t, lab.Until(s.t.Context(), "cannot_observe about "+subjects, func() (bool, error) {
		status, err := s.run("status", "--json")
		return strings.Join(strings.Fields(gjson.Get(status, `findings.#(code=="cannot_observe")#.subject`).Raw), "") == subjects, err
	}))
}

func (s *site) startConnect() {
	serve(s.t, s.connect, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
}

func serve(t *testing.T, address string, handler http.HandlerFunc) {
	listener, err := net.Listen("tcp", address)
	must(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // returns when it is closed
	t.Cleanup(func() { _ = server.Close() })
}

// record serves a webhook, and returns a wait for the given values at a path of its posts.
func record(t *testing.T, address string) (await func(path, want string) string) {
	var mu sync.Mutex
	var bodies []string
	serve(t, address, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body fails the wait
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, string(body))
	})
	return func(path, want string) (posts string) {
		must(t, lab.Until(t.Context(), want, func() (bool, error) {
			mu.Lock()
			defer mu.Unlock()
			posts = "[" + strings.Join(bodies, ",") + "]"
			if gjson.Get(posts, path).Raw != want {
				return false, fmt.Errorf("got %s", posts)
			}
			return true, nil
		}))
		return posts
	}
}

func TestEveryAlertArrivesAfterAnOutageAndKills(t *testing.T) {
	address := lab.FreeAddress()
	s := newSite(t, "{name: ops, type: webhook, url: 'http://"+address+"'}")
	first := s.start()
	s.awaitBlind(`["main","orders"]`)
	first.Kill()
	s.startConnect()
	second := s.start()
	s.awaitBlind(`["orders"]`)
	second.Kill()
	await := record(t, address)
	s.start()
	_, err := s.run("notify", "--test")
	must(t, err)
	posts := await(`#(code=="cannot_observe")#|#(subject=="main")#.status`, `["firing","resolved"]`)

	// All that the killed daemons logged, and nothing twice.
	var want, got []string
	for line := range strings.Lines(first.Log() + second.Log()) {
		if _, change, _ := strings.Cut(line, " msg="); strings.Contains(change, " code=cannot_observe ") {
			want = append(want, strings.Join(strings.Fields(change)[:3], " "))
		}
	}
	for _, post := range gjson.Get(posts, `#(code=="cannot_observe")#`).Array() {
		got = append(got, fmt.Sprintf("%s code=%s subject=%s", post.Get("status"), post.Get("code"), post.Get("subject")))
	}
	if len(got) == 3 && len(want) == 3 && got[0] != want[0] {
		got[0], got[1] = got[1], got[0] // two loops raise these, in no fixed order
	}
	if len(want) != 3 || !slices.Equal(got, want) {
		t.Errorf("got %q, want the three changes %q", got, want)
	}
}

func TestAlertmanagerShowsFiringAndThenResolved(t *testing.T) {
	cache, err := install.Open(nil)
	must(t, err)
	alertmanager, home, err := cache.Alertmanager(t.Context())
	must(t, err)
	dir, address, downstream := t.TempDir(), lab.FreeAddress(), lab.FreeAddress()
	await := record(t, downstream)
	must(t, os.WriteFile(filepath.Join(dir, "alertmanager.yml"), fmt.Appendf(nil, `
route: {receiver: test, group_by: [subject], group_wait: 0s, group_interval: 1s}
receivers: [{name: test, webhook_configs: [{url: 'http://%s'}]}]
`, downstream), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		_, err := alertmanager.Run(ctx, home, "--config.file="+dir+"/alertmanager.yml", "--storage.path="+dir, "--cluster.listen-address=", "--web.listen-address="+address)
		if ctx.Err() == nil {
			t.Errorf("Alertmanager ended: %v", err)
		}
	})

	s := newSite(t, "{name: am, type: alertmanager, wait: 1s, url: 'http://"+address+"'}")
	s.start()
	const statuses = `#(commonLabels.subject=="main")#.status`
	await(statuses, `["firing"]`)
	s.startConnect()
	await(statuses, `["firing","resolved"]`)
	await(`#(commonLabels.subject=="orders")#.commonLabels.alertname`, `["cannot_observe"]`)
	_, err = s.run("notify", "--test")
	must(t, err)
	await(`#(commonLabels.alertname=="test")#.status`, `["firing"]`)
}
