// Package ha shares subjects among daemons. A Kafka consumer group says who should own each, and a compacted topic who does.
//
// A daemon owns a subject from its claim in the topic until the next claim. What it writes counts only if it reads it
// back before any such claim. So of two daemons that both believe in their assignment, one finds out before it acts.
package ha

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/kafka/broker"
	"cdcwatch/monitor/model"
)

const (
	beatEvery = time.Second
	// mailLife is how long a daemon can be away and still read all that was sent meanwhile.
	mailLife = time.Hour
)

// ErrDisplaced means that another daemon has claimed the subject, or may have.
var ErrDisplaced = errors.New("another daemon has taken over")

// Settings say where the group meets, and under which name this daemon takes part.
type Settings struct {
	Brokers     []string
	Access      broker.Access
	Group, Name string
}

// Topic is the only one that cdcwatch creates or writes.
func (s Settings) Topic() string { return s.Group + ".state" }

// Work is the daemon as its group needs it. Its methods must not wait, nor write to the group.
type Work interface {
	// Admit sees the topic before anything is written to it. It returns the states that the topic lacks, or why it must not be used.
	Admit(*Board) (seeds map[string]json.RawMessage, err error)
	// Changed is called in turn with each change. board is nil while the topic is not being read, and may not be kept.
	// Under a fault this daemon is on its own.
	Changed(board *Board, fault error)
	Bids() []Bid
	// Status goes into each beat.
	Status() json.RawMessage
}

// Group is this daemon's part in the group.
type Group struct {
	settings Settings
	me       Author
	work     Work
	sequence atomic.Uint64
	session  atomic.Pointer[session]
	// joined is closed at the first assignment or fault.
	joined chan struct{}
	join   func()

	// mu guards fault, and is held for Work.Changed. It is taken after a session's.
	mu    sync.Mutex
	fault error
}

// New opens no connection yet.
func New(settings Settings, work Work) *Group {
	g := &Group{settings: settings, me: Author{settings.Name, rand.Text()[:12]}, work: work, joined: make(chan struct{})}
	g.join = sync.OnceFunc(func() { close(g.joined) })
	return g
}

// Me is this run of this daemon.
func (g *Group) Me() Author { return g.me }

// Joined is closed once this daemon has its first assignment, or has found that it cannot get one.
func (g *Group) Joined() <-chan struct{} { return g.joined }

// InTouch reports whether the last board is recent. After a freeze of this process it is not.
func (g *Group) InTouch() bool {
	s := g.session.Load()
	return s != nil && !s.lapsed()
}

// Run takes part until ctx ends. It then says goodbye, so that the others take over at once and raise no alarm.
func (g *Group) Run(ctx context.Context) {
	var attending sync.WaitGroup
	defer attending.Wait()
	for ctx.Err() == nil {
		s := &session{topic: newTopic(g.settings), board: newBoard(g.me), waiting: map[string]chan bool{}}
		s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
		cause := g.hold(ctx, s, &attending)
		if s.topic.close(); ctx.Err() != nil {
			return
		}
		g.mu.Lock()
		if g.session.Store(nil); !errors.Is(cause, errLapsed) {
			g.fault = g.explain(cause)
			g.join()
		}
		g.work.Changed(nil, g.fault)
		g.mu.Unlock()
	}
}

func (g *Group) explain(err error) error {
	return fmt.Errorf("topic %s: %s", g.settings.Topic(), model.FaultOf(err).Text)
}

