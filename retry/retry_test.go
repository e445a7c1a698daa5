package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"cdcwatch/retry"
)

func policy() retry.Policy { return retry.Policy{Base: time.Second, Cap: 5 * time.Second, Attempts: 3} }

func TestDelayDoublesUpToTheCap(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 0, 1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 4: 5 * time.Second, 1 << 30: 5 * time.Second} {
		if got := policy().Delay(failures); got != want {
			t.Errorf("Delay(%d) = %s, want %s", failures, got, want)
		}
	}
}

func TestPersist(t *testing.T) {
	broken := errors.New("broken")
	cases := []struct {
		name          string
		failure       error
		failures      int
		want          error
		wantExhausted int
		wantTook      time.Duration
	}{
		{"succeeds within its attempts", broken, 2, nil, 0, 3 * time.Second},
		{"goes on past its attempts", broken, 5, nil, 1, 17 * time.Second},
		{"gives up on a permanent error", retry.Permanent(broken), 5, broken, 0, 0},
		{"ends only with its context", broken, 1 << 30, context.DeadlineExceeded, 1, time.Hour},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				began, tries, exhausted := time.Now(), 0, 0
				err := policy().Persist(ctx, func() error {
					if tries++; tries <= tc.failures {
						return tc.failure
					}
					return nil
				}, func(error) { exhausted++ })
				if took := time.Since(began); !errors.Is(err, tc.want) || exhausted != tc.wantExhausted || took != tc.wantTook {
					t.Errorf("error, exhausted, time = %v, %d, %s, want %v, %d, %s", err, exhausted, took, tc.want, tc.wantExhausted, tc.wantTook)
				}
			})
		})
	}
}

func TestWorthRetrying(t *testing.T) {
	for status, want := range map[int]bool{400: false, 401: false, 404: false, 408: true, 409: true, 429: true, 500: true, 503: true} {
		if got := retry.WorthRetrying(status); got != want {
			t.Errorf("WorthRetrying(%d) = %t, want %t", status, got, want)
		}
	}
}
