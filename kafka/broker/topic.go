package broker

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"

	"cdcwatch/monitor/model"
)

// Topic is partition 0 of a topic, which is all that a schema history has.
type Topic struct {
	Brokers []string
	Name    string
}

// Records passes each record from an offset on to visit, up to the end that the topic had at the look.
type Records func(from int64, visit func(offset int64, value []byte) error) error

// Look gives use the topic's state, and a way to read its records from the same broker.
func (p *Pool) Look(ctx context.Context, t Topic, use func(model.TopicState, Records) error) error {
	if err := p.look(ctx, t, use); err != nil {
		return fmt.Errorf("topic %s at %s: %w", t.Name, strings.Join(t.Brokers, ", "), err)
	}
	return nil
}

func (p *Pool) look(ctx context.Context, t Topic, use func(model.TopicState, Records) error) error {
	layout, err := p.locate(ctx, t)
	found, partition := layout.Topics[t.Name], model.Partition{Topic: t.Name}
	switch {
	case err != nil:
		return err
	case found.Missing:
		return use(model.TopicState{Missing: true}, func(int64, func(int64, []byte) error) error { return nil })
	case found.Fault != nil:
		return found.Fault
	case len(found.Partitions) == 0 || layout.Brokers[found.Partitions[0].Leader] == "":
		return refusal(int16(kafka.LeaderNotAvailable))
	}
	leader := p.take(layout.Brokers[found.Partitions[0].Leader])
	defer p.give(leader)
	var state model.TopicState
	if state.First, state.End, err = leader.Bounds(ctx, partition); err != nil {
		return err
	}
	state.Expiring = leader.expiring(ctx, t.Name)
	return use(state, func(from int64, visit func(int64, []byte) error) error {
		reached, err := leader.read(ctx, partition, from, state.End, func(record *protocol.Record) error {
			if record.Offset < from { // a batch is sent whole
				return nil
			}
			value, err := protocol.ReadAll(record.Value)
			if err != nil {
				return err
			}
			return visit(record.Offset, value)
		})
		if err == nil && reached < state.End {
			return fmt.Errorf("its records end at offset %d, and not at %d", reached, state.End)
		}
		return err
	})
}

// locate asks the brokers in turn.
func (p *Pool) locate(ctx context.Context, t Topic) (layout model.Layout, err error) {
	addresses := make([]string, len(t.Brokers))
	for i, address := range t.Brokers {
		addresses[i] = kafka.TCP(address).String() // adds the default port
	}
	for _, address := range p.provenFirst(addresses) {
		link := p.take(address)
		layout, err = link.metadata(ctx, []string{t.Name})
		if p.give(link); err == nil {
			break
		}
	}
	return layout, err
}

// expiring finds a retention that ends. Reading configs takes an ACL of its own, so it may find nothing.
func (l *Link) expiring(ctx context.Context, topic string) string {
	// Debezium's own check takes anything from five years as for ever.
	const forEver = int64(5 * 365 * 24 * time.Hour / time.Millisecond)
	answer, err := ask[*describeconfigs.Response](ctx, l, &describeconfigs.Request{Resources: []describeconfigs.RequestResource{
		{ResourceType: int8(kafka.ResourceTypeTopic), ResourceName: topic, ConfigNames: []string{"retention.ms", "retention.bytes"}},
	}})
	if err != nil {
		return ""
	}
	var settings []string
	for _, resource := range answer.Resources {
		for _, entry := range resource.ConfigEntries {
			limit, err := strconv.ParseInt(entry.ConfigValue, 10, 64)
			if err == nil && limit >= 0 && limit < math.MaxInt64 && (entry.ConfigName == "retention.bytes" || limit < forEver) {
				settings = append(settings, entry.ConfigName+"="+entry.ConfigValue)
			}
		}
	}
	slices.Sort(settings)
	return strings.Join(settings, " and ")
}
