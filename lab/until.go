package lab

import (
	"context"
	"fmt"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	// longestWait ends a wait whose context has no deadline.
	longestWait = 3 * time.Minute
)

// Until polls done until it returns true, and then returns the error that came with it.
// An error that comes with false is the reason for "not yet": the last one is reported if ctx ends.
func Until(ctx context.Context, what string, done func() (bool, error)) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, longestWait)
		defer cancel()
	}
	var reason error
	for {
		finished, err := done()
		switch {
		case finished && err != nil:
			return fmt.Errorf("waiting for %s: %w", what, err)
		case finished:
			return nil
		case ctx.Err() == nil || reason == nil: // a try that was cut short says nothing new
			reason = err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			if reason != nil {
				return fmt.Errorf("waiting for %s: %w; last: %w", what, ctx.Err(), reason)
			}
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
}
