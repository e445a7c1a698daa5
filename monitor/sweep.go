package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"cdcwatch/kafka/broker"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topics"
)

// groupsTimeout keeps thousands of consumer groups from delaying the topics.
const groupsTimeout = 3 * time.Second

// sweep reads all watched partitions, each broker's beside the others', and returns the pause before the next.
func (w *kafkaWatch) sweep(ctx context.Context) time.Duration {
	var serving map[model.BrokerID]string
	var expected []string
	w.locked(func() { serving, expected = w.memory.Serving(), w.memory.Expected() })
	brokers := w.sweepLinks.keep(serving, w.connect.kafka)
	if len(brokers) == 0 {
		return pulseEvery / 4
	}
	// Any broker gives the layout, so one whose view is stale cannot mislead for long.
	ids, fleet := slices.Collect(maps.Keys(brokers)), w.fleet()
	layout := timed(func() (model.Layout, error) { return brokers[ids[0]].Layout(ctx, expected) })
	var sweep *topics.Sweep
	var plannedBy *topics.Memory
	if ctx.Err() == nil {
		w.locked(func() { sweep, plannedBy = w.memory.Plan(layout, fleet, w.policy), w.memory })
	}
	if sweep == nil {
		return pulseEvery
	}
	// Commits come first: if the partitions are intact afterwards, they are from before any loss.
	if sweep.WantsCommits {
		sweep.Commits = timed(func() (model.Commits, error) { return readCommits(ctx, brokers, sweep.Groups) })
	}
	each(ids, func(id model.BrokerID) {
		if leader := sweep.Leaders[id]; leader != nil {
			leader.LogDirs = brokers[id].LogDirs(ctx, id)
			readPartitions(ctx, brokers[id], leader)
		}
	})
	var unproved []string
	pause := pulseEvery
	if ctx.Err() == nil {
		w.locked(func() {
			if w.memory == plannedBy { // else another daemon's has replaced it
				unproved, pause = w.memory.Absorb(sweep, w.policy), w.memory.Pause()
			}
		})
	}
	if len(unproved) > 0 {
		w.connect.monitor.log.Warn("the remembered record has expired, so a reset and refill while cdcwatch was down cannot be ruled out", "topics", len(unproved), "first", unproved[0])
	}
	return max(pause-time.Since(layout.At), pulseEvery/4)
}

// fill asks one batch of questions: one for each reading that has a place for the answer.
func fill[Q, A any](ctx context.Context, leader *topics.Leader, ask func(context.Context, []Q) []A, question func(*topics.Reading) (Q, *A)) {
	var queries []Q
	var places []*A
	for i := range leader.Readings {
		if query, place := question(&leader.Readings[i]); place != nil {
			if room := len(leader.Readings) - i; queries == nil {
				queries, places = make([]Q, 0, room), make([]*A, 0, room)
			}
			queries, places = append(queries, query), append(places, place)
		}
	}
	for i, answer := range ask(ctx, queries) {
		*places[i] = answer
	}
}

// readPartitions checks the old witness last: if that still stands, the new one is from the same log.
func readPartitions(ctx context.Context, link *broker.Link, leader *topics.Leader) {
	fill(ctx, leader, link.Offsets, (*topics.Reading).AskEnd)
	fill(ctx, leader, link.Offsets, (*topics.Reading).AskStart)
	fill(ctx, leader, link.Offsets, (*topics.Reading).AskTime)
	leader.ChooseRecords()
	fill(ctx, leader, link.Records, (*topics.Reading).AskLatest)
	fill(ctx, leader, link.Records, (*topics.Reading).AskWitness)
}

// readCommits asks for known groups by name where no broker lists them: one that has just started lists none.
func readCommits(ctx context.Context, brokers map[model.BrokerID]*broker.Link, known []string) (model.Commits, error) {
	ctx, cancel := context.WithTimeout(ctx, groupsTimeout)
	defer cancel()
	commits, read := model.Commits{}, map[string]bool{}
	for _, listed := range []bool{true, false} {
		for _, link := range brokers {
			groups, err := known, error(nil)
			if listed {
				groups, err = link.Groups(ctx)
			}
			for _, group := range groups {
				if err == nil && !read[group] {
					read[group], err = link.Commits(ctx, group, commits)
				}
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if at := slices.IndexFunc(known, func(group string) bool { return !read[group] }); at >= 0 {
		return nil, &model.Fault{Kind: model.Busy, Text: "no broker coordinates the group " + known[at]}
	}
	return commits, nil
}
