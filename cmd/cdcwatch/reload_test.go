package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
	"cdcwatch/web"
)

// reloadable is a daemon in this process, whose servers are all down.
type reloadable struct {
	*testing.T
	path, text string
	config     *configs.Config
	client     *web.Client
	stop       func()
}

func startReloadable(t *testing.T, more string) *reloadable {
	t.Helper()
	t.Setenv("NOTIFY_SOCKET", "")
	t.Setenv("MAINPID", "")
	d := &reloadable{T: t, path: writeConfig(t, closedPort(), "")}
	text, err := os.ReadFile(d.path)
	d.check(err)
	d.text = string(text)
	d.config, err = configs.Load(d.path)
	d.check(err)
	d.client = web.Controller(d.config.StateDir)
	d.save(d.text + more)

	ctx, cancel := context.WithCancel(t.Context())
	root, ready, exited := newRoot(), make(readiness), make(chan int, 1)
	root.SetArgs([]string{"run", "--config", d.path})
	root.SetErr(ready)
	go func() { exited <- execute(ctx, root) }()
	select {
	case <-ready:
	case code := <-exited:
		t.Fatalf("the daemon exited with status %d", code)
	}
	d.stop = sync.OnceFunc(func() {
		if cancel(); <-exited != 0 {
			t.Error("the daemon's exit status is not 0")
		}
	})
	t.Cleanup(d.stop)
	return d
}

func (d *reloadable) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *reloadable) save(text string) { d.check(os.WriteFile(d.path, []byte(text), 0o600)) }

func (d *reloadable) reload(text string) error {
	d.save(text)
	return d.client.Command(d.Context(), model.Command{Kind: commandReload})
}

func (d *reloadable) report() model.Report {
	report, err := d.client.Report(d.Context())
	d.check(err)
	return report
}

func (d *reloadable) reloadFailure() string {
	for _, f := range d.report().Findings {
		if f.Code == model.ReloadFailed {
			return f.Summary
		}
	}
	return ""
}

func (d *reloadable) until(what string, done func() bool) {
	d.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.Fatal("gave up waiting for " + what)
		}
	}
}

func TestABadConfigLeavesTheOldInUse(t *testing.T) {
	d := startReloadable(t, "")
	renamed := strings.Replace(d.text, "orders", "billing", 1)
	for want, text := range map[string]string{
		"unknown keys: bogus": renamed + "bogus: 1",
		"clusters[0].tls":     renamed + "    tls: {ca_file: none.pem}",
		"takes a restart":     strings.Replace(renamed, d.config.Listen, closedPort(), 1),
	} {
		if err := d.reload(text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(d.reloadFailure(), want) {
			t.Errorf("got %v and the finding %q, want %q in both", err, d.reloadFailure(), want)
		}
		if got := cdcwatch(t, "run", "--reload", "--config", d.path); got.code != exitTrouble || !strings.Contains(got.stderr, want) {
			t.Errorf("got %+v, want exit status 3 and %q", got, want)
		}
		if got := d.report().Clusters[0].Name; got != "orders" {
			t.Errorf("got the cluster %s, want orders", got)
		}
	}
	d.save(renamed)
	d.check(syscall.Kill(os.Getpid(), syscall.SIGHUP))
	d.until("SIGHUP to take", func() bool { return d.report().Clusters[0].Name == "billing" && d.reloadFailure() == "" })
}

// inService is for what the API does not show.
func inService(t *testing.T, work func(*reloadable, *service, func() (*shift, error))) {
	d := startReloadable(t, "")
	d.stop()
	log := slog.New(slog.DiscardHandler)
	load := func() (*shift, error) { return newShift(d.config, log) }
	first, err := load()
	d.check(err)
	d.check(serve(t.Context(), first, log, func(s *service) { work(d, s, load) }))
}

func TestAReloadThatCannotBegin(t *testing.T) {
	inService(t, func(d *reloadable, s *service, load func() (*shift, error)) {
		// No config can be started on this, so the daemon must not stay.
		d.check(s.state.Save(store.Change{Memories: map[string]any{"cluster/gone": "text"}}))
		if err := s.reload(t.Context(), load); !errors.Is(err, errNoShift) {
			t.Errorf("got %v, want %v", err, errNoShift)
		}
	})
}

func TestAReloadResetsNoCounter(t *testing.T) {
	inService(t, func(d *reloadable, s *service, load func() (*shift, error)) {
		d.check(s.Command(t.Context(), model.Command{Kind: model.CommandHold, Name: "orders", For: "1h", Reason: "work"}))
		before := s.Tallies()
		d.check(s.reload(t.Context(), load))
		for tally, count := range before {
			if got := s.Tallies()[tally]; got < count {
				t.Errorf("got %d of %v, want %d", got, tally, count)
			}
		}
		if len(before) == 0 {
			t.Error("the hold was not counted")
		}
	})
}

// hearer is a webhook that keeps "status code subject" of each post.
type hearer struct {
	mu    sync.Mutex
	heard []string
}

func (h *hearer) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var post struct{ Status, Code, Subject string }
	_ = json.NewDecoder(r.Body).Decode(&post) // what is no alert matches nothing
	h.mu.Lock()
	defer h.mu.Unlock()
	h.heard = append(h.heard, post.Status+" "+post.Code+" "+post.Subject)
}

