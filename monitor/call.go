package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"cdcwatch/kafka/broker"
	"cdcwatch/kafka/debezium"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql"
	"cdcwatch/mysql/binlog"
)

// call is one request with all that it needs, so that it touches nothing of the loop's.
type call struct {
	*entry
	hosts    *hosts
	scanners slots
	name     string
	worker   string
	// history is the last fold.
	history model.History
	tables  map[model.Table]model.Shape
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
	case model.ReadHistory:
		state, history := c.readHistory(ctx, request.Settings.Topic)
		return func(s *connectorState) { s.facts.HistoryState, s.facts.History = state, history }
	case model.ScanBinlogs:
		scans := c.scan(ctx, request.Scans)
		return func(s *connectorState) { s.facts.Scans = s.facts.Scans.With(scans) }
	case model.ProbeWorker:
		worker := timed(func() (string, error) { return c.worker, c.connect.client.Ping(ctx, c.worker) })
		return func(s *connectorState) { s.facts.Worker = worker }
	case model.WalkBinlogs:
		walks := timed(func() ([]model.Walk, error) { return c.walk(ctx, request.Walks), nil })
		return func(s *connectorState) { s.facts.Walks = walks }
	default:
		reply := timed(func() (struct{}, error) { return struct{}{}, c.write(ctx, request) })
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

// readHistory reads only the records that are new since the last fold. The fold names its topic also after a fault.
func (c call) readHistory(ctx context.Context, name string) (state model.Fact[model.TopicState], history model.Fact[model.History]) {
	topic := broker.Topic{Brokers: c.connect.settings.Kafka.Brokers, Name: name}
	if len(topic.Brokers) == 0 {
		topic.Brokers = c.HistoryBrokers
	}
	connector := c.Connector
	connector.HistoryTopic = name
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	history = timed(func() (fold model.History, err error) {
		if topic.Name == "" || len(topic.Brokers) == 0 {
			return fold, errors.New("its config names no schema history topic and brokers that cdcwatch can use")
		}
		err = c.connect.histories.Look(ctx, topic, func(found model.TopicState, records broker.Records) (err error) {
			state.Value = found
			fold, err = debezium.FoldHistory(c.history, connector, found, records)
			fold.Share(c.tables)
			return err
		})
		return fold, err
	})
	if history.Fault != nil {
		// The next read goes on from the last fold.
		if history.Value = c.history; c.history.Topic != name {
			history.Value = model.History{Topic: name}
		}
	}
	state.At, state.Took, state.Fault = history.At, history.Took, history.Fault
	return state, history
}

func (c call) scan(ctx context.Context, queries []model.ScanQuery) (scans model.Scans) {
	for _, query := range queries {
		release := c.scanners.take()
		scans = append(scans, timed(func() (model.Scan, error) { return binlog.Scan(ctx, c.hosts.binlogFor(query), query, c.Captures) }))
		release()
	}
	return scans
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
	case model.EditConfig:
		return c.editConfig(ctx, request.Settings)
	}
	offset, err := debezium.EncodeOffset(request.Offset)
	if err != nil {
		return err
	}
	return client.WriteOffset(ctx, c.name, offset)
}

// editConfig starts from the config as it is now, since Connect takes only a whole one.
func (c call) editConfig(ctx context.Context, settings model.HistorySettings) error {
	defer c.connect.listSoon()
	current, err := c.connect.client.Config(ctx, c.name)
	if err != nil {
		return &model.Fault{Kind: model.Busy, Text: err.Error()} // nothing was changed
	}
	config := debezium.Config(current)
	if config.RestDigest() != c.RestDigest || config.Settings() != c.Settings {
		return &model.Fault{Kind: model.Busy, Text: "its config has just been edited"}
	}
	if fault := model.FaultOf(c.connect.client.SetConfig(ctx, c.name, config.With(settings))); fault != nil {
		return &model.Fault{Kind: fault.Kind, Text: config.Redact(fault.Text)}
	}
	return nil
}
