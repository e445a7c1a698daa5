package alert

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
	"cdcwatch/store"
)

const secretPath = "/hunter2"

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

// hook is a webhook whose every post waits until the test answers it.
type hook struct {
	*Webhook
	posts    chan model.Notice
	statuses chan int
}

func newHook(t *testing.T) *hook {
	h := &hook{posts: make(chan model.Notice, 1), statuses: make(chan int)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var notice model.Notice
		equal(t, "error of decoding", json.NewDecoder(r.Body).Decode(&notice), nil)
		h.posts <- notice
		select {
		case status := <-h.statuses:
			w.WriteHeader(status)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	h.Webhook = NewWebhook(server.URL + secretPath)
	return h
}

// await returns the next post, which must be about subject, and leaves it unanswered.
func (h *hook) await(t *testing.T, subject string) model.Notice {
	t.Helper()
	select {
	case notice := <-h.posts:
		equal(t, "subject", notice.Subject, subject)
		return notice
	case <-time.After(time.Minute):
		t.Fatalf("no post about %s", subject)
		return model.Notice{}
	}
}

func (h *hook) answer(t *testing.T, subject string, status int) model.Notice {
	t.Helper()
	notice := h.await(t, subject)
	h.statuses <- status
	return notice
}

// daemon is an outbox with its state. Read its log only while it does not run.
type daemon struct {
	*Outbox
	logged strings.Builder
	stop   func()
}

func open(t *testing.T, dir string, receivers map[string]Receiver) *daemon {
	t.Helper()
	state, err := store.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, state.Close()) })
	d := &daemon{}
	d.Outbox, err = openFor(state, receivers, retry.Policy{Base: time.Millisecond, Cap: time.Millisecond, Attempts: 2}, slog.New(slog.NewTextHandler(&d.logged, nil)))
	must(t, err)
	return d
}

func (d *daemon) run(t *testing.T) *daemon {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { d.Run(ctx, nil) })
	d.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(d.stop)
	return d
}

func (d *daemon) tell(subjects ...string) error {
	var notices []model.Notice
	for _, subject := range subjects {
		notices = append(notices, model.Notice{Status: model.Firing, Finding: model.Finding{Subject: subject}})
	}
	return d.Commit("key", "memory", notices, nil)
}

func (d *daemon) stored(t *testing.T) (subjects []string) {
	t.Helper()
	letters, err := d.store.Letters()
	must(t, err)
	for _, letter := range letters {
		subjects = append(subjects, letter.Notice.Subject)
	}
	return subjects
}

func (d *daemon) wantLoggedOnce(t *testing.T, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if got := d.logged.String(); strings.Count(got, line) != 1 || strings.Contains(got, secretPath) {
			t.Errorf("got the log %q, want %q once, and no URL", got, line)
		}
	}
}

func TestRetriesKeepOrderAndID(t *testing.T) {
	h := newHook(t)
	d := open(t, t.TempDir(), map[string]Receiver{"ops": h}).run(t)
	must(t, d.tell("a", "b"))
	must(t, d.tell("c"))
	id := h.answer(t, "a", 500).ID
	for _, status := range []int{429, 503, 408, 204} {
		equal(t, "id", h.answer(t, "a", status).ID, id)
	}
	equal(t, "the next alert has the same id", h.answer(t, "b", 200).ID == id, false)
	h.await(t, "c")
	d.stop()
	equal(t, "undelivered", d.stored(t), []string{"c"})
	d.wantLoggedOnce(t, "receiver is failing", "receiver has recovered")
}

func TestRefusalDropsOnlyThatAlert(t *testing.T) {
	h := newHook(t)
	d := open(t, t.TempDir(), map[string]Receiver{"ops": h}).run(t)
	must(t, d.tell("a", "b"))
	h.answer(t, "a", 400)
	h.await(t, "b")
	d.stop()
	equal(t, "undelivered", d.stored(t), []string{"b"})
	d.wantLoggedOnce(t, `level=ERROR msg="alert dropped" receiver=ops`, "HTTP 400")
}

func TestFrozenReceiverDelaysNoOther(t *testing.T) {
	frozen, sound := newHook(t), newHook(t)
	d := open(t, t.TempDir(), map[string]Receiver{"frozen": frozen, "sound": sound}).run(t)
	must(t, d.tell("a"))
	frozen.await(t, "a")
	must(t, d.tell("b"))
	sound.answer(t, "a", 200)
	sound.answer(t, "b", 200)
	equal(t, "further posts to the frozen receiver", len(frozen.posts), 0)
}

func TestUndeliveredAlertsSurviveRestarts(t *testing.T) {
	dir, id := t.TempDir(), ""
	for _, subject := range []string{"a", "b"} {
		h := newHook(t)
		d := open(t, dir, map[string]Receiver{"ops": h}).run(t)
		must(t, d.tell(subject))
		id = h.await(t, "a").ID
		d.stop()
		must(t, d.store.Close())
	}
	h := newHook(t)
	open(t, dir, map[string]Receiver{"ops": h}).run(t)
	equal(t, "id", h.answer(t, "a", 200).ID, id)
	h.answer(t, "b", 200)
}

func TestAlertsOfARemovedReceiverAreDropped(t *testing.T) {
	dir := t.TempDir()
	d := open(t, dir, map[string]Receiver{"old": newHook(t)})
	must(t, d.tell("a"))
	must(t, d.store.Close())
	d = open(t, dir, nil)
	equal(t, "undelivered", d.stored(t), nil)
	d.wantLoggedOnce(t, "no longer configured")
}

func TestAlertGoesOutWhenItCannotBeStored(t *testing.T) {
	h := newHook(t)
	d := open(t, t.TempDir(), map[string]Receiver{"ops": h}).run(t)
	must(t, d.store.Close())
	equal(t, "stored", d.tell("a") == nil, false)
	h.answer(t, "a", 200)
}

func TestFullQueueDropsTheOldest(t *testing.T) {
	h := newHook(t)
	d := open(t, t.TempDir(), map[string]Receiver{"ops": h})
	subjects := make([]string, maxQueued+1)
	for i := range subjects {
		subjects[i] = strconv.Itoa(i)
	}
	must(t, d.tell(subjects...))
	equal(t, "undelivered", len(d.stored(t)), maxQueued)
	d.wantLoggedOnce(t, "queue is full")
	d.run(t)
	h.await(t, "1")
}
