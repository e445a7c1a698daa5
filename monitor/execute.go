package monitor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"cdcwatch/kafka/broker"
	"cdcwatch/kafka/connect"
	"cdcwatch/kafka/debezium"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql"
)

const (
	probeTimeout   = 5 * time.Second
	historyTimeout = time.Minute
)

// connectorState is what the loop has read about one connector.
type connectorState struct {
	entry *entry
	facts model.ConnectorFacts
	busy  map[model.RequestKind]bool
}

// offerStatus takes a status only if it was asked for after the last one arrived. Of two that
// overlap either may be the older, and a step back would look like someone else's resume.
func (s *connectorState) offerStatus(status model.Fact[model.Status]) {
	if status.At.After(s.facts.Status.Arrived()) {
		s.facts.Status = status
	}
}

func (c *cluster) gatherConnectors() (connectors []model.ConnectorFacts, unlisted map[string]bool) {
	unlisted, listed := map[string]bool{}, map[model.ConnectorID]bool{}
	for _, connect := range c.monitor.connects {
		l := connect.listing.Load()
		if l.fault != nil {
			unlisted[connect.settings.Name] = true
		}
		for _, e := range l.byCluster[c.hosts.policy.Name] {
			if c.connectors[e.ID] == nil {
				c.connectors[e.ID] = &connectorState{busy: map[model.RequestKind]bool{}}
			}
			s := c.connectors[e.ID]
			s.entry, s.facts.Connector, s.facts.Policy, listed[e.ID] = e, e.Connector, e.policy, true
			s.offerStatus(model.Fact[model.Status]{Value: e.status, At: l.asked, Took: l.took, Fault: l.fault})
			connectors = append(connectors, s.facts)
		}
	}
	maps.DeleteFunc(c.connectors, func(id model.ConnectorID, s *connectorState) bool { return !listed[id] && len(s.busy) == 0 })
	return connectors, unlisted
}

// execute runs a request beside the loop, unless the same one is still under way.
func (c *cluster) execute(ctx context.Context, request model.Request) {
	s := c.connectors[request.Connector]
	if s.busy[request.Kind] {
		return
	}
	s.busy[request.Kind], s.facts.Writing = true, s.facts.Writing || request.Kind.Writes()
	c.inFlight++
	call := call{entry: s.entry, hosts: c.hosts, worker: s.facts.Status.Value.Worker}
	_, call.name = request.Connector.Split()
	go func() {
		record := call.run(ctx, request)
		apply := func() {
			record(s)
			delete(s.busy, request.Kind)
			c.inFlight--
		}
		select {
		case c.answers <- apply:
		case <-ctx.Done():
		}
	}()
}

// call is one request with all that it needs, so that it touches nothing of the loop's.
type call struct {
	*entry
	hosts  *hosts
	name   string
	worker string
}

func timed[T any](ask func() (T, error)) model.Fact[T] {
	at := time.Now()
	value, err := ask()
	return model.Fact[T]{Value: value, At: at, Took: time.Since(at), Fault: model.FaultOf(err)}
}

// run returns what records the answer, for the loop to call.
func (c call) run(ctx context.Context, request model.Request) func(*connectorState) {
	switch request.Kind {
	case model.ReadStatus:
		return c.readStatus(ctx)
	case model.ReadOffset:
		recordStatus, offset := c.readStatus(ctx), c.readOffset(ctx)
		return func(s *connectorState) {
			recordStatus(s)
			s.facts.Offset = offset
		}
	case model.ProbeHistory:
		state := askHistory(ctx, c, probeTimeout, func(ctx context.Context, topic broker.Topic) (model.TopicState, error) { return topic.State(ctx) })
		return func(s *connectorState) { s.facts.HistoryState = state }
	case model.ReadHistory:
		history := askHistory(ctx, c, historyTimeout, readHistory)
		return func(s *connectorState) { s.facts.History = history }
	case model.ProbeWorker:
		worker := timed(func() (string, error) { return c.worker, connect.DialWorker(ctx, c.worker) })
		return func(s *connectorState) { s.facts.Worker = worker }
	case model.WalkBinlogs:
		walks := timed(func() ([]model.Walk, error) { return c.walk(ctx, request.Walks), nil })
		return func(s *connectorState) { s.facts.Walks = walks }
	default:
		reply := timed(func() (time.Time, error) {
			err := c.write(ctx, request)
			return time.Now(), err
		})
		return func(s *connectorState) { s.facts.Reply, s.facts.Writing = reply, false }
	}
}

func (c call) readStatus(ctx context.Context) func(*connectorState) {
	status := timed(func() (model.Status, error) {
		status, err := c.connect.client.Status(ctx, c.name)
		return c.config.Status(status), err
	})
	return func(s *connectorState) { s.offerStatus(status) }
}

func (c call) readOffset(ctx context.Context) model.Fact[model.Offset] {
	defer c.connect.offsetReaders.take()()
	return timed(func() (model.Offset, error) {
		offsets, err := c.connect.client.Offsets(ctx, c.name)
		if err != nil {
			return model.Offset{}, err
		}
		offset, err := debezium.ParseOffset(offsets, c.Prefix)
		if err != nil {
			return offset, &model.Fault{Kind: model.Rejected, Text: err.Error()}
		}
		return offset, nil
	})
}

func askHistory[T any](ctx context.Context, c call, timeout time.Duration, ask func(context.Context, broker.Topic) (T, error)) model.Fact[T] {
	topic := broker.Topic{Brokers: c.connect.settings.Kafka.Brokers, Name: c.HistoryTopic, Access: c.connect.kafka}
	if len(topic.Brokers) == 0 {
		topic.Brokers = c.HistoryBrokers
	}
	defer c.connect.topicReaders.take()()
	return timed(func() (none T, err error) {
		if topic.Name == "" || len(topic.Brokers) == 0 {
			return none, errors.New("its config names no schema history topic and brokers that cdcwatch can use")
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return ask(ctx, topic)
	})
}

func readHistory(ctx context.Context, topic broker.Topic) (records []model.HistoryRecord, err error) {
	err = topic.Read(ctx, func(value []byte) (err error) {
		records, err = debezium.AppendHistory(records, value)
		return err
	})
	return records, err
}

// walk leaves a walk undone where it fails, as without the optional grant: it then rules nothing out.
func (c call) walk(ctx context.Context, walks []model.Walk) []model.Walk {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	walks = slices.Clone(walks)
	for i, walk := range walks {
		walks[i], _ = mysql.Walk(ctx, c.hosts.loginAt(walk.Address), walk)
	}
	return walks
}

func (c call) write(ctx context.Context, request model.Request) error {
	client := c.connect.client
	switch request.Kind {
	case model.Stop:
		return client.Stop(ctx, c.name)
	case model.Resume:
		return client.Resume(ctx, c.name)
	case model.RestartTask:
		return client.RestartTask(ctx, c.name)
	}
	offset, err := debezium.EncodeOffset(request.Offset)
	if err != nil {
		return err
	}
	return client.WriteOffset(ctx, c.name, offset)
}
