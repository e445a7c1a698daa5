package topics_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topics"
)

const (
	rows, history, beats = "shop.db.orders", "shop-history", "beat.shop"
	tick                 = 250 * time.Millisecond
	// promised is the time within which a reset must be told.
	promised = 15 * time.Second
)

// partition is a log as Kafka keeps it.
type partition struct {
	model.Replicas
	records    []model.Witness
	start, end int64
	startEpoch int32
}

func (p *partition) wipe() { p.records, p.start, p.end, p.startEpoch = nil, 0, 0, p.Epoch }

func (p *partition) expire(before int64) {
	p.start, p.records = before, slices.DeleteFunc(p.records, func(w model.Witness) bool { return w.Offset < before })
}

func (p *partition) compact() { p.records = p.records[max(0, len(p.records)-1):] }

// world is two brokers, a Connect cluster with one connector, and cdcwatch, on fake time.
type world struct {
	*testing.T
	now     time.Time
	serial  uint32
	logs    map[string][]*partition
	faults  map[model.BrokerID]*model.Fault
	logDirs string
	commits model.Commits
	// groupsFault and readFault refuse those questions.
	groupsFault, readFault *model.Fault
	fleet                  topics.Fleet
	policy                 topics.Policy

	memory    *topics.Memory
	stored    []byte
	stores    int
	nextSweep time.Time
	decision  topics.Decision
	notices   []model.Notice
}

func address(id model.BrokerID) string { return fmt.Sprintf("kafka-%d:9092", id) }

func newWorld(t *testing.T) *world {
	w := &world{
		T: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), logs: map[string][]*partition{}, faults: map[model.BrokerID]*model.Fault{},
		logDirs: "/data", commits: model.Commits{}, memory: topics.NewMemory(),
		policy: topics.Policy{
			Connect: "main", Brokers: []string{address(1)}, Topics: []string{"extra.*"},
			Storage: map[model.Storage]string{model.ConfigStorage: "configs", model.OffsetStorage: "offsets", model.StatusStorage: "status"},
		},
		fleet: topics.Fleet{Listed: true, Connectors: []topics.Connector{{
			Connector: &model.Connector{ID: "main/shop", Prefix: "shop", HistoryTopic: history}, TopicNaming: model.TopicNaming{HeartbeatTopic: beats},
		}}},
	}
	for _, name := range []string{rows, history, beats, "configs", "offsets", "status", "__consumer_offsets", "foreign"} {
		w.addPartition(name, 1)
		w.write(name, 10)
	}
	return w
}

func (w *world) addPartition(topic string, brokers ...model.BrokerID) {
	w.logs[topic] = append(w.logs[topic], &partition{Replicas: model.Replicas{Leader: brokers[0], All: brokers, InSync: brokers}})
}

func (w *world) log(topic string) *partition { return w.logs[topic][0] }

func (w *world) write(topic string, n int) { w.append(w.log(topic), n) }

func (w *world) append(p *partition, n int) {
	for range n {
		w.serial++
		p.records = append(p.records, model.Witness{Offset: p.end, Time: w.now.UnixMilli(), Hash: w.serial * 2654435761})
		p.end++
	}
}

func (w *world) commit(group, topic string, offset int64) {
	w.commits.Set(group, model.Partition{Topic: topic}, offset)
}

func refused() *model.Fault { return &model.Fault{Kind: model.Refused, Text: "connection refused"} }

// bounce restarts a broker, with something done to it while it is down.
func (w *world) bounce(id model.BrokerID, meanwhile func()) {
	w.faults[id] = refused()
	w.run(5 * time.Second)
	for _, partitions := range w.logs {
		for _, p := range partitions {
			p.Epoch++
		}
	}
	meanwhile()
	delete(w.faults, id)
}

// crash ends cdcwatch without a last store, and starts it a minute later.
func (w *world) crash(meanwhile func()) {
	w.now = w.now.Add(time.Minute)
	meanwhile()
	w.memory = topics.NewMemory()
	if err := json.Unmarshal(w.stored, w.memory); err != nil {
		w.Fatal(err)
	}
}

func (w *world) roster() model.Roster {
	return model.Roster{ClusterID: "one", Brokers: map[model.BrokerID]string{1: address(1), 2: address(2)}}
}

func (w *world) run(span time.Duration) {
	for until := w.now.Add(span); w.now.Before(until); w.now = w.now.Add(tick) {
		if w.now.Nanosecond() == 0 {
			w.decide()
		}
		if !w.now.Before(w.nextSweep) && len(w.memory.Serving()) > 0 {
			w.sweep()
			w.nextSweep = w.now.Add(w.memory.Pause())
		}
	}
}

