// Package alert delivers notices to receivers: in order, at least once, and without delaying detection.
package alert

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"cdcwatch/alert/storm"
	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
)

const (
	// MemoryKey is where the store keeps what each receiver has been told.
	MemoryKey = "alerts"
	stepEvery = time.Second
	// recency is how long a committed notice overrules Watched.Findings, which may not show it yet.
	recency = 10 * time.Second
)

// Watched is the monitor, as delivery needs it.
type Watched interface {
	// Findings lists what is open. A Commit comes a moment before its changes show here.
	Findings() []model.Finding
	Holds() model.Holds
	// Alive says why nothing is being watched, or is nil.
	Alive() error
}

// Store keeps the outbox over a restart.
type Store interface {
	Load(key string, memory any) error
	Letters() ([]store.Letter, error)
	Save(store.Change) error
	Discard(...store.Letter) error
}

// Outbox holds one queue per receiver.
type Outbox struct {
	store     Store
	speaker   Speaker
	queues    []*queue
	heartbeat *heartbeat

	// mu guards the rest, and the queues. It is held while the disk is written, never while a receiver is called.
	mu       sync.Mutex
	sequence uint64
	recent   map[string]committed
	// These three are what the store lacks, or has too much. They outlast a write that fails.
	unsaved     map[uint64]*store.Letter
	spent       []store.Letter
	memoryStale bool
}

type committed struct {
	model.Notice
	at time.Time
}

// Open takes up what an earlier run left undelivered or untold. The config's secrets must be loaded.
func Open(state Store, speaker Speaker, config *configs.Config, log *slog.Logger) (*Outbox, error) {
	return open(state, speaker, config, log, overNetwork)
}

func open(state Store, speaker Speaker, config *configs.Config, log *slog.Logger, dial dialer) (*Outbox, error) {
	var memories map[string]*storm.Memory
	letters, err := state.Letters()
	if err = cmp.Or(err, state.Load(MemoryKey, &memories)); err != nil {
		return nil, err
	}
	o := &Outbox{store: state, speaker: speaker, recent: map[string]committed{}, unsaved: map[uint64]*store.Letter{}, memoryStale: true}
	byName := map[string]*queue{}
	for _, settings := range config.Receivers {
		r := newReceiver(config, settings, dial)
		r.policy.NewID = func(about string) string { return speaker.NewID(r.name + " " + about) }
		q := &queue{receiver: r, health: newHealth(r.name, r.kind, config.Retry, log), memory: memories[r.name], wake: make(chan struct{}, 1)}
		if q.memory == nil || q.memory.Style != r.policy.Style {
			// A state without this memory is from when every receiver was a webhook that got everything.
			q.memory = &storm.Memory{Style: r.policy.Style, Inherited: memories == nil && r.kind == configs.Webhook && !settings.Grouped}
		}
		o.queues, byName[r.name] = append(o.queues, q), q
	}
	for name, memory := range memories {
		if q := byName[name]; memory.Style == storm.Pager && len(memory.Incidents) > 0 && (q == nil || q.memory != memory) {
			log.Error("a pager has left the config with incidents open: resolve them by hand", "receiver", name, "incidents", len(memory.Incidents))
		}
	}
	for _, letter := range letters {
		if o.sequence = letter.Sequence; byName[letter.Receiver] == nil {
			log.Error("alert dropped", "receiver", letter.Receiver, "code", letter.Notice.Code, "subject", letter.Notice.Subject, "why", "the receiver is no longer configured")
			o.spent = append(o.spent, letter)
		} else {
			byName[letter.Receiver].letters = append(byName[letter.Receiver].letters, &letter)
		}
	}
	if config.Heartbeat != nil {
		o.heartbeat = newHeartbeat(config.Heartbeat, dial)
		o.heartbeat.health = newHealth(configs.HeartbeatName, configs.HeartbeatName, config.Retry, log)
		o.heartbeat.owe(1, time.Now())
	}
	for _, q := range o.queues {
		q.publish()
	}
	return o, nil
}

// Receivers describes the delivery to each, and to the heartbeat URL.
func (o *Outbox) Receivers() (reports []model.ReceiverReport) {
	for _, q := range o.queues {
		reports = append(reports, q.health.describe())
	}
	if o.heartbeat != nil {
		reports = append(reports, o.heartbeat.health.describe())
	}
	return reports
}

