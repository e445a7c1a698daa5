package rules

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger"
)

const (
	// maxHold keeps a slip of the finger from turning automation off for good.
	maxHold   = 30 * 24 * time.Hour
	maxReason = 500
)

// Self is what cdcwatch remembers that belongs to no cluster.
type Self struct {
	Holds  model.Holds   `json:"holds,omitempty"`
	Ledger ledger.Ledger `json:"ledger"`

	events  []model.Finding
	actions []model.Record
}

// Hold puts a hold in place of any other on that name.
func (s *Self) Hold(command model.Command, now time.Time) error {
	span, err := time.ParseDuration(command.For)
	reason := strings.TrimSpace(command.Reason)
	switch {
	case err != nil || span <= 0 || span > maxHold:
		return fmt.Errorf("%q is no time for a hold: give minutes or hours, such as 30m or 48h, and at most %.0fh", command.For, maxHold.Hours())
	case reason == "" || len(reason) > maxReason:
		return fmt.Errorf("a hold needs a reason, of at most %d bytes", maxReason)
	}
	hold := model.Hold{Name: command.Name, By: command.By, Reason: reason, Since: now, Until: now.Add(span), Silence: command.Silence, NoFences: command.NoFences}
	s.Holds = append(s.without(command.Name), hold)
	s.events = append(s.events, model.Held.About(hold.Subject(), "%s", hold).Then("When the work is done, run: "+hold.Release()))
	return nil
}

// Release ends the hold on that very name.
func (s *Self) Release(command model.Command) error {
	at := slices.IndexFunc(s.Holds, func(h model.Hold) bool { return h.Name == command.Name })
	if at < 0 {
		problem := "there is no such hold"
		for _, h := range s.Holds {
			problem += fmt.Sprintf("\n%s; to end that: %s", h, h.Release())
		}
		return errors.New(problem)
	}
	hold := s.Holds[at]
	s.Holds = s.without(hold.Name)
	s.events = append(s.events, model.Released.About(hold.Subject(), "%s released the hold of %s (%s)", command.By, hold.By, hold.Reason))
	return nil
}

// without leaves Holds as it is, because looks under way still read it.
func (s *Self) without(name string) model.Holds {
	return slices.DeleteFunc(slices.Clone(s.Holds), func(h model.Hold) bool { return h.Name == name })
}

// Heard records a call from MHA.
func (s *Self) Heard(call model.MHACall, cluster string, now time.Time) {
	summary := "MHA called its hook with " + call.Step
	if call.Kind != "" {
		summary += fmt.Sprintf(", in a %s from %s", call.Kind, call.From)
	}
	if call.To != "" {
		summary += " to " + call.To
	}
	if cluster == "" {
		summary += ", and no known host has that address"
	}
	s.actions = append(s.actions, model.Record{Time: now, Status: model.Action, Code: "mha_hook", Subject: cmp.Or(cluster, call.From), Cluster: cluster, Summary: summary, By: "MHA"})
}

// Daemon is how cdcwatch itself is doing.
type Daemon struct {
	Receivers []model.ReceiverReport
	// Reload is why the last reload failed.
	Reload *model.Fault
	// Team is nil without ha.
	Team *model.TeamReport
}

// Decide ends the holds that have run out, and reports on the daemon.
func (s *Self) Decide(daemon Daemon, now time.Time) (d Decision) {
	for _, hold := range s.Holds {
		if !now.Before(hold.Until) {
			s.Holds = s.without(hold.Name)
			s.events = append(s.events, model.Released.About(hold.Subject(), "the hold of %s has run out (%s)", hold.By, hold.Reason))
		}
	}
	var findings []model.Finding
	untried := map[string]bool{}
	for _, r := range daemon.Receivers {
		if untried[r.Name] = r.Queued > 0 && r.Sent == 0; r.Problem != "" {
			findings = append(findings, model.ReceiverFailing.About(r.Name, "alerts do not reach this %s receiver: %s", r.Type, r.Problem))
		}
	}
	if daemon.Team != nil {
		findings = append(findings, teamFindings(*daemon.Team)...)
	} else if daemon.Reload != nil {
		findings = append(findings, reloadFailed("config", daemon.Reload.Text))
	}
	alone := daemon.Team != nil && daemon.Team.Problem != ""
	d.Notices = s.Ledger.Update(ledger.Look{Now: now, Findings: findings, Events: s.events, Unproved: func(f model.Finding) bool {
		return f.Code == model.ReceiverFailing && untried[f.Subject] || alone && f.Code != model.ReceiverFailing
	}})
	d.Findings, d.Actions, d.Store = s.Ledger.Findings(), s.actions, len(d.Notices)+len(s.actions) > 0
	s.events, s.actions = nil, nil
	return d
}

// Drop is for a cluster that has left the config. Its moves stay stored, and go on if it returns.
func (m *Memory) Drop(name string, now time.Time) (notices []model.Notice) {
	if m.Dropped {
		return nil
	}
	var events []model.Finding
	for _, id := range slices.Sorted(maps.Keys(m.Connectors)) {
		if c := m.Connectors[id]; c.Move != nil && c.Move.Stopped() {
			event := model.RestartFailed.About(c.Subject, "cdcwatch stopped it, and its cluster %s has since left the config", name).
				Then("Put the cluster back under that name, and the move goes on. A resume by hand can lose rows.").As(model.Critical)
			event.Cluster, event.Connector = name, id
			events = append(events, event)
		}
	}
	m.Dropped = true
	return append(m.Ledger.Close(now), m.Ledger.Update(ledger.Look{Now: now, Events: events})...)
}
