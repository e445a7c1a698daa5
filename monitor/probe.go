package monitor

import (
	"context"
	"sync"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// glance is how long a look waits for its answers. One that comes later serves the next look.
	glance = 100 * time.Millisecond
	// silence is how long a question may go unanswered before the last answer no longer counts.
	silence = 2 * time.Second
	// longestWait bounds a question to a server that has been silent for long.
	longestWait = 5 * time.Minute
)

// probe asks one question again and again, never twice at once.
type probe[T any] struct {
	mu   sync.Mutex
	fact model.Fact[T]
	// asked is when the question that is under way was sent.
	asked time.Time
	// silentSince is when the answers stopped.
	silentSince time.Time
	// retire runs once no question is under way.
	retire func()
}

// start asks, unless a question is under way, and counts it in round.
//
// The deadline grows with the silence. Every handshake that is abandoned counts towards a frozen
// MySQL's max_connect_errors, and a hundred would get cdcwatch blocked once it wakes.
func (p *probe[T]) start(ctx context.Context, round *sync.WaitGroup, ask func(context.Context) (T, error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.asked.IsZero() {
		return
	}
	p.asked = time.Now()
	deadline := silence
	if !p.silentSince.IsZero() {
		deadline = min(max(silence, time.Since(p.silentSince)/4), longestWait)
	}
	round.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, deadline)
		defer cancel()
		p.finish(ask(ctx))
	})
}

func (p *probe[T]) finish(value T, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fact, p.asked = model.Fact[T]{Value: value, At: p.asked, Fault: model.FaultOf(err)}, time.Time{}
	if p.fact.Fault == nil || p.fact.Fault.Kind != model.Silent {
		p.silentSince = time.Time{}
	} else if p.silentSince.IsZero() {
		p.silentSince = p.fact.At
	}
	if p.retire != nil {
		p.retire()
	}
}

// latest returns the last answer, unless the question after it has gone unanswered for too long.
func (p *probe[T]) latest() model.Fact[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.asked.IsZero() && time.Since(p.asked) >= silence {
		return model.Fact[T]{At: p.asked, Fault: model.FaultOf(context.DeadlineExceeded)}
	}
	return p.fact
}

// overdue reports whether a question is under way to something that has not failed to answer before.
func (p *probe[T]) overdue() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.asked.IsZero() && p.fact.Fault == nil
}

// end runs release now, or after the question that is under way.
func (p *probe[T]) end(release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retire = release; p.asked.IsZero() {
		release()
	}
}

// await waits for a round of questions, but no longer than limit.
func await(round *sync.WaitGroup, limit time.Duration) {
	done := make(chan struct{})
	go func() {
		round.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}
