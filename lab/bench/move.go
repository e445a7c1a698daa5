package main

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"cdcwatch/lab"
)

// move times two connectors after each switch, one after the other: cdcwatch's from when the name moves, and
// the other from the first call.
func (b *bench) move(ctx context.Context) (result, error) {
	const limit = 0.5
	s, err := b.watchedSite(ctx, "heal")
	if err != nil {
		return result{}, err
	}
	defer s.Close()
	other, err := s.addConnector(ctx, "by-hand")
	if err != nil {
		return result{}, err
	}
	var ours, theirs, stops, resumes, calls samples
	var moved time.Time
	moveNames := func() (_ time.Time, err error) {
		moved, err = s.moveNames()
		return moved, err
	}
	moveByHand := func() (time.Time, error) {
		began := time.Now()
		err := other.MoveByHand(ctx)
		calls = append(calls, time.Since(began).Seconds())
		return began, err
	}
	sent := s.noteRequests()
	err = b.eachRound(ctx, func() error {
		// It has an offset only once it has streamed a row.
		if _, err := s.timeRow(ctx, time.Now(), other); err != nil {
			return err
		}
		if err := s.Switch(ctx, s.replica()); err != nil {
			return err
		}
		if err := b.pause(ctx); err != nil {
			return err
		}
		automatic, err := s.timeMove(ctx, s.connector, moveNames)
		if err != nil {
			return err
		}
		stops, resumes = append(stops, sent("stop").Sub(moved).Seconds()), append(resumes, sent("resume").Sub(moved).Seconds())
		if err := s.settle(ctx); err != nil {
			return err
		}
		manual, err := s.timeMove(ctx, other, moveByHand)
		ours, theirs = append(ours, automatic), append(theirs, manual)
		fmt.Printf("move: cdcwatch %.3f s, by hand %.3f s\n", automatic, manual)
		return err
	})
	if err != nil {
		return result{}, err
	}
	more := ours.median() - theirs.median()
	note := fmt.Sprintf("cdcwatch sent the stop %.3f s after the name moved, and the resume %.3f s after. The calls by hand took %.3f s.",
		stops.median(), resumes.median(), calls.median())
	return b.result(note, comparison{
		"by hand", ours.byMedian("s"), theirs.byMedian("s"), fmt.Sprintf("%+.3f s", more), fmt.Sprintf("at most +%g s", limit), more <= limit,
	}), nil
}

// timeMove returns the seconds from begin until the connector has a new dump thread on the master.
func (s *site) timeMove(ctx context.Context, connector *lab.Connector, begin func() (time.Time, error)) (float64, error) {
	old, err := s.Master().DumpThreads(ctx, connector.User)
	if err != nil {
		return 0, err
	}
	began, err := begin()
	if err != nil {
		return 0, err
	}
	err = lab.Until(ctx, connector.Name+" to arrive", func() (bool, error) {
		threads, err := s.Master().DumpThreads(ctx, connector.User)
		return len(threads) > 0 && !slices.Contains(old, threads[len(threads)-1]), err
	})
	return time.Since(began).Seconds(), err
}

// noteRequests returns a way to ask when cdcwatch last made a request whose path ends in a word.
func (s *site) noteRequests() (sent func(word string) time.Time) {
	var mu sync.Mutex
	last := map[string]time.Time{}
	s.watch.Proxy.Before(func(request lab.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		last[path.Base(request.Path)] = time.Now()
		return true
	})
	return func(word string) time.Time {
		mu.Lock()
		defer mu.Unlock()
		return last[word]
	}
}
