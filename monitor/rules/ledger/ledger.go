// Package ledger turns the findings of each look into changes: what begins and what ends.
package ledger

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// Ledger remembers findings between looks.
type Ledger struct {
	// Open holds the findings that people have been told of.
	Open map[string]model.Finding `json:"open,omitempty"`
	// pending holds when each finding that is not yet believed was first seen.
	pending map[string]time.Time
}

// Look is what one look found.
type Look struct {
	Now      time.Time
	Findings []model.Finding
	Events   []model.Finding
	// Unproved says of an open finding that this look could not tell whether it still holds.
	Unproved func(model.Finding) bool
	// Impatient believes every finding at once.
	Impatient bool
}

// Update records a look and returns the notices that it causes.
func (l *Ledger) Update(look Look) (notices []model.Notice) {
	notify := func(status model.NoticeStatus, f model.Finding) {
		notices = append(notices, model.Notice{Time: look.Now, Status: status, Finding: f})
	}
	for _, event := range look.Events {
		notify(model.Event, event)
	}
	open, pending := map[string]model.Finding{}, map[string]time.Time{}
	for _, f := range look.Findings {
		key := f.Key()
		if _, repeated := open[key]; repeated {
			continue
		}
		before, wasOpen := l.Open[key]
		since, wasPending := l.pending[key]
		switch {
		case wasOpen:
			f.Since = before.Since
		case wasPending:
			f.Since = since
		default:
			f.Since = look.Now
		}
		if !wasOpen && !look.Impatient && look.Now.Sub(f.Since) < f.Patience {
			pending[key] = f.Since
			continue
		}
		open[key] = f
		if !wasOpen || before.Severity != f.Severity || before.Episode != f.Episode {
			notify(model.Firing, f)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.Open)) {
		if _, found := open[key]; found {
			continue
		}
		if f := l.Open[key]; look.Unproved != nil && look.Unproved(f) {
			open[key] = f
		} else {
			notify(model.Resolved, f)
		}
	}
	l.Open, l.pending = open, pending
	return notices
}

// Pending reports whether a finding is waiting to be believed.
func (l *Ledger) Pending() bool { return len(l.pending) > 0 }

// Close resolves all that is open, for something that is no longer watched.
func (l *Ledger) Close(now time.Time) []model.Notice {
	notices := l.Update(Look{Now: now})
	for i := range notices {
		notices[i].Summary = "no longer watched, as it has left the config; until then, " + notices[i].Summary
	}
	return notices
}

// Findings lists what is open, the most urgent first.
func (l *Ledger) Findings() []model.Finding {
	findings := slices.Collect(maps.Values(l.Open))
	model.SortFindings(findings)
	return findings
}
