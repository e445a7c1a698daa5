package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"cdcwatch/kafka/broker"
	"cdcwatch/kafka/debezium"
	"cdcwatch/monitor/model"
)

const (
	// searchTail is how many of a partition's last records are compared. An offsets topic can hold gigabytes.
	searchTail    = 20000
	offsetSamples = 5
	// kindsLife lets a new ACL take effect, without filling the brokers' logs with refusals until then.
	kindsLife = 10 * time.Minute
)

// storageSearch finds a Connect cluster's own topics, which its REST API does not name.
type storageSearch struct {
	links links
	// kinds holds what each topic looks like, once that is known. Most look like none of the three.
	kinds      map[string]model.Storage
	kindsSince time.Time

	brokers map[model.BrokerID]*broker.Link
	layout  model.Layout
}

func (w *kafkaWatch) findStorage(ctx context.Context) time.Duration {
	var wanted []model.Storage
	var serving map[model.BrokerID]string
	var claimed map[string]bool
	w.locked(func() {
		if wanted = w.memory.StorageToFind(w.fleet(), w.policy, time.Now()); len(wanted) > 0 {
			serving, claimed = w.memory.Serving(), w.memory.ConnectorTopics()
		}
	})
	if w.search.brokers = w.search.links.keep(serving, w.connect.kafka); len(serving) == 0 {
		return pulseEvery / 2
	}
	patience := time.Minute
	if w.policy.OneLook {
		patience = probeTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found := timed(func() (model.StorageSearch, error) {
		entries := w.connect.listing.Load().byName
		for _, e := range entries {
			claimed[e.config.OwnOffsetsTopic()] = true
		}
		portraits, sampled := w.portraits(ctx, entries, slices.Contains(wanted, model.OffsetStorage))
		if !sampled {
			wanted = slices.DeleteFunc(wanted, func(s model.Storage) bool { return s == model.OffsetStorage })
		}
		return w.search.run(ctx, wanted, claimed, portraits)
	})
	w.locked(func() { w.memory.AdoptStorage(found) })
	return pulseEvery / 2
}

// portraits also reports whether any of them has an offset. Each search samples other connectors.
func (w *kafkaWatch) portraits(ctx context.Context, entries map[string]*entry, withOffsets bool) (portraits map[string]debezium.Portrait, sampled bool) {
	portraits = map[string]debezium.Portrait{}
	for name, e := range entries {
		portrait := debezium.Portrait{Digest: e.Digest, Worker: e.owner}
		if withOffsets && len(portraits) < offsetSamples {
			if offsets, _ := w.connect.client.Offsets(ctx, name); len(offsets) > 0 { // without one the next search tries again
				portrait.Offset, sampled = offsets[0].Offset, true
			}
		}
		portraits[name] = portrait
	}
	return portraits, sampled
}

func (s *storageSearch) run(ctx context.Context, wanted []model.Storage, claimed map[string]bool, portraits map[string]debezium.Portrait) (found model.StorageSearch, err error) {
	found = model.StorageSearch{}
	for _, storage := range wanted {
		found[storage] = map[string]int{}
	}
	if len(wanted) == 0 {
		return found, nil
	}
	if err := s.classify(ctx, claimed); err != nil {
		return nil, err
	}
	for name, kind := range s.kinds {
		if found[kind] == nil || claimed[name] {
			continue
		}
		likeness := debezium.Likeness{Portraits: portraits}
		// A topic that cannot be read may be the better match, so nothing is chosen without it.
		if err := s.tail(ctx, name, searchTail, func(key, value []byte) { likeness.Add(key, value) }, func() bool { return false }); err != nil {
			return nil, err
		}
		found[kind][name] = likeness.Count()
	}
	return found, nil
}

// classify looks at the last keys of each compacted topic that it has not met. Connect starts on no other kind.
func (s *storageSearch) classify(ctx context.Context, claimed map[string]bool) (err error) {
	anyBroker := slices.Collect(maps.Values(s.brokers))[0]
	if s.layout, err = anyBroker.Layout(ctx, nil); err != nil {
		return err
	}
	if time.Since(s.kindsSince) > kindsLife {
		s.kinds, s.kindsSince = map[string]model.Storage{}, time.Now()
	}
	maps.DeleteFunc(s.kinds, func(name string, _ model.Storage) bool { return s.layout.Topics[name].Partitions == nil })
	strangers := func() []string {
		return slices.DeleteFunc(slices.Collect(maps.Keys(s.layout.Topics)), func(name string) bool {
			_, met := s.kinds[name]
			return met || claimed[name]
		})
	}
	uncompacted, err := anyBroker.Uncompacted(ctx, strangers())
	if err != nil {
		return err
	}
	for _, name := range uncompacted {
		s.kinds[name] = ""
	}
	for _, name := range strangers() {
		const lastKeys = 4 // the very last may be a transaction's marker
		met := false
		err := s.tail(ctx, name, lastKeys, func(key, _ []byte) {
			if met = true; s.kinds[name] == "" {
				s.kinds[name] = debezium.StorageOf(key)
			}
		}, func() bool { return met })
		if fault := model.FaultOf(err); fault != nil && !fault.Alive() {
			return err
		} else if fault != nil && fault.Kind == model.Rejected {
			s.kinds[name] = ""
		}
	}
	return nil
}

// tail visits the last records of each of a topic's partitions, until it has enough.
func (s *storageSearch) tail(ctx context.Context, topic string, records int64, visit func(key, value []byte), enough func() bool) error {
	for number, replicas := range s.layout.Topics[topic].Partitions {
		link, p := s.brokers[replicas.Leader], model.Partition{Topic: topic, Number: int32(number)}
		if enough() {
			break
		} else if link == nil {
			return &model.Fault{Kind: model.Busy, Text: "a partition of " + topic + " has no leader that answers"}
		}
		first, end, err := link.Bounds(ctx, p)
		if err == nil {
			err = link.Scan(ctx, p, max(first, end-records), end, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
