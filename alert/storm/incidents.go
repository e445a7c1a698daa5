package storm

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// settling is how long an incident takes in further trouble of its cluster. Later trouble is a new one.
	settling = 5 * time.Minute
	// eventPaged keeps a page about events alone from resolving before anyone has read it.
	eventPaged = 15 * time.Minute
)

// incident is trouble in one cluster that the receiver was told of in one message.
type incident struct {
	ID string `json:"id"`
	// Lead is what it was opened for, and gives it its severity.
	Lead   model.Finding `json:"lead"`
	Began  time.Time     `json:"began"`
	Ended  time.Time     `json:"ended,omitzero"`
	Opened time.Time     `json:"opened"`
	// Said is the time of its last message, and Grown that of its last new member.
	Said  time.Time `json:"said"`
	Grown time.Time `json:"grown"`
	// Members has the keys of its items, and says of each whether a message has covered it.
	Members map[string]bool `json:"members"`
	Story   story           `json:"story"`
	// Lasting is set once it has had more than events.
	Lasting bool `json:"lasting,omitempty"`
	Unheard bool `json:"unheard,omitempty"`
}

func (in *incident) young(now time.Time) bool { return now.Sub(in.Opened) < settling }

// covers reports that whoever has just been told of the incident needs no message about the item.
func (in *incident) covers(it *item, now time.Time) bool {
	return in.Lead.Cluster == it.Cluster && in.young(now) && !in.Unheard && it.Severity.Level() <= in.Lead.Severity.Level()
}

func (m *Memory) join(in *incident, it *item, now time.Time) {
	if _, member := in.Members[it.Key()]; !member {
		in.Story.add(it)
	}
	put(&in.Members, it.Key(), false)
	if in.Grown, in.Lasting = now, in.Lasting || !it.Event; it.Began.Before(in.Began) {
		in.Began = it.Began
	}
	m.tell(it, now)
}

// host finds the incident that takes an item in without a message.
func (m *Memory) host(p Policy, it *item, now time.Time) *incident {
	for _, in := range slices.Backward(m.Incidents) {
		if !it.tellable(p) && m.concerns(in, it.Subject) || in.covers(it, now) && !it.Withheld && (!it.grave() || in.Story.has(it.Code)) {
			return in
		}
	}
	return nil
}

func (m *Memory) concerns(in *incident, subject string) bool {
	for key := range in.Members {
		if it := m.Items[key]; it != nil && it.Subject == subject && !it.Event {
			return true
		}
	}
	return false
}

// begin opens an incident in each cluster with news that is due, and that no incident covers.
func (m *Memory) begin(p Policy, now time.Time) (messages []model.Message) {
	news := map[string][]*item{}
	for _, it := range m.sorted(maps.Keys(m.Items), func(it *item) bool { return it.News && !it.silenced }) {
		if in := m.host(p, it, now); in != nil {
			m.join(in, it, now)
		} else {
			news[it.Cluster] = append(news[it.Cluster], it)
		}
	}
	for _, cluster := range slices.Sorted(maps.Keys(news)) {
		items := news[cluster]
		due := func(it *item) bool {
			// A fence in a failover is rows_at_risk and then left_stopped, until the names have moved.
			if slices.ContainsFunc(m.Incidents, func(in *incident) bool { return in.covers(it, now) }) {
				return it.due(p, p.quiet(), now)
			}
			return it.due(p, p.gather(), now)
		}
		if !slices.ContainsFunc(items, due) {
			continue
		}
		lead := items[slices.IndexFunc(items, func(it *item) bool { return due(it) || it.certain() && it.tellable(p) })]
		id := sha256.Sum256([]byte(p.NewID(cluster + " " + lead.Key())))
		in := &incident{ID: fmt.Sprintf("%x", id[:6]), Lead: lead.Finding, Began: lead.Began, Opened: now}
		m.join(in, lead, now)
		for _, it := range items {
			if it != lead && in.covers(it, now) {
				m.join(in, it, now)
			}
		}
		m.Incidents = append(m.Incidents, in)
		messages = append(messages, m.opening(in, now))
	}
	return messages
}

// follow ends the incidents that are over, and speaks again of those that call for it.
func (m *Memory) follow(p Policy, now time.Time) (messages []model.Message) {
	for _, in := range slices.Clone(m.Incidents) {
		active := m.prune(in)
		open := m.sorted(maps.Keys(in.Members), func(it *item) bool { return it.open() && !it.silenced })
		switch {
		case !active && in.over(p, now):
			if m.changed = true; !in.Unheard && (p.Style == Pager || in.Lasting || in.Grown.After(in.Said)) {
				messages = append(messages, in.closing(open, now))
			}
			m.Incidents = slices.DeleteFunc(m.Incidents, func(other *incident) bool { return other == in })
			m.leave(p, in, open, now)
		case in.Unheard:
			if !m.resting(in.ID) && (len(open) > 0 || !in.Lasting) {
				messages = append(messages, m.opening(in, now))
			}
		case len(open) == 0:
		case !in.young(now) && slices.ContainsFunc(open, func(it *item) bool { return !in.Members[it.Key()] }),
			p.Remind > 0 && now.Sub(in.Said) >= p.Remind:
			messages = append(messages, m.reminder(in, open, now))
		}
	}
	if p.Remind > 0 {
		m.revive(p, now)
	}
	return messages
}

// prune lets go of the members that are over, and reports whether any is left at the incident's severity.
func (m *Memory) prune(in *incident) (active bool) {
	for key := range in.Members {
		it := m.Items[key]
		if it != nil && it.Ended.After(in.Ended) {
			in.Ended = it.Ended
		}
		if it == nil || it.Told == "" {
			delete(in.Members, key)
		} else if it.Told.Level() >= in.Lead.Severity.Level() {
			active = true
		}
	}
	return active
}

func (in *incident) over(p Policy, now time.Time) bool {
	if p.Style == Pager && !in.Lasting {
		return now.Sub(in.Opened) >= eventPaged
	}
	return !in.young(now) || now.Sub(in.Grown) >= p.quiet()
}

// leave deals with the lesser findings that outlast an incident. Chat has read of them in its summary.
func (m *Memory) leave(p Policy, in *incident, named []*item, now time.Time) {
	for key := range in.Members {
		it := m.Items[key]
		if it.ToldAt = now; it.open() && (p.Style == Pager || in.Unheard || !slices.Contains(named, it)) && !m.inIncident(key) {
			it.News, it.Told = true, ""
		}
	}
}

func (m *Memory) inIncident(key string) bool {
	return slices.ContainsFunc(m.Incidents, func(in *incident) bool {
		_, member := in.Members[key]
		return member
	})
}

// revive has reminders cover what a summary has left open.
func (m *Memory) revive(p Policy, now time.Time) {
	for key, it := range m.Items {
		if it.open() && !it.News && now.Sub(it.ToldAt) >= p.Remind && !m.inIncident(key) {
			it.News, m.changed = true, true
		}
	}
}
