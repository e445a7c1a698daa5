// Package team is one daemon among several. It gives the loops their duties and memories, shares what they store,
// passes commands to their owners, and has one daemon speak to the receivers for all.
package team

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"cdcwatch/configs"
	"cdcwatch/kafka/ha"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
)

// Team outlasts a reload.
type Team struct {
	settings ha.Settings
	group    *ha.Group
	log      *slog.Logger
	ids      ids
	copy     localCopy

	// mu guards the rest. It is never held during a call to the group, the disk or the monitor.
	mu      sync.Mutex
	shift   *Shift
	seats   map[string]*seat
	members []ha.Member
	mail    []*ha.Record
	fault   error
	// unsent and unrecorded are what the loops have found while this daemon was on its own.
	unsent     []model.Notice
	unrecorded []model.Record
	handovers  []handover
	changed    signal
}

// seat is what this daemon knows of one loop.
type seat struct {
	tenure model.Tenure
	owner  string
	memory json.RawMessage
	// state is the last that another daemon has written. view is the last of anyone's, and viewID changes with it.
	state   *ha.Record
	view    json.RawMessage
	viewID  string
	unsaved bool
	changed signal
}

// signal wakes all who wait for it.
type signal struct{ next chan struct{} }

func (s *signal) wait() <-chan struct{} {
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) raise() {
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// New reads the state folder's copy of what the daemons share. The settings' secrets must be loaded.
func New(settings *configs.HA, state *store.Store, log *slog.Logger) (*Team, error) {
	access, err := settings.Access()
	if err != nil {
		return nil, fmt.Errorf("ha: %w", err)
	}
	t := &Team{settings: ha.Settings{Brokers: settings.Brokers, Access: access, Group: settings.Group, Name: settings.Name}, log: log, seats: map[string]*seat{}}
	t.group = ha.New(t.settings, (*work)(t))
	t.ids.startFrom(t.group.Me().Run)
	memories, err := t.copy.open(state)
	for key, memory := range memories {
		t.seat(key).memory = memory
	}
	return t, err
}

// Run takes part in the group until ctx ends. A shift must have been made.
func (t *Team) Run(ctx context.Context) {
	var all sync.WaitGroup
	all.Go(func() { t.onChange(ctx, t.Save) })
	all.Go(func() { t.obey(ctx) })
	t.group.Run(ctx)
	all.Wait()
	t.Save()
}

// Joined is closed once this daemon knows its duties.
func (t *Team) Joined() <-chan struct{} { return t.group.Joined() }

// onChange calls do now and after each change, until ctx ends.
func (t *Team) onChange(ctx context.Context, do func()) {
	for ctx.Err() == nil {
		var changed <-chan struct{}
		t.locked(func() { changed = t.changed.wait() })
		do()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (t *Team) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

// seat needs mu.
func (t *Team) seat(key string) *seat {
	if t.seats[key] == nil {
		t.seats[key] = &seat{tenure: model.Tenure{Duty: model.Follower}}
		if t.fault != nil {
			t.seats[key].tenure.Duty = model.StandIn
		}
	}
	return t.seats[key]
}

// Tenure is this daemon's duty for a loop. changed is closed when that or the loop's view changes.
func (t *Team) Tenure(key string) (tenure model.Tenure, changed <-chan struct{}) {
	inTouch := t.group.InTouch()
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.seat(key)
	if s.tenure.Duty == model.Owner && !inTouch {
		return model.Tenure{Duty: model.Follower, Revision: s.tenure.Revision}, t.changed.wait()
	}
	return s.tenure, s.changed.wait()
}

// Load reads a loop's last memory, whoever stored it. With none it leaves memory as it is.
func (t *Team) Load(key string, memory any) error {
	var stored json.RawMessage
	if t.locked(func() { stored = t.seat(key).memory }); stored == nil {
		return nil
	} else if err := json.Unmarshal(stored, memory); err != nil {
		return fmt.Errorf("the shared state of %s, which is damaged: %w", key, err)
	}
	return nil
}

// View reads what a loop's owner last showed, unless that is the version that the caller knows.
func (t *Team) View(key, known string, view any) (version string) {
	var shown json.RawMessage
	if t.locked(func() { shown, version = t.seat(key).view, t.seat(key).viewID }); version == known || json.Unmarshal(shown, view) != nil {
		return known
	}
	return version
}

// Keys lists the loops that have a memory.
func (t *Team) Keys() (keys []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.seats)), func(key string) bool { return key == outboxKey || t.seats[key].memory == nil })
}

