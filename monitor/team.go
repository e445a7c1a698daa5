package monitor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// Team is the daemons that share the work.
type Team interface {
	Memories
	// Keys lists the loops that have a memory.
	Keys() []string
	// Tenure's channel is closed when that or the loop's view changes.
	Tenure(key string) (model.Tenure, <-chan struct{})
	// View reads the owner's, unless the version is the known one.
	View(key, known string, view any) (version string)
	// Share has any successor start from the update, or fails.
	Share(key string, tenure model.Tenure, update model.Update) error
	Ask(ctx context.Context, key string, command model.Command) error
	// Adopt claims a loop if no daemon has it in its config.
	Adopt(key string) bool
	Dismiss(daemon string) error
	Report() model.TeamReport
	Receivers() []model.ReceiverReport
}

// teamJournal leaves the storing to each seat.
type teamJournal struct {
	Journal
	team Team
}

func (j teamJournal) Receivers() []model.ReceiverReport { return j.team.Receivers() }

// Join takes the place of Restore. Each loop loads its memory again whenever this daemon takes it over.
func (m *Monitor) Join(team Team) error {
	m.team = team
	return m.Restore(team, nil, teamJournal{team: team})
}

// Bids names the loops, and says of each whether a move is under way. A daemon that is shutting down keeps only those.
func (m *Monitor) Bids() map[string]bool {
	bids := make(map[string]bool, len(m.seats))
	for key := range m.seats {
		bids[key] = false
	}
	for _, c := range m.clusters {
		if bids[c.seat.key] = c.decision.Load().Moving; !bids[c.seat.key] && m.leaving.Load() {
			delete(bids, c.seat.key)
		}
	}
	return bids
}

// Wellbeing is what the other daemons are told of this one.
func (m *Monitor) Wellbeing() model.Wellbeing {
	w := model.Wellbeing{LookedAt: time.Now()}
	for _, l := range m.laps {
		if last := *l.last.Load(); l.limit == stuck && last.Before(w.LookedAt) {
			w.LookedAt = last
		}
	}
	anyStranger := len(m.seeStrangers()) > 0
	for _, c := range m.clusters {
		if anyStranger && w.Rivalry == "" && c.seat.duty() == model.Owner {
			w.Rivalry = c.rivalry()
		}
	}
	w.Reload, w.Unwritable = cmp.Or(m.steward.reload.Load(), &model.Fault{}).Text, cmp.Or(m.unloaded.Load(), &model.Fault{}).Text
	return w
}

func (m *Monitor) teamReport() *model.TeamReport {
	if m.team == nil {
		return nil
	}
	return new(m.team.Report())
}

// reportTeam dates another daemon's clusters by its last turn, as it shares them only when they change.
func (m *Monitor) reportTeam(report *model.Report) {
	if report.HA = m.teamReport(); report.HA == nil || report.HA.Problem != "" {
		return
	}
	for _, daemon := range report.HA.Daemons {
		date := func(s *seat, looked *time.Time) {
			if _, owns := slices.BinarySearch(daemon.Owns, s.key); owns && !daemon.Self && !looked.IsZero() {
				*looked = model.Later(*looked, daemon.LookedAt)
			}
		}
		for i, c := range m.clusters {
			date(c.seat, &report.Clusters[i].LookedAt)
		}
		for i, w := range m.redis {
			date(w.seat, &report.Redis[i].LookedAt)
		}
	}
}

// refresh catches up with the other daemons, so that what is read next is as recent as the topic.
func (m *Monitor) refresh() {
	if m.team != nil {
		for _, s := range m.seats {
			s.refresh()
		}
	}
}
