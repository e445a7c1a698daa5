package storm

import (
	"time"

	"cdcwatch/monitor/model"
)

const (
	// recall is how long after it is over a return counts as flapping.
	recall = 15 * time.Minute
	// maxFlaps bounds how often the quiet time doubles.
	maxFlaps = 4
	// flicker is how many waits the short spells of one finding must add up to.
	flicker = 5
	// eventShown outlasts Alertmanager's default group_interval.
	eventShown = 6 * time.Minute
)

// item follows one finding through its spells. An event is a finding that ends as it begins.
type item struct {
	model.Finding
	Event bool      `json:"event,omitempty"`
	Began time.Time `json:"began"`
	Ended time.Time `json:"ended,omitzero"`
	// Lasted adds up the earlier spells that nobody was told of.
	Lasted time.Duration `json:"lasted,omitempty"`
	// News is set while there is something to tell.
	News bool `json:"news,omitempty"`
	// Told is the severity that the receiver believes it has. Eased is when it fell below that, or ended.
	Told        model.Severity `json:"told,omitempty"`
	ToldEpisode int            `json:"told_episode,omitempty"`
	ToldAt      time.Time      `json:"told_at,omitzero"`
	Eased       time.Time      `json:"eased,omitzero"`
	Flaps       int            `json:"flaps,omitempty"`
	// Withheld is set when a silence has kept its news back.
	Withheld bool `json:"withheld,omitempty"`

	silenced bool
}

func (it *item) open() bool { return it.Ended.IsZero() }

// grave findings are about lost rows, lost messages or a lost master. No other trouble stands in for them.
func (it *item) grave() bool {
	switch it.Code {
	case model.MasterDown, model.SplitBrain, model.RowsAtRisk, model.LeftStopped,
		model.SubscriberStranded, model.SubscriptionMissing, model.SubscriberLost, model.DeliveryBroken:
		return true
	case model.SchemaMismatch:
		return it.Severity == model.Critical
	}
	return it.Code.NeedsAck()
}

// certain items are worth telling even when they are already over.
func (it *item) certain() bool {
	return it.Event || it.Code == model.MasterDown || it.Code.NeedsAck()
}

// tellable leaves out the events below the receiver's severity, which only add to the story of others.
func (it *item) tellable(p Policy) bool {
	return it.News && !it.silenced && it.Severity.Level() >= p.Severity.Level()
}

// due reports that the item calls for a message. A grave one that may yet pass has the given time to do so.
func (it *item) due(p Policy, grace time.Duration, now time.Time) bool {
	age := now.Sub(it.Began)
	switch {
	case !it.tellable(p):
		return false
	case it.certain():
		return age >= p.gather()
	case !it.open():
		return false
	case it.Lasted+age >= flicker*p.Wait:
		return true
	case it.grave():
		return age >= grace
	case it.Code == model.Unassigned:
		// A restarted worker gets its tasks back only after Connect's rebalance delay of 5 minutes.
		return age >= 3*p.Wait
	}
	return age >= p.Wait
}

func (it *item) quiet(p Policy) time.Duration {
	if it.Event && p.Style == Alerts {
		return eventShown
	}
	return p.quiet() << it.Flaps
}

func (m *Memory) tell(it *item, now time.Time) {
	it.News, it.Withheld, it.Lasted, it.Told, it.ToldEpisode, it.ToldAt, it.Eased = false, false, 0, it.Severity, it.Episode, now, time.Time{}
	if !it.open() {
		it.Eased = now
	}
	m.changed = true
}

func (m *Memory) track(p Policy, notice model.Notice) {
	switch f := notice.Finding; {
	case notice.Status == model.Event && p.Covers(f) && (p.Style != Alerts || p.routes(f)):
		f.Since = notice.Time
		it := m.see(f, notice.Time)
		it.Event = true
		m.end(it, notice.Time)
	case notice.Status == model.Firing && p.routes(f):
		m.see(f, notice.Time)
	case notice.Status != model.Event && m.Items[f.Key()] != nil:
		m.end(m.Items[f.Key()], notice.Time)
	}
}

// see records that a finding is open.
func (m *Memory) see(f model.Finding, now time.Time) *item {
	it := m.Items[f.Key()]
	if it == nil {
		it = &item{Ended: now}
		put(&m.Items, f.Key(), it)
	}
	returned, worse := !it.open(), f.Severity.Level() > it.Told.Level()
	if !returned && f.Severity == it.Severity && f.Episode == it.Episode {
		it.Finding = f
		return it
	}
	// An event that keeps coming must not put its own message off.
	waiting := it.News && it.certain() && f.Severity == it.Severity
	if !waiting && (returned || f.Severity.Level() >= it.Severity.Level()) {
		if !returned && it.News {
			it.Lasted += now.Sub(it.Began)
		}
		it.Began = now
	}
	it.News = worse || f.Code.NeedsAck() && (it.News || returned || f.Episode != it.Episode)
	it.Finding, it.Ended, m.changed = f, time.Time{}, true
	if f.Severity.Level() >= it.Told.Level() {
		it.Eased = time.Time{}
	} else if it.Eased.IsZero() {
		it.Eased = now
	}
	return it
}

func (m *Memory) end(it *item, now time.Time) {
	if !it.open() {
		return
	}
	if it.News {
		it.Lasted += now.Sub(it.Began)
	}
	if it.Eased.IsZero() {
		it.Eased = now
	}
	it.Ended, m.changed = now, true
}

// age brings the items up to date with what is open, with the silences and with the time.
func (m *Memory) age(p Policy, open map[string]model.Finding, holds model.Holds, now time.Time) {
	for _, f := range open {
		m.see(f, now)
	}
	for key, it := range m.Items {
		if _, found := open[key]; !found {
			m.end(it, now)
		}
		before := *it
		it.silenced = len(holds) > 0 && holds.Silence(it.Finding, now)
		it.Withheld = it.News && (it.Withheld || it.silenced)
		stale := now.Sub(it.Ended) > p.Wait && (!it.certain() || !it.tellable(p))
		if !it.open() && (it.silenced || stale || !p.Covers(it.Finding)) {
			it.News = false
		}
		if it.Told != "" && !it.Eased.IsZero() && now.Sub(it.Eased) >= it.quiet(p) {
			it.Told, it.Eased, it.Flaps = it.Severity, time.Time{}, min(it.Flaps+1, maxFlaps)
			if !it.open() {
				it.Told = ""
			}
		}
		m.changed = m.changed || it.News != before.News || it.Told != before.Told || it.Withheld != before.Withheld
		if !it.open() && !it.News && it.Told == "" && now.Sub(it.Ended) >= it.quiet(p)+recall {
			delete(m.Items, key)
			m.changed = true
		}
	}
}
