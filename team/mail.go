package team

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cdcwatch/kafka/ha"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
)

const (
	// askLimit outlasts the takeover from an owner that has just died.
	askLimit = 15 * time.Second
	// askLife keeps a command whose sender died from being carried out long afterwards.
	askLife = 2 * askLimit
)

// letter is what daemons mail each other. One field is set.
type letter struct {
	News     *news          `json:"news,omitempty"`
	Handover *handover      `json:"handover,omitempty"`
	Command  *model.Command `json:"command,omitempty"`
	Reply    *reply         `json:"reply,omitempty"`
}

// news is for the receivers, and for every daemon's history.
type news struct {
	Notices []model.Notice `json:"notices,omitempty"`
	Records []model.Record `json:"records,omitempty"`
}

// handover is what a daemon has told the receivers by itself, and what it could not.
type handover struct {
	Delivered   []store.Letter `json:"delivered,omitempty"`
	Undelivered []store.Letter `json:"undelivered,omitempty"`
}

type reply struct {
	To    string `json:"to"`
	Error string `json:"error,omitempty"`
}

func mailTo(to string, l letter) ha.Mail {
	value, _ := json.Marshal(l) // plain values cannot fail
	return ha.Mail{To: to, Value: value}
}

// open gives an empty letter for mail that cannot be read, which would otherwise hold up all that follows.
func (t *Team) open(mail *ha.Record) (l letter) {
	if err := json.Unmarshal(mail.Value, &l); err != nil {
		t.log.Error("mail from another daemon dropped", "from", mail.From.Daemon, "error", err)
		return letter{}
	}
	return l
}

func (t *Team) mailFor(to func(string) bool) (mail []*ha.Record) {
	t.locked(func() { mail = slices.Clone(t.mail) })
	return slices.DeleteFunc(mail, func(m *ha.Record) bool { return !to(m.To) })
}

// unread opens the outbox's mail that is not among read. It returns the ids of all that the topic still holds.
func (t *Team) unread(read []string) (letters []letter, all []string) {
	known := make(map[string]bool, len(read))
	for _, id := range read {
		known[id] = true
	}
	for _, mail := range t.mailFor(func(to string) bool { return to == outboxKey }) {
		if all = append(all, mail.ID()); !known[mail.ID()] {
			letters = append(letters, t.open(mail))
		}
	}
	return letters, all
}

// Ask has the owner of a loop carry a command out. This daemon then shows the outcome.
func (t *Team) Ask(ctx context.Context, key string, command model.Command) error {
	id, err := t.group.Send(mailTo(key, letter{Command: &command}))
	if err != nil {
		return fmt.Errorf("the command cannot be passed to the daemon in charge: %w", err)
	}
	ctx, done := context.WithTimeout(ctx, askLimit)
	defer done()
	err = errors.New("the daemon in charge has not answered, and may or may not have taken the command; see cdcwatch status")
	t.onChange(ctx, func() {
		for _, mail := range t.mailFor(func(to string) bool { return to == t.group.Me().Run }) {
			if r := t.open(mail).Reply; r != nil && r.To == id {
				if id, err = mail.ID(), nil; r.Error != "" {
					err = errors.New(r.Error)
				}
				done()
			}
		}
	})
	_ = t.group.Delete(id) // or else it is swept up
	return err
}

// obey carries out the commands for this daemon's loops, each beside the others.
func (t *Team) obey(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	taken := map[string]bool{}
	t.onChange(ctx, func() {
		before := taken
		taken = map[string]bool{}
		for _, mail := range t.mailFor(t.owns) {
			if taken[mail.ID()] = true; before[mail.ID()] || time.Since(mail.Time) > askLife {
				continue
			}
			running.Go(func() {
				outcome := reply{To: mail.ID()}
				if command := t.open(mail).Command; command == nil {
					return
				} else if err := t.current().monitor.Obey(ctx, mail.To, *command); err != nil {
					outcome.Error = err.Error()
				}
				_, _ = t.group.Send(mailTo(mail.From.Run, letter{Reply: &outcome}), mail.ID()) // the sender reports a missing answer
			})
		}
	})
}

func (t *Team) owns(key string) (owns bool) {
	t.locked(func() { owns = key != outboxKey && t.seats[key] != nil && t.seats[key].tenure.Duty == model.Owner })
	return owns
}
