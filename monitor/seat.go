package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"cdcwatch/monitor/model"
)

// view is what a loop's owner shows, for the other daemons to show in its place.
type view struct {
	Findings    []model.Finding              `json:"findings,omitempty"`
	Cluster     *model.ClusterReport         `json:"cluster,omitempty"`
	Connectors  []model.ConnectorReport      `json:"connectors,omitempty"`
	Subjects    map[string]model.ConnectorID `json:"subjects,omitempty"`
	Kept        []model.Kept                 `json:"kept,omitempty"`
	Turns       map[string]int               `json:"turns,omitempty"`
	DeadWorkers []model.Worker               `json:"dead_workers,omitempty"`
	Addresses   []string                     `json:"addresses,omitempty"`
	Kafka       model.KafkaReport            `json:"kafka,omitzero"`
	Redis       *model.RedisReport           `json:"redis,omitempty"`
	Holds       model.Holds                  `json:"holds,omitempty"`
}

// seat is one loop's place among several daemons. Without ha its duty is always the owner's.
type seat struct {
	monitor *Monitor
	key     string
	// load replaces the loop's memory, and show publishes another daemon's view as the loop's own.
	load func(Memories) error
	show func(view)
	obey func(context.Context, model.Command) error

	// tenure and loaded are the loop's.
	tenure model.Tenure
	loaded bool

	// mu guards shown, which is the version of the view that is published.
	mu    sync.Mutex
	shown string
}

// newSeat must be called before Restore.
func (m *Monitor) newSeat(key string, load func(Memories) error, show func(view)) *seat {
	m.seats[key] = &seat{monitor: m, key: key, load: load, show: show}
	show(view{})
	return m.seats[key]
}

// take reports whether the loop is to look now, and brings its memory up to date if so.
// anew is set when its duty or its memory has changed.
func (s *seat) take() (onDuty, anew bool) {
	team := s.monitor.team
	if team == nil {
		return true, false
	}
	before := s.tenure
	s.tenure, _ = team.Tenure(s.key)
	s.loaded = s.loaded && s.tenure.Revision == before.Revision
	if before.Duty != model.Follower {
		s.mu.Lock()
		s.shown = "" // the loop has published its own since
		s.mu.Unlock()
	}
	if s.tenure.Duty == model.Follower {
		s.refresh()
		return false, false
	}
	anew = !s.loaded || before.Duty != s.tenure.Duty
	if !s.loaded {
		err := s.load(team)
		if s.loaded = err == nil; !s.loaded {
			s.monitor.unloaded.Store(model.FaultOf(err))
		}
	}
	return s.loaded, anew && s.loaded
}

// changed is closed once take may answer otherwise than it last did.
func (s *seat) changed() <-chan struct{} {
	if s.monitor.team == nil {
		return nil
	}
	now, changed := s.monitor.team.Tenure(s.key)
	if now != s.tenure {
		past := make(chan struct{})
		close(past)
		return past
	}
	return changed
}

// duty may be asked by any goroutine.
func (s *seat) duty() model.Duty {
	if s.monitor.team == nil {
		return model.Owner
	}
	tenure, _ := s.monitor.team.Tenure(s.key)
	return tenure.Duty
}

// refresh publishes the owner's latest view, if the owner is another daemon.
func (s *seat) refresh() {
	if s.duty() != model.Follower {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var v view
	if version := s.monitor.team.View(s.key, s.shown, &v); version != s.shown {
		s.shown = version
		s.show(v)
	}
}

// fault is why the loop may not act, given the outcome of its last save.
func (s *seat) fault(saved *model.Fault) *model.Fault {
	switch {
	case s.tenure.Duty == model.StandIn:
		return &model.Fault{Kind: model.Unshared, Text: "this daemon cannot reach its group in Kafka"}
	case saved != nil && saved.Kind == model.Unshared:
		return nil
	}
	return saved
}

// mayAct is asked right before a stored step is taken. With ha, a hold or another owner may have come since the decision.
func (s *seat) mayAct(decidedWith model.Holds) bool {
	if s.monitor.team == nil {
		return true
	}
	now, _ := s.monitor.team.Tenure(s.key)
	return now == s.tenure && now.Duty == model.Owner && slices.EqualFunc(decidedWith, s.monitor.Holds(), func(a, b model.Hold) bool { return a.Since.Equal(b.Since) })
}

// save stores memory together with a decision's changes.
func (s *seat) save(memory any, v view, notices []model.Notice, actions []model.Record) error {
	m := s.monitor
	if m.team != nil && (!s.loaded || s.tenure.Duty == model.Follower) {
		return errHandedOver
	}
	records := m.logged(notices, actions)
	if m.team == nil {
		return m.journal.Commit(s.key, memory, notices, records)
	}
	return m.team.Share(s.key, s.tenure, model.Update{Memory: memory, View: v, Notices: notices, Records: records})
}

var errHandedOver = errors.New("another daemon has just taken over: try again")

// at has a loop carry a command out, on whichever daemon runs it.
func (m *Monitor) at(ctx context.Context, s *seat, command model.Command) error {
	switch s.duty() {
	case model.Follower:
		return m.team.Ask(ctx, s.key, command)
	case model.StandIn:
		return errors.New("no command is taken, and no move made, while " + cmp.Or(m.team.Report().Problem, "this daemon is on its own"))
	}
	return m.Obey(ctx, s.key, command)
}
