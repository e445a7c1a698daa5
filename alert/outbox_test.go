package alert

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger" //nolint:depguard // the notices must be those that the monitor would send
	"cdcwatch/store"
)

func TestWebhookGetsEveryChangeAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.holds = model.Holds{{Silence: true, Until: time.Now().Add(time.Hour)}}
		w.start("{name: frozen, type: webhook, url: 'http://frozen.invalid'}", plainHook)
		w.lookFor(0, drift("a"))
		w.lookFor(0, drift("a").As(model.Critical))
		w.lookFor(0)
		w.wantChanges("firing a", "firing a", "resolved a")
		first := w.attempts()[0]
		equal(t, "request", first.Method+" "+first.Header.Get("Content-Type"), "POST application/json")
		equal(t, "body", first.body, `{"id":"`+first.get("id")+`","time":"`+first.at.Format(time.RFC3339)+`","status":"firing","code":"drift","severity":"warning",`+
			`"subject":"a","cluster":"orders","summary":"something is wrong","next_step":"`+model.Drift.Entry().NextStep+`","since":"`+first.get("time")+`"}`)
		pass(5 * time.Minute)
		w.wantProblem("no answer within 15s")
		equal(t, "posts", len(w.attempts()), 3)
	})
}

func TestOutageAndRestartsKeepOrderAndID(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.answerWith(0)
		w.start(plainHook)
		began := time.Now()
		w.lookFor(time.Minute, drift("a"))
		w.wantProblem("connection refused")
		w.start(plainHook)
		w.lookFor(time.Minute, drift("b"))
		report := w.Receivers()[0]
		equal(t, "queued, oldest, failures", []any{report.Queued, report.Oldest.Equal(began), report.Failures > 4}, []any{3, true, true})
		w.answerWith(http.StatusOK)
		pass(time.Minute)
		w.wantProblem("")
		equal(t, "sent", w.Receivers()[0].Sent, 3)
		w.start(plainHook)
		pass(time.Hour)
		w.wantChanges("firing a", "firing b", "resolved a")
		equal(t, "id", w.accepted("id")[0], w.attempts()[0].get("id"))
	})
}

func TestRefusedFiringIsOfferedAgainAndGetsNoResolve(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		w.start(plainHook)
		w.answerWith(http.StatusNotFound)
		w.lookFor(2*time.Minute, drift("brief"), drift("lasting"))
		w.wantProblem("HTTP 404")
		w.answerWith(http.StatusOK)
		w.lookFor(0, drift("lasting"), drift("new"))
		w.wantChanges("firing new")
		pass(5 * time.Minute)
		w.wantProblem("")
		w.lookFor(0)
		w.wantChanges("firing new", "firing lasting", "resolved lasting", "resolved new")
	})
}

func TestRefusalShowsAlthoughTheNextAlertArrives(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		w.answerWith(0)
		w.start(plainHook)
		w.lookFor(0, drift("a"))
		w.lookFor(0, drift("b"))
		w.with(func() {
			w.answer = func(p post, r *httptest.ResponseRecorder) {
				if p.get("status")+p.get("subject") == "firinga" {
					r.Code = http.StatusBadRequest
				}
			}
		})
		pass(5 * time.Second)
		w.wantChanges("firing b")
		w.wantProblem("HTTP 400")
		pass(time.Minute)
		w.wantProblem("")
	})
}

func TestFullQueueDropsTheOldestButNoResolveThatIsOwed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.start(plainHook)
		w.lookFor(0, drift("heard"))
		w.answerWith(0)
		w.lookFor(0, drift("heard"), drift("in hand"), drift("unheard"))
		w.lookFor(0)
		var flood []model.Notice
		for i := range maxQueued {
			flood = append(flood, model.Notice{Status: model.Event, Finding: about(model.Restarted, strconv.Itoa(i))})
		}
		must(t, w.Commit("key", "memory", flood, nil))
		w.wantProblem("queue is full")
		letters, err := w.state.Letters()
		must(t, err)
		var front []string
		for _, letter := range letters[:4] {
			front = append(front, string(letter.Notice.Status)+" "+letter.Notice.Subject)
		}
		equal(t, "front", front, []string{"firing in hand", "resolved heard", "resolved in hand", "event 3"})
		equal(t, "stored and dropped", []int{len(letters), int(w.Receivers()[0].Dropped)}, []int{maxQueued, 5})
	})
}

func TestAlertsGoOutWhenTheyCannotBeStored(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.start(plainHook, strings.Replace(pager, "name: ops", "name: pager", 1))
		must(t, w.state.Close())
		equal(t, "stored", w.look(about(model.MasterDown, "orders")) == nil, false)
		pass(time.Minute)
		equal(t, "posts", w.accepted("status", "event_action"), []string{"firing ", " trigger"})
	})
}

