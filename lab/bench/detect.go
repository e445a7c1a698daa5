package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// ruleCopies stand for as many Prometheus servers: each adds a fixed delay of up to a second, by a hash.
const ruleCopies = 20

func (b *bench) masterDown(ctx context.Context) (result, error) {
	kill := func(s *site) error {
		s.Master().Kill()
		return nil
	}
	return b.detect(ctx, model.MasterDown, kill, func(s *site) error {
		if err := s.Master().Start(ctx); err != nil {
			return err
		}
		// The replica would otherwise come back in its own time, perhaps not before the next round.
		if err := s.replica().StopReplication(ctx); err != nil {
			return err
		}
		return s.replica().StartReplication(ctx)
	})
}

func (b *bench) drift(ctx context.Context) (result, error) {
	var switches samples
	found, err := b.detect(ctx, model.Drift, func(s *site) error {
		began := time.Now()
		if err := s.Switch(ctx, s.replica()); err != nil {
			return err
		}
		moved, err := s.moveNames()
		switches = append(switches, moved.Sub(began).Seconds())
		return err
	}, func(*site) error { return nil })
	if err == nil {
		found.note += fmt.Sprintf(" The switch itself took %s.", switches.byMedian("s"))
	}
	return found, err
}

// detect times cdcwatch and Prometheus on the same faults.
func (b *bench) detect(ctx context.Context, code model.Code, fault, mend func(*site) error) (result, error) {
	s, err := b.watchedSite(ctx, "observe")
	if err != nil {
		return result{}, err
	}
	defer s.Close()
	peer, err := s.StartPrometheus(ctx, s.connector, ruleCopies)
	if err != nil {
		return result{}, err
	}
	var ours samples
	theirs := make([]samples, ruleCopies)
	err = b.eachRound(ctx, func() error {
		began := time.Now()
		if err := fault(s); err != nil {
			return err
		}
		post, err := s.watch.Webhook.Wait(ctx, func(p lab.Post) bool {
			return p.Received.After(began) && p.Code == string(code) && p.Status == "firing"
		})
		if err != nil {
			return fmt.Errorf("cdcwatch: %w", err)
		}
		ours = append(ours, post.Received.Sub(began).Seconds())
		delays, err := awaitCopies(ctx, peer, code, "firing", began)
		if err != nil {
			return err
		}
		for i, delay := range delays {
			theirs[i] = append(theirs[i], delay)
		}
		fmt.Printf("%s: cdcwatch %.3f s, Prometheus %.3f s\n", code, ours[len(ours)-1], delays.median())
		if err := mend(s); err != nil {
			return err
		}
		return s.reset(ctx, peer, code, began)
	})
	if err != nil {
		return result{}, err
	}
	var medians samples
	for _, delays := range theirs {
		medians = append(medians, delays.median())
	}
	luckiest := slices.Min(medians)
	note := fmt.Sprintf("The luckiest of %d copies of the rule has the median %.3f s, which gives %.3f x.", ruleCopies, luckiest, ours.median()/luckiest)
	return b.result(note, ratioAtMost(0.25, "Prometheus", ours.byMedian("s"), slices.Concat(theirs...).byMedian("s"))), nil
}

// reset brings the connector to the master, and has both watchers ready for the next fault.
func (s *site) reset(ctx context.Context, peer *lab.Prometheus, code model.Code, began time.Time) error {
	if err := s.connector.RestartTask(ctx); err != nil {
		return err
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	if _, err := awaitCopies(ctx, peer, code, "resolved", began); err != nil {
		return err
	}
	return peer.RenewAlertmanager(ctx)
}

// awaitCopies returns the seconds from began to the first such post of each copy of a rule.
func awaitCopies(ctx context.Context, peer *lab.Prometheus, code model.Code, status string, began time.Time) (samples, error) {
	var delays samples
	for i := range ruleCopies {
		post, err := peer.Webhook.Wait(ctx, func(p lab.Post) bool {
			return p.Received.After(began) && p.Status == status &&
				gjson.GetBytes(p.Raw, "groupLabels.alertname").Str == string(code) && gjson.GetBytes(p.Raw, "groupLabels.copy").Str == strconv.Itoa(i)
		})
		if err != nil {
			return nil, fmt.Errorf("%s %s from Prometheus: %w", code, status, err)
		}
		delays = append(delays, post.Received.Sub(began).Seconds())
	}
	return delays, nil
}
