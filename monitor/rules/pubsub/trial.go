package pubsub

import (
	"fmt"
	"time"

	"cdcwatch/monitor/model"
)

// comeback is how long a client that was cut has to subscribe again.
const comeback = 10 * time.Second

// Trial is how the cuts of one entry of reconnects have gone, for as long as any of its clients is stranded.
type Trial struct {
	// At is when the last cut was planned. Want is how many clients of each name are on the path once it has worked.
	At   time.Time      `json:"at"`
	Want map[string]int `json:"want"`
	// Cut counts the clients of the cut whose outcome is awaited, and Moved those that have arrived.
	Cut   int `json:"cut,omitempty"`
	Moved int `json:"moved,omitempty"`
	// Spared counts those of Want that had left by themselves.
	Spared int `json:"spared,omitempty"`
	// Stranded is how many were stranded before that cut.
	Stranded int `json:"stranded"`
	// Refusal is why the node did not carry it out.
	Refusal  string `json:"refusal,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// Lost is set when a client has not come back at all. No other is then put at risk.
	Lost bool `json:"lost,omitempty"`
	// Returned is set once that client has been seen again, as after its restart.
	Returned bool `json:"returned,omitempty"`
}

// NoteCut takes in the outcome of a decision's cut. A cut that was not made has closed none, without a fault.
func (m *Memory) NoteCut(closed int, fault *model.Fault) {
	for _, t := range m.Trials {
		if t.Cut > 0 && fault != nil {
			t.Refusal = fault.Text
		} else if t.Cut > 0 {
			t.Stranded, t.Spared, t.Cut = t.Stranded-(t.Cut-closed), t.Cut-closed, closed
		}
	}
}

func (t *Trial) tried(client model.RedisClient) bool { return t.Want[client.Name] > 0 }

// review judges the last cut, and reports whether its outcome is still awaited.
func (l *look) review(entry string, unseen bool) (waiting bool) {
	t := l.m.Trials[entry]
	if unseen || t.Cut > 0 && !l.countedSince(model.Later(t.At, l.now.Add(-recent))) {
		l.unproved[model.SubscriberLost] = true
		return t.Cut > 0
	}
	stranded := l.countListed(entry)
	if t.Cut > 0 {
		switch absent := l.absent(t); {
		case t.Refusal != "":
			l.fail(t, "the node did not cut %s: %s.", t, t.Refusal)
		case absent <= t.Spared:
			t.Moved, t.Cut, t.Failures = t.Moved+t.Cut, 0, 0
		case l.now.Sub(t.At) < comeback:
			l.m.eager = true
			return true
		case t.Cut-(t.Stranded-stranded) >= absent-t.Spared:
			l.fail(t, "cdcwatch cut %s, but %d came back to a stale node, as with a fixed or cached address.", t, absent-t.Spared)
		default:
			t.Lost = true
			l.fail(t, "cdcwatch cut %s, but %d did not subscribe again within %s. It cuts no more of %q.", t, absent-t.Spared, comeback, entry)
		}
	}
	if t.Lost && !t.Returned && l.stillLost(t, entry) {
		return false
	}
	if stranded == 0 {
		if t.Moved > 0 {
			l.events = append(l.events, l.about(model.SubscribersMoved, "%s of %q that cdcwatch cut subscribed again where messages arrive."+gone, model.Count(t.Moved, "client"), entry))
		}
		delete(l.m.Trials, entry)
	}
	return false
}

// absent counts the clients of the last cut that are not where messages arrive.
func (l *look) absent(t *Trial) (absent int) {
	arrived := l.arrived()
	for name, want := range t.Want {
		absent += max(0, want-arrived[name])
	}
	return absent
}

// stillLost keeps a finding open for what a cut has cost. The cut itself has ended subscriber_stranded.
func (l *look) stillLost(t *Trial, entry string) bool {
	if t.Returned = l.absent(t) <= t.Spared; !t.Returned {
		l.findings = append(l.findings, l.about(model.SubscriberLost, "cdcwatch cut %s, and not all have subscribed again."+gone, t).
			Then(fmt.Sprintf("Restart them, and take %q out of reconnects unless they can resubscribe. If they are not needed, run %s.", entry, l.ack())))
	}
	return !t.Returned
}

func (l *look) fail(t *Trial, format string, args ...any) {
	l.events = append(l.events, l.about(model.CutFailed, format+gone, args...))
	t.Cut, t.Failures = 0, t.Failures+1
}

// String names the clients of the last cut.
func (t *Trial) String() string {
	var clients []model.RedisClient
	for name := range t.Want {
		clients = append(clients, model.RedisClient{Name: name})
	}
	return names(clients)
}
