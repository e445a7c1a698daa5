package team

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cdcwatch/kafka/ha"
	"cdcwatch/monitor/model"
)

// work is the team as its group sees it.
type work Team

// Admit does not guess which of two states that have never met is the right one.
func (w *work) Admit(board *ha.Board) (map[string]json.RawMessage, error) {
	t, seeds := (*Team)(w), map[string]json.RawMessage{}
	clash := false
	t.locked(func() {
		for key, s := range t.seats {
			if s.memory != nil && board.States()[key] == nil {
				seeds[key] = s.memory
			}
			clash = clash || board.States()[key] != nil && t.copy.foreign[key]
		}
	})
	if err := t.copy.enlist(clash); err != nil {
		return nil, fmt.Errorf("%w. To keep the topic's, move state.db away and restart. To keep state_dir's, stop all daemons, give them a new ha.group, and start this one first", err)
	}
	return seeds, nil
}

func (w *work) Changed(board *ha.Board, fault error) {
	t := (*Team)(w)
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.changed.raise()
	if fault != nil && t.fault == nil {
		t.log.Error("on its own: alerting, but not acting", "error", fault)
	} else if fault == nil && t.fault != nil {
		t.log.Info("back in the group")
	}
	if t.fault = fault; fault != nil {
		board = nil
	}
	if board != nil {
		t.ids.startFrom(board.Last())
		t.members, t.mail = board.Members(), board.Mail()
		for key, state := range board.States() {
			t.seat(key).take(state, state.From == t.group.Me())
		}
		for _, key := range t.shift.keys {
			t.seat(key)
		}
	}
	for key, s := range t.seats {
		tenure, mine := model.Tenure{Duty: model.Follower, Revision: s.tenure.Revision}, false
		if fault != nil {
			tenure.Duty = model.StandIn
		} else if board != nil {
			if s.owner, tenure.Generation, mine = board.Owner(key); mine {
				tenure.Duty = model.Owner
			}
		}
		if tenure != s.tenure {
			if board != nil && (mine || s.tenure.Duty == model.Owner) {
				t.log.Info("owner", "of", key, "is", s.owner, "generation", tenure.Generation)
			}
			s.tenure = tenure
			s.changed.raise()
		}
	}
}

// take passes over this run's own states: its loop has that memory, or a later one.
func (s *seat) take(state *ha.Record, own bool) {
	id := state.ID()
	if id == s.viewID {
		return
	}
	if s.view, s.viewID = state.View, id; own {
		s.state = nil
		return
	}
	s.state, s.memory, s.unsaved = state, state.Value, true
	s.tenure.Revision++
	s.changed.raise()
}

func (w *work) Bids() (bids []ha.Bid) {
	shift := (*Team)(w).current()
	for key, busy := range shift.monitor.Bids() {
		bids = append(bids, ha.Bid{Subject: key, Busy: busy})
	}
	slices.SortFunc(bids, func(a, b ha.Bid) int { return strings.Compare(a.Subject, b.Subject) })
	var members []ha.Member
	(*Team)(w).locked(func() { members = w.members })
	// While a receiver is being added, a daemon that has it must speak.
	own := receiversIn(shift.outline)
	if slices.ContainsFunc(members, func(m ha.Member) bool {
		theirs := receiversIn(wellbeingOf(m).Config)
		return !m.Down && m.Beat.From.Daemon != w.settings.Name && len(theirs) > len(own) && !slices.ContainsFunc(own, func(r string) bool { return !slices.Contains(theirs, r) })
	}) {
		return bids
	}
	return append(bids, ha.Bid{Subject: outboxKey})
}

func wellbeingOf(m ha.Member) (w model.Wellbeing) {
	_ = json.Unmarshal(m.Beat.Value, &w) // it then says nothing of itself
	return w
}

func receiversIn(outline []string) []string {
	return slices.DeleteFunc(slices.Clone(outline), func(item string) bool { return !strings.HasPrefix(item, receiverItem) })
}

func (w *work) Status() json.RawMessage {
	t := (*Team)(w)
	shift := t.current()
	wellbeing := shift.monitor.Wellbeing()
	wellbeing.Config = shift.outline
	if outbox := shift.outbox.Load(); outbox != nil {
		wellbeing.Receivers = outbox.Receivers()
	}
	if fault := t.copy.fault.Load(); fault != nil {
		wellbeing.Unwritable = "its state file: " + fault.Text
	}
	status, _ := json.Marshal(wellbeing) // plain values cannot fail
	return status
}
