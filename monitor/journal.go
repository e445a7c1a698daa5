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
	Keys() ([]string, error)
	Load(key string, memory any) error
}

// Journal stores memory together with the notices and records that it caused, and sends the notices even if it cannot store.
type Journal interface {
	Commit(key string, memory any, notices []model.Notice, records []model.Record) error
	Receivers() []model.ReceiverReport
}

// Restore takes up where an earlier run left off, and has this run stored.
func (m *Monitor) Restore(memories Memories, journal Journal) error {
	m.journal = journal
	loads := map[string]any{stewardKey: &m.steward.memory}
	for _, c := range m.clusters {
		loads[c.key()] = &c.memory
	}
	for _, c := range m.connects {
		loads[c.key()], loads[c.watch.key()] = &c.ledger, c.watch.memory
	}
	for _, w := range m.redis {
		loads[w.key()] = w.memory
	}
	keys, err := memories.Keys()
	for _, key := range keys {
		if memory, configured := loads[key]; configured {
			err = errors.Join(err, memories.Load(key, memory))
		} else if !m.ordersOnly {
			err = errors.Join(err, m.drop(memories, key))
		}
	}
	for _, c := range m.connects {
		c.watch.restored()
	}
	m.steward.publish(&rules.Decision{Findings: m.steward.memory.Ledger.Findings()})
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
	if notices := closing(time.Now()); len(notices) > 0 {
		_ = m.record(key, memory, &rules.Decision{Notices: notices}) // if that fails, they are resolved again at the next start
	}
	return nil
}

// record logs a decision's changes, and stores memory with them.
func (m *Monitor) record(key string, memory any, d *rules.Decision) error {
	var records []model.Record
	for _, notice := range d.Notices {
		if records = append(records, notice.Record()); notice.Status == model.Resolved {
			m.log.Info(string(notice.Status), "code", notice.Code, "subject", notice.Subject)
			continue
		}
		level := slog.LevelInfo + slog.Level(notice.Severity.Level())*(slog.LevelWarn-slog.LevelInfo)
		m.log.Log(context.Background(), level, string(notice.Status), "code", notice.Code, "subject", notice.Subject, "summary", notice.Summary, "next_step", notice.NextStep)
	}
	for _, action := range d.Actions {
		m.log.Info(string(action.Status), "code", action.Code, "subject", action.Subject, "summary", action.Summary)
	}
	records = append(records, d.Actions...)
	m.tallies.add(records)
	return m.journal.Commit(key, memory, d.Notices, records)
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