func (h *hearer) has(post string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.heard, post)
}

func (h *hearer) receiver(t *testing.T, name string) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return fmt.Sprintf("receivers: [{name: %s, type: webhook, url: %q}]\n", name, server.URL)
}

func TestAReloadChangesReceiversAndKeepsHolds(t *testing.T) {
	var before, after hearer
	d := startReloadable(t, before.receiver(t, "before"))
	d.check(d.client.Command(t.Context(), model.Command{Kind: model.CommandHold, Name: "orders", For: "1h", Reason: "work"}))
	d.check(d.reload(d.text + after.receiver(t, "after")))
	d.check(d.client.Command(t.Context(), model.Command{Kind: model.CommandRelease, Name: "orders"}))
	held, released := fmt.Sprintf("event %s orders", model.Held), fmt.Sprintf("event %s orders", model.Released)
	d.until("the release", func() bool { return after.has(released) })
	if after.has(held) || before.has(released) {
		t.Error("an alert went to a receiver of the other config")
	}
}

func TestAlertsOfAClusterThatLeftAreResolved(t *testing.T) {
	var ops hearer
	receivers := ops.receiver(t, "ops")
	d := startReloadable(t, receivers)
	d.until("the alert", func() bool { return ops.has("firing cannot_observe orders") })
	d.check(d.reload(strings.Replace(d.text, "orders", "billing", 1) + receivers))
	d.until("its resolve", func() bool { return ops.has("resolved cannot_observe orders") })
}

func TestReloadsLeaveNoGoroutine(t *testing.T) {
	d := startReloadable(t, new(hearer).receiver(t, "ops"))
	text, err := os.ReadFile(d.path)
	d.check(err)
	for range 20 {
		d.check(d.reload(string(text)))
	}
	d.stop()
	var stacks bytes.Buffer
	defer func() {
		if t.Failed() {
			t.Log(stacks.String())
		}
	}()
	d.until("the daemon's goroutines to end", func() bool {
		stacks.Reset()
		d.check(pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return !slices.ContainsFunc([]string{"cdcwatch/monitor", "cdcwatch/alert", "cdcwatch/systemd", "database/sql"}, func(name string) bool {
			return strings.Contains(stacks.String(), "\t"+name)
		})
	})
}

func TestADamagedStateFileIsKept(t *testing.T) {
	d := startReloadable(t, "")
	d.stop()
	path := filepath.Join(d.config.StateDir, "state.db")
	whole, err := os.ReadFile(path)
	d.check(err)
	for _, damaged := range [][]byte{whole[:9000], bytes.Repeat([]byte("text"), 9000)} {
		d.check(os.WriteFile(path, damaged, 0o600))
		got := cdcwatch(t, "run", "--config", d.path)
		if left, _ := os.ReadFile(path); got.code != exitTrouble || !strings.Contains(got.stderr, path+": it is damaged") || !bytes.Equal(left, damaged) {
			t.Errorf("got %+v, want exit status 3, the file named, and the file as it was", got)
		}
	}
}
