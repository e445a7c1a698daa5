package storm

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// relay passes a change on. A finding that the receiver has heard of is followed to its end, whatever its severity becomes.
func (m *Memory) relay(p Policy, notice model.Notice) []model.Message {
	_, heard := m.Heard[notice.Key()]
	switch {
	case notice.Status == model.Event && p.routes(notice.Finding):
		return []model.Message{{Notice: notice}}
	case notice.Status == model.Resolved && (heard || m.Inherited && p.routes(notice.Finding)):
		return []model.Message{m.resolve(notice.Key(), notice)}
	case notice.Status == model.Firing && (heard || p.routes(notice.Finding)):
		return m.fire(notice.Key(), notice)
	}
	return nil
}

func (m *Memory) fire(thread string, notice model.Notice) []model.Message {
	before, heard := m.Heard[thread]
	put(&m.Heard, thread, notice.Finding)
	if heard && before.Severity == notice.Severity && before.Episode == notice.Episode {
		return nil
	}
	m.changed = true
	return []model.Message{{Notice: notice, Envelope: model.Envelope{Thread: thread, Opens: !heard && !m.Inherited}}}
}

func (m *Memory) resolve(thread string, notice model.Notice) model.Message {
	delete(m.Heard, thread)
	m.changed = true
	return model.Message{Notice: notice, Envelope: model.Envelope{Thread: thread}}
}

// catchUp sends what it takes for the receiver to have just the wanted threads open.
func (m *Memory) catchUp(wanted map[string]model.Finding, now time.Time) (messages []model.Message) {
	if m.Inherited {
		m.Heard, m.Inherited, m.changed = wanted, false, true
	}
	for _, thread := range slices.Sorted(maps.Keys(wanted)) {
		if _, heard := m.Heard[thread]; heard || !m.resting(thread) {
			messages = append(messages, m.fire(thread, model.Notice{Time: now, Status: model.Firing, Finding: wanted[thread]})...)
		}
	}
	for _, thread := range slices.Sorted(maps.Keys(m.Heard)) {
		if _, open := wanted[thread]; !open {
			messages = append(messages, m.resolve(thread, model.Notice{Time: now, Status: model.Resolved, Finding: m.Heard[thread]}))
		}
	}
	return messages
}

// alerts returns what Alertmanager is to show. To it, a change of any label makes another alert.
func (m *Memory) alerts(p Policy, now time.Time) map[string]model.Finding {
	alerts := map[string]model.Finding{}
	for _, it := range m.Items {
		if it.due(p, p.gather(), now) {
			m.tell(it, now)
		}
		if f := it.As(it.Told); it.Told != "" {
			f.Episode = it.ToldEpisode
			alerts[fmt.Sprint(f.Key(), f.Severity, f.Cluster, f.Connector, f.Episode)] = f
		}
	}
	return alerts
}

// Standing repeats the open threads, for a receiver that lets them expire.
func (m *Memory) Standing(now time.Time) (messages []model.Message) {
	for _, thread := range slices.Sorted(maps.Keys(m.Heard)) {
		messages = append(messages, model.Message{Notice: model.Notice{Time: now, Status: model.Firing, Finding: m.Heard[thread]}, Envelope: model.Envelope{Thread: thread}})
	}
	return messages
}