// Commit saves memory together with the notices and records that it caused, so that a restart
// neither repeats nor loses one. The notices go out even if that fails.
func (o *Outbox) Commit(key string, memory any, notices []model.Notice, records []model.Record) error {
	change := store.Change{Memories: map[string]any{key: memory}, Records: records}
	if len(notices) == 0 {
		return o.store.Save(change)
	}
	notices = slices.Clone(notices)
	for i := range notices {
		if notices[i].ID == "" {
			notices[i].ID = o.speaker.NewID(notices[i].About())
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, q := range o.queues {
		o.post(q, q.memory.Note(q.policy, notices))
	}
	err := o.save(change)
	for _, notice := range notices {
		if notice.Status != model.Event {
			o.recent[notice.Key()] = committed{notice, time.Now()}
		}
	}
	return err
}

func (o *Outbox) post(q *queue, messages []model.Message) {
	for _, message := range messages {
		o.sequence++
		if message.ID == "" {
			message.ID = q.policy.NewID(message.About() + message.Thread)
		}
		letter := &store.Letter{Sequence: o.sequence, Receiver: q.name, Notice: message.Notice, Envelope: message.Envelope}
		q.letters, o.unsaved[letter.Sequence] = append(q.letters, letter), letter
	}
	o.trim(q)
}

// save writes the change with all that the store lacks. Only then may the senders have the new letters.
func (o *Outbox) save(change store.Change) error {
	memories := map[string]*storm.Memory{}
	for _, q := range o.queues {
		memories[q.name], o.memoryStale = q.memory, q.memory.Changed() || o.memoryStale
		defer q.publish()
	}
	if o.memoryStale {
		all := map[string]any{MemoryKey: memories}
		maps.Copy(all, change.Memories)
		change.Memories = all
	}
	for _, sequence := range slices.Sorted(maps.Keys(o.unsaved)) {
		change.Letters = append(change.Letters, *o.unsaved[sequence])
	}
	var err error
	if len(change.Memories)+len(change.Letters) > 0 {
		if err = o.store.Save(change); err == nil {
			o.unsaved, o.memoryStale = map[uint64]*store.Letter{}, false
		}
	}
	if len(o.spent) > 0 && o.store.Discard(o.spent...) == nil {
		o.spent = nil
	}
	return err
}

// step posts what has become due with time, and whatever a receiver has missed.
func (o *Outbox) step(watched Watched) {
	now, open := time.Now(), map[string]model.Finding{}
	for _, f := range watched.Findings() {
		open[f.Key()] = f
	}
	holds := watched.Holds()
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, notice := range o.recent {
		switch {
		case now.Sub(notice.at) > recency:
			delete(o.recent, key)
		case notice.Status == model.Firing:
			open[key] = notice.Finding
		default:
			delete(open, key)
		}
	}
	now = time.Now()
	for _, q := range o.queues {
		if q.policy.Style == storm.Alerts && len(q.letters) == 0 && now.Sub(q.renewed) >= renewal {
			q.renewed = now
			o.post(q, q.memory.Standing(now))
		}
		o.post(q, q.memory.Step(q.policy, open, holds, now))
	}
	_ = o.save(store.Change{}) // the clusters report a state file that cannot be written
}

// Flush gives the last letters a moment to go out before a shutdown. The rest go at the next start.
func (o *Outbox) Flush() {
	waiting := func(q *queue) bool { return q.health.describe().Queued > 0 }
	for deadline := time.Now().Add(2 * time.Second); slices.ContainsFunc(o.queues, waiting) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

// Run delivers until ctx ends.
func (o *Outbox) Run(ctx context.Context, watched Watched) {
	var senders sync.WaitGroup
	for _, q := range o.queues {
		senders.Go(func() { o.deliver(ctx, q) })
	}
	if o.heartbeat != nil {
		senders.Go(func() { o.heartbeat.run(ctx, watched) })
	}
	for o.step(watched); sleep(ctx, stepEvery); {
		o.step(watched)
	}
	senders.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.save(store.Change{}) // at worst a letter is sent again after a restart, with the same id
}
