// Package storm decides what one receiver is told, and when. It does no I/O and reads no clock.
package storm

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// Style is how a receiver wants to be told.
type Style string

// The styles.
const (
	// Changes is every change, at once.
	Changes Style = "changes"
	// Alerts is each finding that has lasted, for a receiver that does its own grouping.
	Alerts Style = "alerts"
	// Chat and Pager are incidents: a digest when one begins, and another when it is over.
	Chat  Style = "chat"
	Pager Style = "pager"
)

// again is the pause before what a receiver has missed is offered once more.
const again = 5 * time.Minute

// Policy is one receiver's wishes.
type Policy struct {
	Style Style
	// Covers is its route, but for Severity, which is the least that it is told of.
	Covers   func(model.Finding) bool
	Severity model.Severity
	// Wait is how long a finding that may pass by itself must last.
	Wait time.Duration
	// Remind is the time between reminders, or 0 for none.
	Remind time.Duration
	// NewID makes an incident unique.
	NewID func(about string) string
}

func (p Policy) routes(f model.Finding) bool {
	return f.Severity.Level() >= p.Severity.Level() && p.Covers(f)
}

// gather is the time for the first effects of one cause to show.
func (p Policy) gather() time.Duration { return min(p.Wait, 10*time.Second) }

// quiet is how long something must stay away to be over.
func (p Policy) quiet() time.Duration { return min(p.Wait, time.Minute) }

// Memory is what one receiver has been told, and what waits to be told.
type Memory struct {
	Style Style `json:"style"`
	// Inherited is set until the first Step, for a receiver that has heard of all that is open without this memory.
	Inherited bool `json:"inherited,omitempty"`
	// Heard holds the open threads in the styles Changes and Alerts.
	Heard     map[string]model.Finding `json:"heard,omitempty"`
	Items     map[string]*item         `json:"items,omitempty"`
	Incidents []*incident              `json:"incidents,omitempty"`
	// Owed are the resolves that a pager has refused.
	Owed []resolve `json:"owed,omitempty"`

	// missed says when each thread's message was lost. It is not stored, so a reload tries again at once.
	missed  map[string]time.Time
	changed bool
}

type resolve struct {
	Notice model.Notice `json:"notice"`
	Thread string       `json:"thread"`
}

// Changed reports whether the memory needs storing since it was last asked.
func (m *Memory) Changed() (changed bool) {
	changed, m.changed = m.changed, false
	return changed
}

// Note takes in changes as they happen, and returns what is to be sent at once.
func (m *Memory) Note(p Policy, notices []model.Notice) (messages []model.Message) {
	for _, notice := range notices {
		if p.Style == Changes {
			messages = append(messages, m.relay(p, notice)...)
		} else {
			m.track(p, notice)
		}
	}
	return messages
}

// Step returns what is due. It takes open, which is by key, for the truth, whatever it has noted.
func (m *Memory) Step(p Policy, open map[string]model.Finding, holds model.Holds, now time.Time) []model.Message {
	for thread, at := range m.missed {
		if now.Sub(at) >= again {
			delete(m.missed, thread)
		}
	}
	routed := map[string]model.Finding{}
	for key, f := range open {
		if p.routes(f) {
			routed[key] = f
		}
	}
	if p.Style == Changes {
		return m.catchUp(routed, now)
	}
	m.age(p, routed, holds, now)
	if p.Style == Alerts {
		return m.catchUp(m.alerts(p, now), now)
	}
	var messages []model.Message
	m.Owed = slices.DeleteFunc(m.Owed, func(r resolve) bool {
		if m.resting(r.Thread) {
			return false
		}
		messages, m.changed = append(messages, model.Message{Notice: r.Notice, Envelope: model.Envelope{Thread: r.Thread}}), true
		return true
	})
	return slices.Concat(messages, m.begin(p, now), m.follow(p, now))
}

// Missed takes back a message that did not arrive, and that no later one of its thread makes up for.
// What it would have opened is told again if it lasts, and otherwise gets no resolve.
func (m *Memory) Missed(message model.Message, now time.Time) {
	switch {
	case message.Opens:
		delete(m.Heard, message.Thread)
		for _, in := range m.Incidents {
			in.Unheard = in.Unheard || in.ID == message.Thread
		}
	case message.Status == model.Resolved && m.Style == Pager:
		m.Owed = append(m.Owed, resolve{message.Notice, message.Thread})
	default:
		return
	}
	put(&m.missed, message.Thread, now)
	m.changed = true
}

// Overhear takes in the last message of a thread that another daemon has sent. The next Step puts right what that left wrong.
func (m *Memory) Overhear(message model.Message) {
	at := slices.IndexFunc(m.Incidents, func(in *incident) bool { return in.ID == message.Thread })
	switch ended := message.Status == model.Resolved; {
	case m.Style == Chat, message.Thread == "":
	case m.Style != Pager && ended:
		delete(m.Heard, message.Thread)
	case m.Style != Pager:
		if _, heard := m.Heard[message.Thread]; !heard {
			put(&m.Heard, message.Thread, message.Finding)
		}
	case at >= 0:
		m.Incidents[at].Unheard = m.Incidents[at].Unheard || ended
	case !ended:
		m.Owed = append(m.Owed, resolve{model.Notice{Time: message.Time, Status: model.Resolved, Finding: message.Finding}, message.Thread})
	}
	m.changed = true
}

func (m *Memory) resting(thread string) bool {
	_, missed := m.missed[thread]
	return missed
}

func put[V any](into *map[string]V, key string, value V) {
	if *into == nil {
		*into = map[string]V{}
	}
	(*into)[key] = value
}
