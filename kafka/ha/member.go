package ha

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
)

const (
	// sessionTimeout is the least that a broker allows by default.
	sessionTimeout = 6 * time.Second
	heartbeat      = 500 * time.Millisecond
	// joinLimit outlasts a rebalance that waits for a dead member, and then for another.
	joinLimit = 15 * time.Second
)

// attend keeps this daemon in the consumer group while the session lasts, and claims what it is assigned.
func (g *Group) attend(s *session) {
	var lastBids atomic.Pointer[[]Bid]
	bids := func() []Bid {
		bids := g.work.Bids()
		s.locked(func() {
			for i := range bids {
				_, _, bids[i].Held = s.board.Owner(bids[i].Subject)
			}
		})
		lastBids.Store(&bids)
		return bids
	}
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: g.settings.Group, Brokers: g.settings.Brokers, Topics: []string{g.settings.Topic()}, GroupBalancers: []kafka.GroupBalancer{balancer{g.settings.Topic(), bids}},
		Dialer:            &kafka.Dialer{ClientID: clientID, Timeout: attemptLimit, TLS: g.settings.Access.TLS, SASLMechanism: g.settings.Access.SASL},
		HeartbeatInterval: heartbeat, SessionTimeout: sessionTimeout, RebalanceTimeout: sessionTimeout, JoinGroupBackoff: heartbeat, Timeout: attemptLimit,
	})
	if err != nil {
		s.end(err)
		return
	}
	defer func() { _ = group.Close() }()
	for {
		generation, err := g.nextGeneration(s, group)
		if err != nil {
			return
		}
		// kafka-go joins again only once this generation has ended.
		bidden, ended := *lastBids.Load(), make(chan struct{})
		var assigned []string
		for _, place := range generation.Assignments[g.settings.Topic()] {
			if place.ID >= 0 && place.ID < len(bidden) {
				assigned = append(assigned, bidden[place.ID].Subject)
			}
		}
		generation.Start(func(ctx context.Context) {
			defer close(ended)
			g.serve(ctx, s, subjects(bidden), assigned)
		})
		<-ended
	}
}

// nextGeneration fails only when the session has ended.
func (g *Group) nextGeneration(s *session, group *kafka.ConsumerGroup) (*kafka.Generation, error) {
	for began := time.Now(); ; {
		ctx, cancel := context.WithTimeout(s.ctx, joinLimit)
		generation, err := group.Next(ctx)
		if cancel(); err == nil || s.ctx.Err() != nil {
			return generation, s.ctx.Err()
		}
		if time.Since(began) >= joinLimit && !s.lapsed() {
			g.stand(s, fmt.Errorf("the consumer group %s cannot be joined: %w", g.settings.Group, err))
		}
	}
}

// serve claims the assigned subjects, also back from a daemon that claimed them late. It returns when the bids change, which starts a rebalance.
func (g *Group) serve(generation context.Context, s *session, bidden, assigned []string) {
	listed, _ := json.Marshal(bidden) // strings cannot fail
	records := []*Record{g.record(Record{Kind: offer, Value: listed})}
	for ticks := time.Tick(heartbeat); generation.Err() == nil && slices.Equal(bidden, subjects(g.work.Bids())); records = nil {
		s.locked(func() {
			for _, subject := range assigned {
				if _, _, mine := s.board.Owner(subject); !mine {
					records = append(records, g.record(Record{Kind: claim, Subject: subject}))
				}
			}
		})
		if len(records) > 0 {
			if _, err := s.write(records, nil); err != nil {
				return
			}
			g.stand(s, nil)
		}
		select {
		case <-ticks:
		case <-generation.Done():
		case <-s.ctx.Done():
			return
		}
	}
}

func subjects(bids []Bid) (names []string) {
	for _, bid := range bids {
		names = append(names, bid.Subject)
	}
	return names
}
