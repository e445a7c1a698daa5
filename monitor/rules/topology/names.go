package topology

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// maxGap is the longest that a name may go unseen before it may have led anywhere meanwhile.
	maxGap    = 5 * time.Second
	spansKept = 64
)

// NameHistory is where a name has led. It is complete from Since to Seen.
type NameHistory struct {
	Since time.Time `json:"since"`
	Seen  time.Time `json:"seen"`
	// TTL is the longest seen: a caching resolver counts it down.
	TTL   time.Duration `json:"ttl"`
	Spans []Span        `json:"spans"`
}

// Span is a time during which a name may have led to a host. Without a host, the name went unseen.
type Span struct {
	Host  model.HostID `json:"host"`
	From  time.Time    `json:"from"`
	Until time.Time    `json:"until"`
}

// Lead is where dialling a name may end up.
type Lead struct {
	Name string
	// Hosts are where it leads now.
	Hosts []*Host
	// Problem says why Hosts is empty, or why one of them cannot be reached by this name.
	Problem string
	// Cached are the other hosts that a worker's cache may still hold, until Expires.
	Cached  []*Host
	Expires time.Time
}

func (v *View) resolve(name string) Lead {
	lead, answer := Lead{Name: name}, v.facts.Names[name]
	if !answer.Known() {
		lead.Problem = fmt.Sprintf("%s does not resolve: %s", name, answer.Why())
		return lead
	}
	for _, address := range answer.Value.Addresses {
		h := v.Hosts[v.Addresses[address]]
		if h == nil {
			return Lead{Name: name, Problem: fmt.Sprintf("%s leads to %s, which is no known host of %s", name, address, v.Policy.Name)}
		}
		if reading := v.facts.Servers[address]; !reading.Known() {
			lead.Problem = fmt.Sprintf("%s leads to %s, which does not answer: %s", name, address, reading.Why())
		}
		if !slices.Contains(lead.Hosts, h) {
			lead.Hosts = append(lead.Hosts, h)
		}
	}
	return lead
}

func (v *View) recordNames() {
	maps.DeleteFunc(v.Names, func(_ string, history *NameHistory) bool { return v.Now.Sub(history.Seen) > forgetAfter })
	for name, answer := range v.facts.Names {
		lead := v.resolve(name)
		if len(lead.Hosts) == 0 {
			continue
		}
		history := v.Names[name]
		if history == nil {
			history = &NameHistory{Since: v.Now, Seen: v.Now}
			v.Names[name] = history
		} else if v.Now.Sub(history.Seen) > maxGap+v.facts.Rested {
			history.Spans = append(history.Spans, Span{From: history.Seen, Until: v.Now})
		}
		history.TTL = max(history.TTL, answer.Value.TTL)
		history.record(lead.Hosts, v.Now)
	}
}

// record widens each span to the looks on both sides: the name moved somewhere in between.
func (n *NameHistory) record(hosts []*Host, now time.Time) {
	fresh := slices.Clone(hosts)
	for i := range n.Spans {
		span := &n.Spans[i]
		if !span.Until.IsZero() {
			continue
		}
		if at := slices.IndexFunc(fresh, func(h *Host) bool { return h.ID == span.Host }); at >= 0 {
			fresh = slices.Delete(fresh, at, at+1)
		} else {
			span.Until = now
		}
	}
	for _, h := range fresh {
		n.Spans = append(n.Spans, Span{Host: h.ID, From: n.Seen})
	}
	for len(n.Spans) > spansKept {
		oldest := slices.IndexFunc(n.Spans, func(s Span) bool { return !s.Until.IsZero() })
		if oldest < 0 {
			break
		}
		if until := n.Spans[oldest].Until; until.After(n.Since) {
			n.Since = until
		}
		n.Spans = slices.Delete(n.Spans, oldest, oldest+1)
	}
	n.Seen = now
}

// MayHaveLed reports whether a client that caches names that long, and dialled
// between from and until, may have reached h. What was not seen is possible.
func (v *View) MayHaveLed(name string, h *Host, from, until time.Time, cache time.Duration) bool {
	if id, isAddress := v.Addresses[name]; isAddress && !slices.Contains(v.Policy.Names(), name) {
		return id == h.ID // a host's own IP, which does not move
	}
	history := v.Names[name]
	if history == nil {
		return true
	}
	from = from.Add(-history.TTL - cache)
	if from.Before(history.Since) || until.Sub(history.Seen) > maxGap {
		return true
	}
	return slices.ContainsFunc(history.Spans, func(s Span) bool {
		return (s.Host == h.ID || s.Host == "") && !s.From.After(until) && (s.Until.IsZero() || s.Until.After(from))
	})
}

// Lead says where a worker that caches names that long may land if it dials name now.
func (v *View) Lead(name string, cache time.Duration) Lead {
	lead := v.resolve(name)
	history := v.Names[name]
	if history == nil || v.Policy.OneLook {
		return lead
	}
	lead.Cached = v.Where(func(h *Host) bool {
		return !slices.Contains(lead.Hosts, h) && v.MayHaveLed(name, h, v.Now, v.Now, cache)
	})
	moved := history.Since
	for _, span := range history.Spans {
		if span.Until.After(moved) {
			moved = span.Until
		}
	}
	lead.Expires = moved.Add(history.TTL + cache)
	return lead
}
