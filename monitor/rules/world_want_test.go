package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

func (w *world) fatalf(format string, args ...any) {
	w.t.Helper()
	const shown = 150
	story := w.journal.story[max(0, len(w.journal.story)-shown):]
	w.t.Fatalf("%s %s\n%s", w.now.Format("15:04:05.00"), fmt.Sprintf(format, args...), strings.Join(story, "\n"))
}

func (c *connector) report() model.ConnectorReport {
	for _, report := range c.w.daemon.decision.Connectors {
		if report.ID == c.ID {
			return report
		}
	}
	return model.ConnectorReport{}
}

func (c *connector) reportedOn(h *host) bool {
	attached := c.report().Attached
	return attached != nil && *attached == h.address
}

func (w *world) finding(code model.Code) (model.Finding, bool) {
	findings := w.daemon.decision.Findings
	if at := slices.IndexFunc(findings, func(f model.Finding) bool { return f.Code == code }); at >= 0 {
		return findings[at], true
	}
	return model.Finding{}, false
}

func (w *world) findingAbout(subject string, code model.Code) model.Finding {
	for _, f := range w.daemon.decision.Findings {
		if f.Subject == subject && f.Code == code {
			return f
		}
	}
	return model.Finding{}
}

func mentions(f model.Finding, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f.Summary+f.NextStep, word) })
}

// awaitFinding waits for an open finding whose summary or next step mentions each of the words.
func (w *world) awaitFinding(limit time.Duration, code model.Code, words ...string) (found model.Finding) {
	w.t.Helper()
	w.within(limit, fmt.Sprintf("%s that mentions %q", code, words), func() bool {
		return slices.ContainsFunc(w.daemon.decision.Findings, func(f model.Finding) bool {
			found = f
			return f.Code == code && mentions(f, words...)
		})
	})
	return found
}

func (w *world) awaitResolved(limit time.Duration, code model.Code) {
	w.t.Helper()
	w.within(limit, string(code)+" resolved", func() bool {
		_, open := w.finding(code)
		return !open
	})
}

// awaitHealed waits until the connector streams from h with no row lost or wrong, cdcwatch says so, and its move is over.
func (w *world) awaitHealed(limit time.Duration, c *connector, h *host) {
	w.t.Helper()
	w.within(limit, fmt.Sprintf("%s streams from %s", c.Name, h), func() bool { return c.host() == h && c.status.Running() })
	w.within(10*time.Second, fmt.Sprintf("%s is reported at rest on %s", c.Name, h), func() bool { return c.reportedOn(h) && c.report().Move == "" })
	w.run(2 * tick)
	c.wantIntact()
}

func (c *connector) wantIntact() {
	c.w.t.Helper()
	if lost, wrong := c.audit(); lost+wrong > 0 {
		c.w.fatalf("%s has lost %d rows, and %d have wrong values", c.Name, lost, wrong)
	}
}

func (w *world) told(code model.Code) (count int) {
	for _, notice := range w.journal.notices {
		if notice.Code == code && notice.Status != model.Resolved {
			count++
		}
	}
	return count
}

// wantTold checks how often each code has fired or been announced.
func (w *world) wantTold(want int, codes ...model.Code) {
	w.t.Helper()
	for _, code := range codes {
		if got := w.told(code); got != want {
			w.fatalf("%s was told %d times, want %d", code, got, want)
		}
	}
}

// wantOnlyAlarms checks that nothing above info was ever told, but for these codes.
func (w *world) wantOnlyAlarms(codes ...model.Code) {
	w.t.Helper()
	for _, notice := range w.journal.notices {
		if notice.Severity != model.Info && !slices.Contains(codes, notice.Code) {
			w.fatalf("false alarm: %s: %s", notice.Code, notice.Summary)
		}
	}
}

// wantCalm checks that nothing above info is open.
func (w *world) wantCalm() {
	w.t.Helper()
	for _, f := range w.daemon.decision.Findings {
		if f.Severity != model.Info {
			w.fatalf("still open: %s: %s", f.Code, f.Summary)
		}
	}
}

func (w *world) wantWrites(want ...model.RequestKind) {
	w.t.Helper()
	var got []model.RequestKind
	for _, request := range w.journal.writes {
		got = append(got, request.Kind)
	}
	if !slices.Equal(got, want) {
		w.fatalf("writes = %v, want %v", got, want)
	}
}

func (c *connector) sent(kind model.RequestKind) (count int) {
	for _, request := range c.w.journal.writes {
		if request.Connector == c.ID && request.Kind == kind {
			count++
		}
	}
	return count
}

func (c *connector) wantSent(kind model.RequestKind, want int) {
	c.w.t.Helper()
	if got := c.sent(kind); got != want {
		c.w.fatalf("%s got %s %d times, want %d", c.Name, kind, got, want)
	}
}

func (c *connector) wantState(want model.State) {
	c.w.t.Helper()
	if got := c.status.Summary(); got != want {
		c.w.fatalf("%s is %s, want %s", c.Name, got, want)
	}
}

// wantMaster takes nil for no master.
func (w *world) wantMaster(want *host) {
	w.t.Helper()
	got := w.daemon.decision.Cluster.Master
	if (got == nil) != (want == nil) || got != nil && *got != want.address {
		w.fatalf("hosts = %+v, want the master %v", w.daemon.decision.Cluster.Hosts, want)
	}
}

func (h *host) wantRole(want model.Role) {
	h.w.t.Helper()
	hosts := h.w.daemon.decision.Cluster.Hosts
	if !slices.ContainsFunc(hosts, func(got model.HostReport) bool { return got.Address == h.address && got.Role == want }) {
		h.w.fatalf("hosts = %+v, want %s as %s", hosts, h, want)
	}
}
