package alert

import (
	"context"
	"errors"
	"slices"
	"time"

	"cdcwatch/alert/storm"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
)

// maxQueued bounds each receiver's queue. Past it the oldest letter is dropped.
const maxQueued = 10000

// queue is the letters on their way to one receiver. The outbox's lock guards it.
type queue struct {
	receiver
	health  *health
	memory  *storm.Memory
	letters []*store.Letter
	// sending counts the letters at the front that the sender has in hand.
	sending int
	renewed time.Time
	wake    chan struct{}
}

// publish shows the queue to its sender, and to those who must not wait for the lock.
func (q *queue) publish() {
	q.health.update(func(r *model.ReceiverReport) {
		if r.Queued, r.Oldest = len(q.letters), (time.Time{}); r.Queued > 0 {
			r.Oldest = q.letters[0].Notice.Time
		}
	})
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// trim drops the oldest letters of a queue that is too long. It spares the resolves of what the receiver
// has open, of which there are no more than it has been sent firings.
func (o *Outbox) trim(q *queue) {
	for at := max(q.sending, 1); len(q.letters) > maxQueued && at < len(q.letters); {
		if q.letters[at].Notice.Status == model.Resolved {
			at++
		} else {
			o.drop(q, at, "its queue is full")
		}
	}
}

// drop gives a letter up. If it would have opened a thread, its resolve goes with it.
func (o *Outbox) drop(q *queue, at int, why string) {
	letter := o.remove(q, at)
	q.health.log.Error("alert dropped", "code", letter.Notice.Code, "subject", letter.Notice.Subject, "why", why)
	q.health.update(func(r *model.ReceiverReport) { r.Dropped++ })
	// A receiver that refuses only the news of its own recovery would otherwise fail and recover without end.
	if letter.Notice.Code != model.ReceiverFailing || letter.Notice.Subject != q.name {
		q.health.lose("an alert was dropped, as " + why)
	}
	next := -1
	if letter.Envelope.Opens {
		next = slices.IndexFunc(q.letters[at:], func(l *store.Letter) bool { return l.Envelope.Thread == letter.Envelope.Thread })
	}
	switch {
	case next < 0:
		q.memory.Missed(letter.Message(), time.Now())
	case q.letters[at+next].Notice.Status == model.Resolved:
		o.remove(q, at+next)
		q.health.update(func(r *model.ReceiverReport) { r.Dropped++ })
	default:
		q.letters[at+next].Envelope.Opens = true
	}
}

func (o *Outbox) remove(q *queue, at int) *store.Letter {
	letter := q.letters[at]
	if q.letters = slices.Delete(q.letters, at, at+1); len(q.letters) == 0 {
		q.letters = nil
	}
	if o.unsaved[letter.Sequence] == nil {
		o.spent = append(o.spent, store.Letter{Sequence: letter.Sequence})
	}
	delete(o.unsaved, letter.Sequence)
	return letter
}

// deliver sends one queue's letters in order until ctx ends.
func (o *Outbox) deliver(ctx context.Context, q *queue) {
	for ctx.Err() == nil {
		messages := o.take(q)
		if len(messages) == 0 {
			select {
			case <-q.wake:
			case <-ctx.Done():
			}
			continue
		}
		err := q.health.persist(ctx, len(messages), func() error {
			if err := q.pace.Wait(ctx); err != nil {
				return err
			} else if !o.speaker.MaySpeak() {
				return errors.New("another daemon may have taken over")
			}
			return q.send(ctx, messages)
		})
		if err == nil || ctx.Err() == nil {
			o.settle(q, err)
		}
	}
}

func (o *Outbox) take(q *queue) (messages []model.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	q.sending = min(q.batch, len(q.letters))
	for _, letter := range q.letters[:q.sending] {
		messages = append(messages, letter.Message())
	}
	return messages
}

// settle removes the letters that have been accepted or refused.
func (o *Outbox) settle(q *queue, refused error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for last := q.letters[q.sending-1].Sequence; len(q.letters) > 0 && q.letters[0].Sequence <= last; {
		if refused == nil {
			o.remove(q, 0)
		} else {
			o.drop(q, 0, "the receiver refused it: "+refused.Error())
		}
	}
	// A backlog does not wait for the disk after each letter: step stores its progress. After a crash, that second's letters come again.
	if q.sending = 0; len(q.letters) == 0 || refused != nil {
		_ = o.save(store.Change{})
	}
	q.publish()
}
