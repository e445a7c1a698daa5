// Package alert delivers notices to receivers: in order, at least once, and without delaying detection.
package alert

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/retry"
	"cdcwatch/store"
)

// maxQueued bounds each receiver's queue. Past it the oldest letter is dropped.
const maxQueued = 10000

// Receiver makes one attempt to deliver a notice. It marks with retry.Permanent what no retry can cure.
type Receiver interface {
	Send(ctx context.Context, notice model.Notice) error
}

// Outbox holds one queue per receiver.
type Outbox struct {
	store    *store.Store
	policy   retry.Policy
	log      *slog.Logger
	queues   map[string]*queue
	sequence atomic.Uint64
	// waiting counts the letters that are queued or being sent.
	waiting atomic.Int64
}

type queue struct {
	receiver Receiver
	letters  chan store.Letter
}

// Watched is the monitor, as delivery needs it.
type Watched interface {
	// Findings lists what is open. A Commit comes a moment before its changes show here.
	Findings() []model.Finding
	Holds() model.Holds
	// Alive says why nothing is being watched, or is nil.
	Alive() error
}

// Open takes up the letters that an earlier run left undelivered. The config's secrets must be loaded.
func Open(state *store.Store, config *configs.Config, log *slog.Logger) (*Outbox, error) {
	receivers := map[string]Receiver{}
	for _, receiver := range config.Receivers {
		receivers[receiver.Name] = NewWebhook(string(receiver.URL))
	}
	return openFor(state, receivers, config.Retry, log)
}

func openFor(state *store.Store, receivers map[string]Receiver, policy retry.Policy, log *slog.Logger) (*Outbox, error) {
	o := &Outbox{store: state, policy: policy, log: log, queues: map[string]*queue{}}
	for name, receiver := range receivers {
		o.queues[name] = &queue{receiver, make(chan store.Letter, maxQueued)}
	}
	letters, err := state.Letters()
	for _, letter := range letters {
		o.sequence.Store(letter.Sequence)
		o.enqueue(letter)
	}
	return o, err
}

// Receivers describes the delivery to each, by name.
func (o *Outbox) Receivers() (reports []model.ReceiverReport) {
	for _, name := range slices.Sorted(maps.Keys(o.queues)) {
		reports = append(reports, model.ReceiverReport{Name: name, Type: "webhook", Queued: len(o.queues[name].letters)})
	}
	return reports
}

// Commit saves memory together with the notices and records that it caused, so that a restart
// neither repeats nor loses one. The notices go out even if that fails.
func (o *Outbox) Commit(key string, memory any, notices []model.Notice, records []model.Record) error {
	var letters []store.Letter
	for _, notice := range notices {
		notice.ID = rand.Text()
		for name := range o.queues {
			letters = append(letters, store.Letter{Sequence: o.sequence.Add(1), Receiver: name, Notice: notice})
		}
	}
	err := o.store.Save(store.Change{Memories: map[string]any{key: memory}, Letters: letters, Records: records})
	for _, letter := range letters {
		o.enqueue(letter)
	}
	return err
}

func (o *Outbox) enqueue(letter store.Letter) {
	o.waiting.Add(1)
	q := o.queues[letter.Receiver]
	if q == nil {
		o.drop(letter, "the receiver is no longer configured")
		return
	}
	for {
		select {
		case q.letters <- letter:
			return
		default:
		}
		select {
		case oldest := <-q.letters:
			o.drop(oldest, "the receiver's queue is full")
		default:
		}
	}
}

func (o *Outbox) drop(letter store.Letter, why string) {
	o.log.Error("alert dropped", "receiver", letter.Receiver, "code", letter.Notice.Code, "subject", letter.Notice.Subject, "why", why)
	o.discard(letter)
}

// discard can ignore an error: the letter is then sent again after a restart, with the same id.
func (o *Outbox) discard(letter store.Letter) {
	_ = o.store.Discard(letter)
	o.waiting.Add(-1)
}

// Flush gives the last letters a moment to go out before a shutdown. The rest go at the next start.
func (o *Outbox) Flush() {
	for deadline := time.Now().Add(2 * time.Second); o.waiting.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}

// Run delivers until ctx ends.
func (o *Outbox) Run(ctx context.Context, _ Watched) {
	var senders sync.WaitGroup
	for _, q := range o.queues {
		senders.Go(func() {
			for {
				select {
				case letter := <-q.letters:
					o.deliver(ctx, q.receiver, letter)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	senders.Wait()
}

func (o *Outbox) deliver(ctx context.Context, receiver Receiver, letter store.Letter) {
	failing := false
	err := o.policy.Persist(ctx, func() error { return receiver.Send(ctx, letter.Notice) }, func(err error) {
		failing = true
		o.log.Warn("receiver is failing; its alerts are kept", "receiver", letter.Receiver, "error", err)
	})
	switch {
	case err == nil:
		o.discard(letter)
		if failing {
			o.log.Info("receiver has recovered", "receiver", letter.Receiver)
		}
	case ctx.Err() == nil:
		o.drop(letter, "the receiver refused it: "+err.Error())
	}
}
