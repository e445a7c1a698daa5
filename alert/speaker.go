package alert

import (
	"crypto/rand"
	"slices"

	"cdcwatch/monitor/model"
	"cdcwatch/store"
)

// Speaker is the daemon on whose behalf an outbox sends.
type Speaker interface {
	// NewID never gives one daemon the same id twice. Daemons that say the same at once may get the same.
	NewID(about string) string
	// MaySpeak is asked before each attempt.
	MaySpeak() bool
}

// Sole is the speaker of a daemon without ha.
type Sole struct{}

// NewID is random.
func (Sole) NewID(string) string { return rand.Text() }

// MaySpeak is always so.
func (Sole) MaySpeak() bool { return true }

// TakeOver learns what another daemon's outbox did while it stood in, and ends what that has left open.
// Of the letters that it could not deliver only events are sent: the next step makes up for the rest.
func (o *Outbox) TakeOver(delivered, undelivered []store.Letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, q := range o.queues {
		for _, letter := range delivered {
			if letter.Receiver == q.name {
				q.memory.Overhear(letter.Message())
			}
		}
		for _, letter := range undelivered {
			queued := slices.ContainsFunc(q.letters, func(l *store.Letter) bool { return l.Notice.ID == letter.Notice.ID })
			if letter.Receiver == q.name && letter.Notice.Status == model.Event && !queued {
				o.post(q, []model.Message{letter.Message()})
			}
		}
	}
}