// Adopt claims a loop that no daemon has in its config, and reports whether that is so.
func (t *Team) Adopt(key string) bool {
	var members []ha.Member
	t.locked(func() { members = t.members })
	wanted := slices.ContainsFunc(members, func(m ha.Member) bool {
		offered, known := m.Offers()
		return !known || slices.Contains(offered, key)
	})
	return len(members) > 0 && !wanted && t.group.Claim(key) == nil
}

// Share stores an update where any successor finds it. Unless it returns nil, the loop must not act on it.
// A daemon that is on its own keeps the update for itself, and tells the receivers.
func (t *Team) Share(key string, tenure model.Tenure, update model.Update) error {
	memory, memoryErr := json.Marshal(update.Memory)
	view, viewErr := json.Marshal(update.View)
	told := news{Notices: slices.Clone(update.Notices), Records: update.Records}
	for i, notice := range told.Notices {
		told.Notices[i].ID = t.ids.NewID(notice.About())
	}
	var caused []ha.Mail
	if len(told.Notices)+len(told.Records) > 0 {
		caused = append(caused, mailTo(outboxKey, letter{News: &told}))
	}
	if err := errors.Join(memoryErr, viewErr); err != nil {
		return err
	}
	var err error
	switch now, _ := t.Tenure(key); {
	case now.Revision != tenure.Revision || now.Duty == model.Follower:
		err = ha.ErrDisplaced
	case now.Duty == model.Owner:
		err = t.group.Put(key, now.Generation, memory, view, caused...)
	default:
		err = errAlone
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.changed.raise()
	s := t.seat(key)
	if errors.Is(err, ha.ErrDisplaced) {
		s.tenure.Revision++ // the loop remembers what nobody has been told
		s.changed.raise()
	} else if s.tenure.Revision == tenure.Revision {
		s.memory, s.unsaved = memory, true
	}
	if err == nil {
		return nil
	} else if !errors.Is(err, ha.ErrDisplaced) {
		t.unsent, t.unrecorded = append(t.unsent, told.Notices...), append(t.unrecorded, told.Records...)
	}
	return &model.Fault{Kind: model.Unshared, Text: err.Error()}
}

var errAlone = errors.New("this daemon cannot reach its group in Kafka; cdcwatch status says why")

// Report describes the daemons.
func (t *Team) Report() model.TeamReport {
	t.mu.Lock()
	defer t.mu.Unlock()
	report := model.TeamReport{Group: t.settings.Group, Daemons: []model.DaemonReport{}}
	if t.fault != nil {
		report.Problem = t.settings.Name + " is on its own: " + t.fault.Error()
	}
	if len(t.members) == 0 {
		report.Daemons = append(report.Daemons, model.DaemonReport{Name: t.settings.Name, Self: true, Owns: []string{}})
	}
	for _, m := range t.members {
		d := model.DaemonReport{Name: m.Beat.From.Daemon, Self: m.Beat.From.Daemon == t.settings.Name, Down: m.Down, Twin: m.Twin, ClockBehindSeconds: m.Behind.Seconds()}
		// A loop that was claimed only to be dropped is in no offer.
		offered, _ := m.Offers()
		d.Wellbeing, d.Owns = wellbeingOf(m), []string{}
		for _, key := range slices.Sorted(slices.Values(offered)) {
			if s := t.seats[key]; s != nil && s.owner == d.Name {
				d.Owns = append(d.Owns, key)
			}
		}
		report.Daemons = append(report.Daemons, d)
	}
	return report
}

// Dismiss forgets a daemon that is down.
func (t *Team) Dismiss(daemon string) error { return t.group.Dismiss(daemon) }
