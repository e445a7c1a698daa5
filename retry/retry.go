// Package retry holds the one backoff policy that every retry in cdcwatch uses.
package retry

import (
	"context"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Policy doubles the delay from Base up to Cap.
type Policy struct {
	Base     time.Duration
	Cap      time.Duration
	Attempts int
}

// Default is the policy when the config gives none.
func Default() Policy {
	return Policy{Base: 250 * time.Millisecond, Cap: 30 * time.Second, Attempts: 5}
}

// schedule has no jitter, so that rules which use it stay deterministic.
func (p Policy) schedule() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: p.Base, MaxInterval: p.Cap, Multiplier: 2}
}

// Delay is the pause after that many failures in a row.
func (p Policy) Delay(failures int) (delay time.Duration) {
	schedule := p.schedule()
	for ; failures > 0 && delay < p.Cap; failures-- {
		delay = schedule.NextBackOff()
	}
	return delay
}

// Persist calls try until it succeeds, returns a Permanent error, or ctx ends.
// It tells exhausted, once, when the policy's attempts have all failed.
func (p Policy) Persist(ctx context.Context, try func() error, exhausted func(error)) error {
	failures := 0
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(p.schedule()), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			if failures++; failures == p.Attempts {
				exhausted(err)
			}
		}))
	return err
}

// Permanent marks an error as not worth a retry.
func Permanent(err error) error { return backoff.Permanent(err) }

// WorthRetrying reports whether the same HTTP request may get a better answer later.
func WorthRetrying(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout ||
		status == http.StatusConflict || status == http.StatusTooManyRequests
}
