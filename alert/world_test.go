package alert

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger" //nolint:depguard // the notices must be those that the monitor would send
	"cdcwatch/store"
)

const (
	secret     = "hunter2"
	routingKey = secret + "0123456789012345678901234"
	// A host's name is that of its receiver. No connection is made: see dial.
	plainHook = "{name: ops, type: webhook, url: 'http://ops.invalid/" + secret + "'}"
	pager     = "{name: ops, type: pagerduty, routing_key: " + routingKey + ", url: 'http://ops.invalid/'}"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load returns a config with the given top-level keys.
func load(t *testing.T, keys string) *configs.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cdcwatch.yaml")
	const rest = "connect: [{name: main, urls: [http://connect.invalid]}]\nclusters: [{name: orders, master: db.invalid, user: u}]\n"
	must(t, os.WriteFile(path, []byte(rest+keys), 0o600))
	config, err := configs.Load(path)
	must(t, err)
	must(t, config.LoadSecrets())
	return config
}

// post is a request that a service has answered.
type post struct {
	*http.Request
	body   string
	at     time.Time
	status int
}

func (p post) get(path string) string { return gjson.Get(p.body, path).String() }

// world is a monitor, an outbox, its state and the services, on fake time.
type world struct {
	*Outbox
	t      *testing.T
	dir    string
	state  *store.Store
	ledger ledger.Ledger
	stop   func()

	mu       sync.Mutex
	findings []model.Finding
	holds    model.Holds
	dead     error
	// answer may leave the status at 200. With a status of 0 the connection is refused.
	answer func(post, *httptest.ResponseRecorder)
	posts  []post
	logged strings.Builder
}

func simulate(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, dir: t.TempDir(), stop: func() {}}
		defer func() { w.stop() }()
		test(t, w)
		if w.stop(); strings.Contains(w.logged.String(), secret) {
			t.Errorf("got the log %s, want no secret", &w.logged)
		}
	})
}

func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) Findings() (findings []model.Finding) {
	w.with(func() { findings = w.findings })
	return findings
}

func (w *world) Holds() (holds model.Holds) {
	w.with(func() { holds = w.holds })
	return holds
}

func (w *world) Alive() (err error) {
	w.with(func() { err = w.dead })
	return err
}

func (w *world) dial(*tls.Config) http.RoundTripper { return w }

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if request.URL.Host == "frozen.invalid" {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p, response := post{Request: request, body: string(body), at: time.Now()}, httptest.NewRecorder()
	if w.answer != nil {
		w.answer(p, response)
	}
	p.status = response.Code
	if w.posts = append(w.posts, p); p.status == 0 || err != nil {
		return nil, errors.Join(err, syscall.ECONNREFUSED)
	}
	return response.Result(), nil
}

func (w *world) answerWith(status int) {
	w.with(func() { w.answer = func(_ post, r *httptest.ResponseRecorder) { r.Code = status } })
}

// start ends the last run, and begins one on the same state.
func (w *world) start(receivers ...string) {
	w.startWith("receivers: [" + strings.Join(receivers, ", ") + "]")
}

func (w *world) startWith(keys string) {
	w.t.Helper()
	w.stop()
	var err error
	w.state, err = store.Open(w.dir)
	must(w.t, err)
	w.Outbox, err = open(w.state, Sole{}, load(w.t, keys), slog.New(slog.NewTextHandler(&w.logged, nil)), w.dial)
	must(w.t, err)
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx, w) })
	w.stop = func() {
		cancel()
		running.Wait()
		must(w.t, w.state.Close())
	}
	synctest.Wait()
}

// look has the monitor find just these open.
func (w *world) look(findings ...model.Finding) error {
	err := w.Commit("key", "memory", w.ledger.Update(ledger.Look{Now: time.Now(), Findings: findings}), nil)
	w.with(func() { w.findings = w.ledger.Findings() })
	synctest.Wait()
	return err
}

// lookFor is a look, and the time until the next.
func (w *world) lookFor(pause time.Duration, findings ...model.Finding) {
	w.t.Helper()
	must(w.t, w.look(findings...))
	pass(pause)
}

func pass(pause time.Duration) {
	time.Sleep(pause)
	synctest.Wait()
}

func (w *world) attempts() (posts []post) {
	w.with(func() { posts = slices.Clone(w.posts) })
	return posts
}

// accepted lists the given fields of each post that was answered with 200.
func (w *world) accepted(paths ...string) (posts []string) {
	for _, p := range w.attempts() {
		var fields []string
		for _, path := range paths {
			fields = append(fields, p.get(path))
		}
		if p.status == http.StatusOK {
			posts = append(posts, strings.Join(fields, " "))
		}
	}
	return posts
}

func (w *world) wantChanges(want ...string) {
	w.t.Helper()
	equal(w.t, "changes", w.accepted("status", "subject"), want)
}

func (w *world) wantProblem(part string) {
	w.t.Helper()
	if got := w.Receivers()[0].Problem; !strings.Contains(got, part) || part == "" && got != "" || strings.Contains(got, secret) {
		w.t.Errorf("got the problem %q, want %q and no secret", got, part)
	}
}

func about(code model.Code, subject string) model.Finding {
	f := code.About(subject, "something is wrong")
	f.Cluster = "orders"
	return f
}

func drift(subject string) model.Finding { return about(model.Drift, subject) }
