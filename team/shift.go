package team

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"cdcwatch/alert"
	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

const receiverItem = "receiver/"

// Monitor is the loops of one reading of the config.
type Monitor interface {
	// Bids names the loops that it can run, and says of each whether it is in the middle of something.
	Bids() map[string]bool
	Wellbeing() model.Wellbeing
	// Obey has one of its loops carry a command out.
	Obey(ctx context.Context, key string, command model.Command) error
}

// Shift speaks to the receivers of one reading of the config, whenever that is this daemon's duty.
type Shift struct {
	team    *Team
	config  *configs.Config
	monitor Monitor
	keys    []string
	outline []string
	outbox  atomic.Pointer[alert.Outbox]

	// mu guards the rest, which belongs to the outbox.
	mu   sync.Mutex
	desk *desk
	told []string
	// stoodIn is set if it has spoken without the group.
	stoodIn bool
	silence func()
	// unopened is the last revision that could not be loaded.
	unopened *int
}

// NewShift has the group see that monitor from now on.
func (t *Team) NewShift(config *configs.Config, monitor Monitor) *Shift {
	s := &Shift{team: t, config: config, monitor: monitor, keys: append(slices.Collect(maps.Keys(monitor.Bids())), outboxKey)}
	s.outline = append(slices.DeleteFunc(slices.Clone(s.keys), func(key string) bool { return !strings.Contains(key, "/") }), "mode/"+string(config.Mode))
	for _, receiver := range config.Receivers {
		s.outline = append(s.outline, receiverItem+receiver.Name)
	}
	slices.Sort(s.outline)
	t.locked(func() { t.shift = s })
	return s
}

func (t *Team) current() (shift *Shift) {
	t.locked(func() { shift = t.shift })
	return shift
}

// Receivers describes the delivery by whichever daemon speaks.
func (t *Team) Receivers() []model.ReceiverReport {
	if outbox := t.current().outbox.Load(); outbox != nil {
		return outbox.Receivers()
	}
	for _, daemon := range t.Report().Daemons {
		if slices.Contains(daemon.Owns, outboxKey) {
			return daemon.Receivers
		}
	}
	return nil
}

// Run ends with ctx.
func (s *Shift) Run(ctx context.Context, watched alert.Watched) {
	s.team.onChange(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		tenure, _ := s.team.Tenure(outboxKey)
		if s.desk != nil && !s.desk.MaySpeak() {
			s.stop()
		}
		if s.desk == nil && tenure.Duty != model.Follower {
			s.start(ctx, tenure, watched)
		}
		if s.desk != nil {
			s.stoodIn = tenure.Duty == model.StandIn || s.stoodIn && !s.desk.sharing()
		}
		s.tell(tenure)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.desk != nil {
		s.stop()
	}
}

// Flush gives the last letters a moment to go out.
func (s *Shift) Flush() {
	tenure, _ := s.team.Tenure(outboxKey)
	s.mu.Lock()
	s.tell(tenure)
	s.mu.Unlock()
	if outbox := s.outbox.Load(); outbox != nil {
		outbox.Flush()
	}
}

func (s *Shift) start(ctx context.Context, tenure model.Tenure, watched alert.Watched) {
	if s.unopened != nil && *s.unopened == tenure.Revision {
		return
	}
	var outbox *alert.Outbox
	desk, err := s.team.openDesk(tenure)
	if s.told = nil; err == nil {
		err = desk.Load(toldKey, &s.told)
	}
	if err == nil {
		outbox, err = alert.Open(desk, desk, s.config, s.team.log)
	}
	if err != nil {
		s.unopened = &tenure.Revision
		s.team.log.Error("no alert can be sent", "error", err)
		return
	}
	s.desk = desk
	s.outbox.Store(outbox)
	// What was mailed comes before anything that the outbox would make up for by itself.
	s.tell(tenure)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { outbox.Run(ctx, watched) })
	s.silence = func() {
		cancel()
		running.Wait()
	}
}

func (s *Shift) stop() {
	s.silence()
	if t := s.team; s.stoodIn {
		h := s.desk.handover()
		t.locked(func() {
			t.handovers = append(t.handovers, h)
			// Whoever speaks next starts from what the group knows, and learns the rest from the handover.
			if seat := t.seat(outboxKey); seat.state != nil && seat.tenure.Duty == model.Follower {
				seat.memory, seat.unsaved = seat.state.Value, true
			}
		})
	}
	s.desk, s.stoodIn = nil, false
	s.outbox.Store(nil)
}

// tell gives the outbox all that it has yet to hear, or mails it to the daemon that speaks.
func (s *Shift) tell(tenure model.Tenure) {
	t, outbox := s.team, s.outbox.Load()
	var letters []letter
	t.locked(func() {
		for _, h := range t.handovers {
			letters = append(letters, letter{Handover: &h})
		}
		if len(t.unsent) > 0 {
			letters = append(letters, letter{News: &news{Notices: t.unsent}})
		}
		t.handovers, t.unsent = nil, nil
	})
	if outbox == nil {
		s.forward(letters)
		return
	}
	mailed, all := t.unread(s.told)
	if len(mailed) > 0 {
		s.told = all
	}
	var notices []model.Notice
	for _, l := range slices.Concat(mailed, letters) {
		if l.News != nil {
			notices = append(notices, l.News.Notices...)
		} else if l.Handover != nil {
			outbox.TakeOver(l.Handover.Delivered, l.Handover.Undelivered)
		}
	}
	// After an outage the others learn the papers at once.
	if len(mailed)+len(letters) > 0 || tenure.Duty == model.Owner && !s.desk.sharing() {
		_ = outbox.Commit(toldKey, s.told, notices, nil) // a desk keeps what it cannot share
	}
}

// forward keeps what it cannot mail for the next change.
func (s *Shift) forward(letters []letter) {
	t := s.team
	for _, l := range letters {
		if _, err := t.group.Send(mailTo(outboxKey, l)); err != nil {
			t.locked(func() {
				if l.News != nil {
					t.unsent = append(l.News.Notices, t.unsent...)
				} else {
					t.handovers = append(t.handovers, *l.Handover)
				}
			})
		}
	}
}
