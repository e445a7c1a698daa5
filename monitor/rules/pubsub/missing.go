package pubsub

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// baseline stands in for expect: what was subscribed on one node before something happened to it.
type baseline struct {
	Channels []model.Channel `json:"channels,omitempty"`
	// Owed are the channels that must have subscribers again, on any node, once the grace after Shaken is over.
	Owed   []model.Channel `json:"owed,omitempty"`
	Shaken time.Time       `json:"shaken,omitzero"`

	// earlier holds the census before that of Channels, because a reading may show an effect before its cause.
	earlier []model.Channel
	counted time.Time
	// blip is set while all that has happened is that the node left the path for a moment, or cdcwatch's sight.
	blip bool
}

func (b *baseline) owe(channels []model.Channel, now time.Time) {
	b.Owed, b.Shaken, b.blip = slices.Concat(b.Owed, channels), now, false
	slices.SortFunc(b.Owed, model.Channel.Compare)
	b.Owed = slices.Compact(b.Owed)
}

func (l *look) keepBaseline(n *node, moved bool) {
	b := &n.past.baseline
	switch {
	case len(l.policy.Expect) > 0:
		*b = baseline{}
		return
	case moved || !n.onPath() && len(b.Channels) > 0:
		blip := !moved && len(b.Owed) == 0
		b.owe(slices.Concat(b.Channels, b.earlier), l.now)
		b.Channels, b.earlier, b.blip = nil, nil, blip
	case n.onPath() && b.blip:
		b.Owed, b.blip = nil, false
	case l.sighted && l.hidden == 0 && l.now.Sub(b.Shaken) >= l.policy.Grace:
		b.blip = false
	}
	if !n.onPath() || n.Census == nil {
		return
	}
	if b.earlier = nil; l.now.Sub(b.counted) < recent {
		b.earlier = b.Channels
	}
	b.Channels, b.counted = n.delivered(), l.now
}

func (n *node) delivered() (channels []model.Channel) {
	for _, s := range n.census().Subscriptions {
		if n.delivers(s) {
			channels = append(channels, s.Channel)
		}
	}
	return channels
}

func (e Expectation) channel() (channel model.Channel, named bool) {
	if e.ShardChannel != "" {
		return model.Channel{Kind: model.ShardChannel, Name: e.ShardChannel}, true
	}
	return model.Channel{Kind: model.PlainChannel, Name: e.Channel}, e.Channel != ""
}

func (e Expectation) String() string {
	if channel, named := e.channel(); named {
		return channel.String()
	}
	var words []string
	if e.Client != "" {
		words = append(words, fmt.Sprintf("client %q", e.Client))
	}
	if e.User != "" {
		words = append(words, fmt.Sprintf("user %q", e.User))
	}
	return strings.Join(words, " of ")
}

func matches(glob, name string) bool {
	matches, _ := model.Glob(glob, name) // globs are checked on loading
	return matches
}

// count returns how many of a node's subscribers meet the expectation.
func (e Expectation) count(n *node) (count int) {
	if channel, named := e.channel(); named {
		if !n.delivers(model.Subscription{Channel: channel, Slot: model.SlotOf(channel.Name)}) {
			return 0
		}
		return n.Counts[channel]
	}
	for _, client := range n.census().Subscribers {
		if (e.Client == "" || matches(e.Client, client.Name)) && (e.User == "" || e.User == client.User) {
			count++
		}
	}
	return count
}

// judgeMissing never takes a node that it cannot see for one without subscribers.
func (l *look) judgeMissing() {
	path := l.where((*node).onPath)
	if !l.sighted || l.hidden > 0 || slices.ContainsFunc(path, func(n *node) bool { return n.census() == nil }) {
		l.unproved[model.SubscriptionMissing] = true
		return
	}
	if len(l.policy.Expect) == 0 {
		l.judgeOwed(path)
		return
	}
	var short []string
	for _, e := range l.policy.Expect {
		count := 0
		for _, n := range path {
			count += e.count(n)
		}
		if count < e.Min {
			short = append(short, fmt.Sprintf("%s has %d of %s", e, count, model.Count(e.Min, "subscriber")))
		}
	}
	if len(short) > 0 {
		l.confirm(l.about(model.SubscriptionMissing, "where messages arrive, %s."+gone, model.List(short)).
			Then("Restart the subscribers, and have them retry for ever. If they are no longer needed, take them out of expect."))
	}
}

func (l *look) judgeOwed(path []*node) {
	debtors := l.where(func(n *node) bool { return len(n.past.Owed) > 0 })
	if len(debtors) == 0 {
		return
	}
	present := map[model.Channel]bool{}
	for _, n := range path {
		if n.census().Unlisted {
			l.unproved[model.SubscriptionMissing] = true
			return
		}
		for _, channel := range n.delivered() {
			present[channel] = true
		}
	}
	var lost []string
	for _, n := range debtors {
		if l.now.Sub(n.past.Shaken) < l.policy.Grace {
			l.m.eager = true
		} else {
			n.past.Owed = slices.DeleteFunc(n.past.Owed, func(channel model.Channel) bool { return present[channel] })
		}
		var channels []string
		for _, channel := range n.past.Owed {
			if !present[channel] {
				channels = append(channels, channel.String())
			}
		}
		if len(channels) > 0 {
			lost = append(lost, fmt.Sprintf("%s (before on %s)", model.List(channels), n.address))
		}
	}
	if len(lost) > 0 {
		l.confirm(l.about(model.SubscriptionMissing, "since a failover or a change of the nodes, no subscriber gets the messages of %s."+gone, model.List(lost)).
			Then("Restart the subscribers, and have them retry for ever. If they have left on purpose, run " + l.ack() + "."))
	}
}
