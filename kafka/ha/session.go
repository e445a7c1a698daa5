package ha

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// attemptLimit bounds one request, and patience how long it is repeated after its first failure.
	attemptLimit = 2 * time.Second
	patience     = 2 * time.Second
	retryPause   = 100 * time.Millisecond
	// lapse is a silence after which anything may have happened to the topic, so it is read anew.
	lapse = sessionTimeout
)

var errLapsed = errors.New("this daemon stood still for longer than the group waits")

// session is one unbroken reading of the topic.
type session struct {
	topic *topic
	ctx   context.Context
	end   context.CancelCauseFunc
	next  int64

	// mu guards the rest.
	mu    sync.Mutex
	board *Board
	// touched is when the last write that came back was sent.
	touched time.Time
	waiting map[string]chan bool
}

// persist gives up only on a second failure, since a freeze of this process fails whatever was under way.
func persist(ctx context.Context, attempt func(context.Context) error) error {
	for failing := (time.Time{}); ; time.Sleep(retryPause) {
		limited, cancel := context.WithTimeout(ctx, attemptLimit)
		err := attempt(limited)
		cancel()
		switch _, final := errors.AsType[unreadable](err); {
		case err == nil || final:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case failing.IsZero():
			failing = time.Now()
		case time.Since(failing) >= patience:
			return err
		}
	}
}

// catchUp reads all that the topic holds.
func (s *session) catchUp(settings Settings) error {
	var end int64
	err := persist(s.ctx, func(ctx context.Context) (err error) {
		// A new client does not answer from metadata that lacks the topic.
		s.topic.close()
		s.topic = newTopic(settings)
		s.next, end, err = s.topic.prepare(ctx)
		return err
	})
	for err == nil && s.next < end {
		err = persist(s.ctx, func(context.Context) error { return s.read(nil) })
	}
	s.touched = time.Now()
	return err
}

// follow reads until the session ends. Whether Kafka is down is for the writes to say.
func (s *session) follow(changed func(*Board)) {
	for s.ctx.Err() == nil {
		err := s.read(changed)
		if _, final := errors.AsType[unreadable](err); final {
			s.end(err)
		} else if err != nil {
			time.Sleep(retryPause)
		}
	}
}

// read lets a writer go on only after changed has seen all that came before its record.
func (s *session) read(changed func(*Board)) error {
	entries, next, err := s.topic.read(s.ctx, s.next)
	if s.next = next; len(entries) == 0 {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		if e.Record == nil {
			s.board.remove(e.deleted)
			continue
		}
		counts := s.board.apply(e.Record)
		if e.Kind == beat && changed != nil {
			s.board.clock(e.Record, time.Now())
		}
		if writer := s.waiting[e.ID()]; writer != nil {
			delete(s.waiting, e.ID())
			defer func() { writer <- counts }()
		}
	}
	if changed != nil {
		changed(s.board)
	}
	return nil
}

// write returns once the last record has been read back, and says whether that counts. A failure ends the session.
func (s *session) write(records []*Record, deleted []string) (counts bool, err error) {
	back, sent := make(chan bool, 1), time.Now()
	if len(records) == 0 {
		back <- true
	} else {
		s.locked(func() { s.waiting[records[len(records)-1].ID()] = back })
	}
	err = persist(s.ctx, func(ctx context.Context) error {
		if s.lapsed() {
			s.end(errLapsed)
			return errLapsed
		} else if err := s.topic.append(ctx, records, deleted); err != nil {
			return err
		}
		select {
		case counts = <-back:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err == nil && s.lapsed() {
		err = errLapsed
	}
	if err != nil {
		s.end(err)
		return false, context.Cause(s.ctx)
	}
	s.locked(func() {
		if len(records) > 0 && sent.After(s.touched) {
			s.touched = sent
		}
	})
	return counts, nil
}

func (s *session) owns(subject string, generation int64) (owns bool) {
	s.locked(func() {
		_, claimed, mine := s.board.Owner(subject)
		owns = mine && claimed == generation
	})
	return owns
}

func (s *session) lapsed() (lapsed bool) {
	s.locked(func() { lapsed = time.Since(s.touched) > lapse })
	return lapsed
}

func (s *session) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}
