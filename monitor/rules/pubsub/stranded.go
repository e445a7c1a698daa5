package pubsub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// names lists clients by name, or by IP for those without one.
func names(clients []model.RedisClient) string {
	counts := map[string]int{}
	for _, client := range clients {
		ip, _ := model.SplitEndpoint(client.Address)
		if client.Name == "" {
			counts["unnamed at "+ip]++
		} else {
			counts[fmt.Sprintf("%.100q", client.Name)]++
		}
	}
	words := slices.Sorted(maps.Keys(counts))
	for i, word := range words {
		if counts[word] > 1 {
			words[i] += " x" + strconv.Itoa(counts[word])
		}
	}
	return model.List(words)
}

// undelivered lists the node's subscriptions that get nothing.
func (n *node) undelivered() (channels []string) {
	for _, s := range n.census().Subscriptions {
		if !n.delivers(s) {
			channels = append(channels, s.String())
		}
	}
	return channels
}

func (l *look) judgeStranded(d *Decision) {
	var places []string
	unseen := !l.sighted
	for _, n := range l.nodes {
		census := n.census()
		switch {
		case census == nil:
			unseen = unseen || n.past.Stranded && (n.answers() || n.mayHoldSubscribers())
		case n.role == model.RoleStale && len(census.Subscribers) > 0:
			places = append(places, fmt.Sprintf("%s has %s that messages do not reach, as %s: %s, on %s.", n.address,
				model.Count(len(census.Subscribers), "subscriber"), n.problem, names(census.Subscribers), cmp.Or(model.List(n.undelivered()), "too many channels to list")))
		case n.onPath() && len(n.undelivered()) > 0:
			places = append(places, fmt.Sprintf("%s has subscribers on %s, whose slots belong to another shard.", n.address, model.List(n.undelivered())))
		}
	}
	l.unproved[model.SubscriberStranded] = unseen
	obstacle := l.planCut(d, unseen)
	if len(places) == 0 {
		return
	}
	f := l.about(model.SubscriberStranded, "%s"+gone, strings.Join(places[:min(len(places), 3)], " "))
	if l.clustered() {
		f = f.Then("Restart those clients, or have the node join the cluster again. A cut would not help: cluster clients come back to the same node.")
	} else {
		f = f.Then("Make the node a replica of the master, or have those clients reconnect. " + obstacle)
	}
	l.confirm(f)
}

// backlog is the first sight of a queue that has not been shorter since.
type backlog struct {
	since time.Time
	bytes int64
}

// judgeBacklog sees a reader only once the kernel's buffers are full, after a few megabytes.
func (l *look) judgeBacklog() {
	// A single look cannot see a queue last, so it goes by its size.
	const large = 1 << 20
	var places []string
	for _, n := range l.nodes {
		if n.census() == nil {
			l.unproved[model.SubscriberBacklog] = l.unproved[model.SubscriberBacklog] || n.answers() || n.mayHoldSubscribers()
			continue
		}
		var stalled []model.RedisClient
		backlogs, most, at := map[int64]backlog{}, int64(0), n.past.census.At
		for _, client := range n.census().Subscribers {
			if client.Backlog == 0 {
				continue
			}
			b, met := n.past.backlogs[client.ID]
			if !met || client.Backlog < b.bytes {
				b = backlog{at, client.Backlog}
			}
			if backlogs[client.ID] = b; at.Sub(b.since) >= l.policy.Grace || l.policy.OneLook && client.Backlog >= large {
				stalled, most = append(stalled, client), max(most, client.Backlog)
			} else if client.Backlog >= large {
				l.unproved[model.SubscriberBacklog] = true
			}
		}
		if n.past.backlogs = backlogs; len(stalled) > 0 {
			places = append(places, fmt.Sprintf("%s on %s (up to %d kB queued)", names(stalled), n.address, most>>10))
		}
	}
	if len(places) > 0 {
		l.findings = append(l.findings, l.about(model.SubscriberBacklog, "not reading, or too slowly: %s. At its buffer limit Redis closes such a client."+gone, model.List(places)))
	}
}