func (w *world) decide() {
	facts := topics.Facts{Fleet: w.fleet, Pulses: map[string]model.Fact[model.Roster]{}}
	for id := range w.roster().Brokers {
		if slices.Contains(w.memory.Addresses(w.fleet, w.policy), address(id)) {
			facts.Pulses[address(id)] = model.Fact[model.Roster]{Value: w.roster(), At: w.now, Fault: w.faults[id]}
		}
	}
	w.decision = topics.Decide(w.memory, facts, w.policy, w.now)
	if w.notices = append(w.notices, w.decision.Notices...); w.decision.Store {
		var err error
		if w.stored, err = json.Marshal(w.memory); err != nil {
			w.Fatal(err)
		}
		w.stores++
	}
}

func (w *world) sweep() {
	layout := model.Layout{Roster: w.roster(), Topics: map[string]model.TopicLayout{}}
	for _, name := range w.memory.Expected() {
		layout.Topics[name] = model.TopicLayout{Missing: true}
	}
	for name, partitions := range w.logs {
		var topic model.TopicLayout
		for _, p := range partitions {
			topic.Partitions = append(topic.Partitions, p.Replicas)
		}
		layout.Topics[name] = topic
	}
	s := w.memory.Plan(model.Fact[model.Layout]{Value: layout, At: w.now}, w.fleet, w.policy)
	if s.WantsCommits {
		s.Commits = model.Fact[model.Commits]{Value: w.copyCommits(), At: w.now, Fault: w.groupsFault}
	}
	for id, leader := range s.Leaders {
		leader.LogDirs = w.logDirs
		offsets := func(q model.OffsetQuery) model.OffsetAnswer { return w.offset(id, q) }
		answer(leader, offsets, (*topics.Reading).AskEnd, (*topics.Reading).AskStart, (*topics.Reading).AskTime)
		leader.ChooseRecords()
		answer(leader, w.record, (*topics.Reading).AskLatest, (*topics.Reading).AskWitness)
	}
	w.memory.Absorb(s, w.policy)
}

func answer[Q, A any](leader *topics.Leader, broker func(Q) A, questions ...func(*topics.Reading) (Q, *A)) {
	for _, question := range questions {
		for i := range leader.Readings {
			if query, place := question(&leader.Readings[i]); place != nil {
				*place = broker(query)
			}
		}
	}
}

func (w *world) copyCommits() model.Commits {
	commits := model.Commits{}
	for topic, groups := range w.commits {
		for group, offsets := range groups {
			commits.Set(group, model.Partition{Topic: topic}, offsets[0])
		}
	}
	return commits
}

func (w *world) offset(broker model.BrokerID, q model.OffsetQuery) model.OffsetAnswer {
	p := w.logs[q.Topic][q.Number]
	switch {
	case w.faults[broker] != nil:
		return model.OffsetAnswer{Fault: w.faults[broker]}
	case q.Time == model.LogEnd:
		return model.OffsetAnswer{Offset: p.end}
	case q.Time == model.LogStart:
		return model.OffsetAnswer{Offset: p.start, Epoch: p.startEpoch}
	}
	for _, record := range p.records {
		if record.Time >= q.Time {
			return model.OffsetAnswer{Offset: record.Offset, Time: record.Time}
		}
	}
	return model.OffsetAnswer{Offset: -1, Time: -1}
}

func (w *world) record(q model.RecordQuery) model.RecordAnswer {
	if w.readFault != nil {
		return model.RecordAnswer{Fault: w.readFault}
	}
	for _, record := range w.logs[q.Topic][q.Number].records {
		if record.Offset == q.Offset {
			return model.RecordAnswer{Presence: model.Present, Witness: record}
		}
	}
	return model.RecordAnswer{Presence: model.Absent}
}

// fired takes the firings of a code that have come since the last call for it.
func (w *world) fired(code model.Code) (firings []model.Notice) {
	w.notices = slices.DeleteFunc(w.notices, func(n model.Notice) bool {
		if n.Code == code && n.Status == model.Firing {
			firings = append(firings, n)
		}
		return n.Code == code
	})
	return firings
}

func (w *world) wantOne(code model.Code, subject string, mentions ...string) model.Notice {
	w.Helper()
	firings := w.fired(code)
	if len(firings) != 1 || firings[0].Subject != subject {
		w.Fatalf("got %+v, want one %s about %s", firings, code, subject)
	}
	for _, mention := range mentions {
		if text := firings[0].Summary + " " + firings[0].NextStep; !strings.Contains(text, mention) {
			w.Errorf("%q is missing from: %s", mention, text)
		}
	}
	return firings[0]
}

func (w *world) wantNone(code model.Code) {
	w.Helper()
	if firings := w.fired(code); len(firings) > 0 {
		w.Fatalf("false alarm: %+v", firings)
	}
}

func (w *world) openResets() (summaries []string) {
	for _, f := range w.decision.Findings {
		if f.Code == model.TopicReset {
			summaries = append(summaries, f.Summary)
		}
	}
	return summaries
}

func (w *world) delivery() model.Fact[model.Delivery] { return w.decision.Deliveries["main/shop"] }

// settled returns a world that cdcwatch has watched for a while.
func settled(t *testing.T, prepare ...func(*world)) *world {
	w := newWorld(t)
	for _, step := range prepare {
		step(w)
	}
	w.run(30 * time.Second)
	return w
}
