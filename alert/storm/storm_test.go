package storm

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger" //nolint:depguard // the notices must be those that the monitor would send
)

// timeline is one receiver at the defaults. It fails the test at any resolve without its firing.
type timeline struct {
	t       *testing.T
	policy  Policy
	memory  *Memory
	ledger  ledger.Ledger
	holds   model.Holds
	now     time.Time
	sent    []model.Message
	threads map[string]model.Severity
}

func newTimeline(t *testing.T, style Style) *timeline {
	var ids atomic.Int64
	policy := Policy{Style: style, Covers: func(model.Finding) bool { return true }, Severity: model.Warning, Wait: 2 * time.Minute, NewID: func(string) string { return fmt.Sprint(ids.Add(1)) }}
	if style == Pager {
		policy.Severity = model.Critical
	}
	return &timeline{t: t, policy: policy, memory: &Memory{Style: style}, now: time.Unix(1e9, 0), threads: map[string]model.Severity{}}
}

func forChatAndPager(t *testing.T, test func(*timeline)) {
	for _, style := range []Style{Chat, Pager} {
		t.Run(string(style), func(t *testing.T) { test(newTimeline(t, style)) })
	}
}

func about(code model.Code, count int) (findings []model.Finding) {
	for i := range count {
		f := code.About(fmt.Sprintf("cdc-%03d", i), "something is wrong")
		f.Cluster = "orders"
		findings = append(findings, f)
	}
	return findings
}

// during has the events happen, and just those findings be open for that long.
func (l *timeline) during(span time.Duration, groups ...[]model.Finding) {
	look := ledger.Look{Now: l.now}
	for _, f := range slices.Concat(groups...) {
		if f.Code.Entry().Event {
			look.Events = append(look.Events, f)
		} else {
			look.Findings = append(look.Findings, f)
		}
	}
	l.receive(l.memory.Note(l.policy, l.ledger.Update(look)))
	for end := l.now.Add(span); l.now.Before(end); l.now = l.now.Add(5 * time.Second) {
		l.receive(l.memory.Step(l.policy, l.ledger.Open, l.holds, l.now))
	}
}

func (l *timeline) receive(messages []model.Message) {
	for _, m := range messages {
		if _, open := l.threads[m.Thread]; m.Status != model.Event && open == m.Opens {
			l.t.Fatalf("got %+v, although its thread is open: %t", m, open)
		}
		if l.sent, l.threads[m.Thread] = append(l.sent, m), m.Severity; m.Status != model.Firing {
			delete(l.threads, m.Thread)
		}
	}
}

