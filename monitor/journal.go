package monitor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
	"cdcwatch/monitor/rules/ledger"
	"cdcwatch/monitor/rules/pubsub"
	"cdcwatch/monitor/rules/topics"
)

// Memories gives back what an earlier run stored.
type Memories interface {
	Load(key string, memory any) error
}

// Journal stores memory together with the notices and records that it caused, and sends the notices even if it cannot store.
type Journal interface {
	Commit(key string, memory any, notices []model.Notice, records []model.Record) error
	Receivers() []model.ReceiverReport
}

// Restore takes up where an earlier run left off, and has this run stored. stored lists the memories.
func (m *Monitor) Restore(memories Memories, stored []string, journal Journal) (err error) {
	m.journal = journal
	for _, c := range m.connects {
		c.watch.policy.OneLook = false
	}
	for _, s := range m.seats {
		err = errors.Join(err, s.load(memories))
	}
	for _, key := range stored {
		if m.seats[key] == nil && !m.ordersOnly {
			err = errors.Join(err, m.drop(memories, key))
		}
	}
	return err
}

// drop resolves the alerts about something that has left the config, which nothing else would.
func (m *Monitor) drop(memories Memories, key string) error {
	var memory any
	var closing func(time.Time) []model.Notice
	switch kind, name, _ := strings.Cut(key, "/"); kind {
	case "cluster":
		cluster := &rules.Memory{}
		memory, closing = cluster, func(now time.Time) []model.Notice { return cluster.Drop(name, now) }
	case "connect":
		connect := &ledger.Ledger{}
		memory, closing = connect, connect.Close
	case "topics":
		kafka := topics.NewMemory()
		memory, closing = kafka, kafka.Ledger.Close
	case "redis":
		redis := pubsub.NewMemory()
		memory, closing = redis, redis.Ledger.Close
	default:
		return nil
	}
	if err := memories.Load(key, memory); err != nil {
		return err
	}
	if notices := closing(time.Now()); len(notices) > 0 || m.team != nil {
		s := &seat{monitor: m, key: key, loaded: true}
		if m.team != nil {
			s.tenure, _ = m.team.Tenure(key)
		}
		_ = s.save(memory, view{}, notices, nil) // if that fails, they are resolved again at the next start
	}
	return nil
}

// logged logs and counts a decision's changes, and returns them as the history keeps them.
func (m *Monitor) logged(notices []model.Notice, actions []model.Record) (records []model.Record) {
	for _, notice := range notices {
		if records = append(records, notice.Record()); notice.Status == model.Resolved {
			m.log.Info(string(notice.Status), "code", notice.Code, "subject", notice.Subject)
			continue
		}
		level := slog.LevelInfo + slog.Level(notice.Severity.Level())*(slog.LevelWarn-slog.LevelInfo)
		m.log.Log(context.Background(), level, string(notice.Status), "code", notice.Code, "subject", notice.Subject, "summary", notice.Summary, "next_step", notice.NextStep)
	}
	for _, action := range actions {
		m.log.Info(string(action.Status), "code", action.Code, "subject", action.Subject, "summary", action.Summary)
	}
	records = append(records, actions...)
	m.tallies.add(records)
	return records
}

type tallies struct {
	mu     sync.Mutex
	counts map[model.Tally]uint64
}

func (t *tallies) add(records []model.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range records {
		t.counts[model.Tally{Status: r.Status, Code: r.Code, Cluster: r.Cluster}]++
	}
}

// Tallies counts the records that this monitor has made.
func (m *Monitor) Tallies() map[model.Tally]uint64 {
	m.tallies.mu.Lock()
	defer m.tallies.mu.Unlock()
	return maps.Clone(m.tallies.counts)
}
