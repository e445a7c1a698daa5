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

// sweep reads all watched partitions, each broker's beside the others', and returns the pause before the next.
func (w *kafkaWatch) sweep(ctx context.Context) (pause time.Duration) {
	var serving map[model.BrokerID]string
	var expected []string
	w.locked(func() { serving, expected = w.memory.Serving(), w.memory.Expected() })
	brokers := w.sweepLinks.keep(serving, w.connect.kafka)
	if len(brokers) == 0 {
		return pulseEvery / 4
	}
	// Brokers take turns at giving the layout, so one whose view is stale cannot mislead for long.
	ids, fleet := slices.Collect(maps.Keys(brokers)), w.fleet()
	layout := timed(func() (model.Layout, error) { return brokers[ids[0]].Layout(ctx, expected) })
	var sweep *topics.Sweep
	if ctx.Err() == nil {
		w.locked(func() { sweep = w.memory.Plan(layout, fleet, w.policy) })
	}
	if sweep == nil {
		return pulseEvery
	}
	each(ids, func(id model.BrokerID) { readPartitions(ctx, brokers[id], sweep.Readings[id]) })
	if ctx.Err() == nil {
		w.locked(func() {
			w.memory.Absorb(sweep)
			pause = w.memory.Pause()
		})
	}
	return pause
}

func readPartitions(ctx context.Context, link *broker.Link, readings []topics.Reading) {
	queries := make([]model.OffsetQuery, len(readings))
	for i, r := range readings {
		queries[i] = model.OffsetQuery{Partition: r.Partition, Time: model.LogEnd}
	}
	for i, answer := range link.Offsets(ctx, queries) {
		readings[i].End = answer
	}
}