func TestStateWithoutAlertMemory(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		told := []model.Finding{drift("lasts"), drift("ends"), drift("queued")}
		w.ledger.Update(ledger.Look{Now: time.Now(), Findings: told})
		w.findings = told
		state, err := store.Open(w.dir)
		must(t, err)
		must(t, state.Save(store.Change{Letters: []store.Letter{
			{Sequence: 7, Receiver: "ops", Notice: model.Notice{ID: "old", Status: model.Firing, Finding: drift("queued")}},
			{Sequence: 8, Receiver: "gone", Notice: model.Notice{ID: "old", Status: model.Firing, Finding: drift("queued")}},
		}}))
		must(t, state.Close())
		w.start(plainHook)
		w.lookFor(time.Hour, drift("lasts"), drift("queued"))
		w.wantChanges("firing queued", "resolved ends")
		equal(t, "id", w.accepted("id")[0], "old")
		letters, err := w.state.Letters()
		equal(t, "letters left, error", []any{len(letters), err}, []any{0, nil})
	})
}

func TestNewReceiverAndChangedRoute(t *testing.T) {
	simulate(t, func(_ *testing.T, w *world) {
		w.start()
		w.lookFor(time.Minute, drift("a"), about(model.TaskFailed, "b"))
		w.start(plainHook)
		w.wantChanges("firing a", "firing b")
		w.start(strings.Replace(plainHook, "{", "{codes: [task_failed], ", 1))
		w.lookFor(time.Minute)
		w.wantChanges("firing a", "firing b", "resolved a", "resolved b")
	})
}

func TestWhatWaitsToBeGroupedSurvivesRestarts(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.start(pager)
		w.lookFor(time.Second, about(model.MasterDown, "orders"))
		w.lookFor(0)
		for range 100 {
			w.start(pager)
			pass(3 * time.Second)
		}
		keys := w.accepted("dedup_key")
		equal(t, "events", w.accepted("event_action"), []string{"trigger", "resolve"})
		equal(t, "keys", len(slices.Compact(keys)), 1)
	})
}

func TestNothingStaysOpenAtThePager(t *testing.T) {
	down := about(model.MasterDown, "orders")
	for name, then := range map[string]func(*world){
		"a refused resolve": func(w *world) {
			w.answerWith(http.StatusBadRequest)
			w.lookFor(time.Hour)
			w.start(pager)
			pass(time.Minute)
			w.answerWith(http.StatusOK)
		},
		"a changed route":       func(w *world) { w.start(strings.Replace(pager, "{", "{clusters: [main], ", 1)) },
		"a resolve never heard": func(w *world) { w.with(func() { w.findings = nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.start(pager)
				w.lookFor(time.Minute, down)
				then(w)
				pass(10 * time.Minute)
				equal(t, "events", w.accepted("event_action"), []string{"trigger", "resolve"})
				equal(t, "keys", len(slices.Compact(w.accepted("dedup_key"))), 1)
			})
		})
	}
}

func TestRefusedPageGoesOutAtTheReloadThatMendsIt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.answerWith(http.StatusBadRequest)
		w.start(pager)
		w.lookFor(time.Minute, about(model.MasterDown, "orders"))
		w.answerWith(http.StatusOK)
		w.start(pager)
		equal(t, "events", w.accepted("event_action"), []string{"trigger"})
	})
}

func TestAlertmanagerIsRemindedAndItsLabelsAreResolved(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.start("{name: am, type: alertmanager, url: 'http://am.invalid/prefix/'}")
		w.lookFor(10*time.Minute, drift("a"))
		w.lookFor(10*time.Minute, drift("a").As(model.Critical))
		w.lookFor(time.Hour)
		ends, last := map[string]time.Time{}, time.Time{}
		for i, p := range w.attempts() {
			equal(t, "path", p.URL.Path, "/prefix/api/v2/alerts")
			equal(t, "a pause over a minute", i > 0 && p.at.Sub(last) > renewal, false)
			for j := 0; p.get(strconv.Itoa(j)) != ""; j++ {
				end, err := time.Parse(time.RFC3339, p.get(strconv.Itoa(j)+".endsAt"))
				must(t, err)
				ends[p.get(strconv.Itoa(j)+".labels.severity")] = end
			}
			last = p.at
		}
		equal(t, "labels, and which were resolved in turn", []any{len(ends), ends["warning"].Before(ends["critical"]), ends["critical"].Equal(last)}, []any{2, true, true})
	})
}

func TestHeartbeat(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.startWith("heartbeat: {url: 'http://monitor.invalid/" + secret + "'}")
		pass(150 * time.Second)
		equal(t, "beats", len(w.attempts()), 3)
		w.with(func() { w.dead = errors.New("a loop stands still") })
		pass(time.Hour)
		equal(t, "beats", len(w.attempts()), 3)
		w.wantProblem("")
		w.with(func() { w.dead = nil })
		for _, status := range []int{http.StatusNotFound, http.StatusBadGateway} {
			w.answerWith(status)
			pass(2 * time.Minute)
			w.wantProblem("HTTP " + strconv.Itoa(status))
			w.answerWith(http.StatusOK)
			pass(2 * time.Minute)
			w.wantProblem("")
		}
	})
}