// hold runs one session, and returns why it ended.
func (g *Group) hold(ctx context.Context, s *session, attending *sync.WaitGroup) error {
	interrupt := context.AfterFunc(ctx, func() { s.end(ctx.Err()) })
	var seeds map[string]json.RawMessage
	err := s.catchUp(g.settings)
	if err == nil {
		seeds, err = g.work.Admit(s.board)
	}
	if !interrupt() || err != nil {
		s.end(err)
		select {
		case <-time.After(beatEvery):
		case <-ctx.Done():
		}
		return context.Cause(s.ctx)
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { s.follow(func(board *Board) { g.tell(s, board) }) })
	for subject, value := range seeds {
		_, _ = s.write([]*Record{g.record(Record{Kind: state, Subject: subject, Generation: unowned, Value: value})}, nil) // a failure ends the session
	}
	if g.beat(s) == nil {
		g.session.Store(s)
		attending.Go(func() { g.attend(s) })
	}
	for ticks := time.Tick(beatEvery); s.ctx.Err() == nil; {
		select {
		case <-ticks:
			_ = g.beat(s)
		case <-ctx.Done():
			s.end(g.Dismiss(g.me.Daemon))
		case <-s.ctx.Done():
		}
	}
	return context.Cause(s.ctx)
}

// beat also sweeps. Any daemon may, as what is litter to one is litter to all.
func (g *Group) beat(s *session) error {
	var litter []string
	s.locked(func() {
		litter = slices.Collect(maps.Keys(s.board.litter))
		for key, letter := range s.board.mail {
			if time.Since(letter.Time) > mailLife {
				litter = append(litter, key)
			}
		}
	})
	_, err := s.write([]*Record{g.record(Record{Kind: beat, Value: g.work.Status()})}, litter)
	return err
}

// tell needs the session's lock.
func (g *Group) tell(s *session, board *Board) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.session.Load() == s {
		g.work.Changed(board, g.fault)
	}
}

// stand records whether this daemon is in the group. Until it is, an earlier fault stands, and it goes on alerting by itself.
func (g *Group) stand(s *session, fault error) {
	s.locked(func() {
		g.mu.Lock()
		if g.session.Load() == s {
			g.fault = fault
		}
		g.mu.Unlock()
		g.tell(s, s.board)
	})
	g.join()
}

func (g *Group) record(r Record) *Record {
	r.Format, r.From, r.Sequence, r.Time = format, g.me, g.sequence.Add(1), time.Now()
	return &r
}

// write fails with ErrDisplaced, or else because this daemon is on its own.
func (g *Group) write(records []*Record, deleted ...string) error {
	s := g.session.Load()
	if s == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.fault != nil {
			return g.fault
		}
		return ErrDisplaced
	}
	if len(records) > 0 && records[0].Kind == state && !s.owns(records[0].Subject, records[0].Generation) {
		return ErrDisplaced
	}
	counts, err := s.write(records, deleted)
	switch {
	case errors.Is(err, errLapsed), err == nil && !counts:
		return ErrDisplaced
	case err != nil:
		return g.explain(err)
	}
	return nil
}

// Mail is a message for the owner of a subject, or for one run.
type Mail struct {
	To    string
	Value json.RawMessage
}

// Put writes a subject's state, with the mail that it causes. Once it has returned nil, any successor starts from that state.
func (g *Group) Put(subject string, generation int64, value, view json.RawMessage, caused ...Mail) error {
	records := []*Record{g.record(Record{Kind: state, Subject: subject, Generation: generation, Value: value, View: view})}
	for _, m := range caused {
		records = append(records, g.record(Record{Kind: mail, Subject: subject, Generation: generation, To: m.To, Value: m.Value}))
	}
	return g.write(records)
}

// Send writes mail, and deletes that with the given ids.
func (g *Group) Send(m Mail, done ...string) (id string, err error) {
	r := g.record(Record{Kind: mail, Generation: unowned, To: m.To, Value: m.Value})
	return r.ID(), g.write([]*Record{r}, mailKeys(done)...)
}

// Delete takes mail back, or discards it.
func (g *Group) Delete(ids ...string) error { return g.write(nil, mailKeys(ids)...) }

func mailKeys(ids []string) (keys []string) {
	for _, id := range ids {
		keys = append(keys, keyOf(mail, id))
	}
	return keys
}

// Claim takes a subject for which nobody bids.
func (g *Group) Claim(subject string) error {
	return g.write([]*Record{g.record(Record{Kind: claim, Subject: subject})})
}

// Dismiss has the group forget a daemon, until its next beat.
func (g *Group) Dismiss(daemon string) error {
	return g.write(nil, keyOf(beat, daemon), keyOf(offer, daemon))
}