func (l *timeline) want(want ...string) {
	l.t.Helper()
	var got []string
	for _, m := range l.sent {
		got = append(got, fmt.Sprint(m.Status, " ", m.Code))
		if m.Status == model.Firing && !m.Opens {
			got[len(got)-1] = "update"
		}
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestFailoverOf200Connectors(t *testing.T) {
	forChatAndPager(t, func(l *timeline) {
		down, oldMaster := about(model.MasterDown, 1), about(model.HostUnreachable, 1)
		l.during(20*time.Second, down, about(model.Detached, 200))
		l.during(5*time.Second, about(model.Failover, 1), about(model.RowsAtRisk, 200), about(model.Detached, 200))
		l.during(30*time.Second, oldMaster, about(model.Fenced, 200), about(model.LeftStopped, 200))
		l.during(time.Hour, oldMaster, about(model.Restarted, 200), about(model.ConnectorMoved, 200))
		l.during(time.Hour)
		l.want("firing master_down", "resolved master_down")
		if summary := strings.Join(l.sent[1].Lines, "\n"); !strings.Contains(summary, "restarted cdc-000, cdc-001, cdc-002 and 197 more") {
			l.t.Errorf("got %s, want the moves", summary)
		}
	})
}

func TestWhatPassesTellsNobody(t *testing.T) {
	for _, style := range []Style{Chat, Pager, Alerts} {
		l := newTimeline(t, style)
		l.during(10*time.Second, about(model.Drift, 200))
		l.during(time.Minute, about(model.Restarted, 200), about(model.ConnectorMoved, 200))
		for range 5 {
			l.during(50*time.Second, about(model.CannotObserve, 1), about(model.WorkerDown, 1), about(model.Detached, 40))
			l.during(20*time.Second, about(model.AttachmentUnknown, 40))
		}
		l.during(4*time.Minute, about(model.Unassigned, 40))
		l.during(time.Hour)
		l.want()
	}
}

func TestAnOpenIncidentSwallowsNoPage(t *testing.T) {
	failed := about(model.TaskFailed, 1)
	for _, code := range []model.Code{model.RowsAtRisk, model.LeftStopped, model.PhantomEvents, model.MasterDown} {
		for _, age := range []time.Duration{3 * time.Minute, time.Hour} {
			forChatAndPager(t, func(l *timeline) {
				l.during(age, failed)
				l.during(70*time.Second, failed, about(code, 200))
				l.want("firing task_failed", "firing "+string(code))
			})
		}
	}
	forChatAndPager(t, func(l *timeline) {
		l.policy.Severity = model.Warning
		l.during(3*time.Minute, about(model.Drift, 1))
		l.during(time.Hour, about(model.Drift, 1), failed)
		l.during(3*time.Minute, about(model.Drift, 1), about(model.TaskFailed, 2))
		l.want("firing drift", "firing task_failed", "firing task_failed")
	})
}

func TestFlappingIsDamped(t *testing.T) {
	forChatAndPager(t, func(l *timeline) {
		for range 100 {
			l.during(20*time.Second, about(model.TaskFailed, 1))
			l.during(40 * time.Second)
		}
		l.during(time.Hour)
		l.want("firing task_failed", "resolved task_failed")
	})
}

func TestSilenceAndReminders(t *testing.T) {
	forChatAndPager(t, func(l *timeline) {
		l.policy.Remind = time.Hour
		l.during(time.Minute, about(model.MasterDown, 1))
		l.holds = model.Holds{{Name: "orders", Silence: true, Until: l.now.Add(2 * time.Hour)}}
		l.during(2*time.Hour, about(model.LeftStopped, 1), about(model.Fenced, 1))
		l.want("firing master_down", "resolved master_down")
		l.during(90*time.Minute, about(model.LeftStopped, 1))
		l.want("firing master_down", "resolved master_down", "firing left_stopped", "update")
	})
}

// Whatever happens, what is critical and lasts has an open critical thread, and in the end nothing is left.
func TestRandomTimelines(t *testing.T) {
	codes := []model.Code{model.MasterDown, model.Detached, model.Drift, model.LeftStopped, model.PhantomEvents, model.Fenced, model.Restarted}
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, l := rand.New(rand.NewPCG(seed, 0)), newTimeline(t, []Style{Changes, Alerts, Chat, Pager}[seed%4])
			stored := []byte(`{"style":"` + l.policy.Style + `"}`)
			for range 25 {
				var findings []model.Finding
				for range random.IntN(4) {
					f := about(codes[random.IntN(len(codes))], 2)[random.IntN(2)]
					findings = append(findings, f.As([]model.Severity{f.Severity, f.Severity, model.Warning}[random.IntN(3)]))
				}
				span := []time.Duration{0, 5 * time.Second, 50 * time.Second, 4 * time.Minute}[random.IntN(4)]
				l.during(span, findings)
				paged := false
				for _, severity := range l.threads {
					paged = paged || severity == model.Critical
				}
				if open := l.ledger.Findings(); span > l.policy.Wait && len(open) > 0 && open[0].Severity == model.Critical && !paged {
					t.Fatalf("got no open critical thread for %+v", open[0])
				}
				if l.memory.Changed() {
					stored, _ = json.Marshal(l.memory) // a failure shows below
				}
				if random.IntN(4) == 0 {
					l.memory = &Memory{}
					if err := json.Unmarshal(stored, l.memory); err != nil {
						t.Fatal(err)
					}
				}
			}
			l.during(time.Hour)
			if left := len(l.memory.Items) + len(l.memory.Incidents) + len(l.memory.Heard); left > 0 || len(l.threads) > 0 && l.policy.Style != Chat {
				t.Errorf("got %d things remembered and the open threads %v, want none", left, l.threads)
			}
		})
	}
}
