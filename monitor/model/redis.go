package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// RedisPort is Redis's default.
const RedisPort = "6379"

// RedisNode is one reading of one Redis or Valkey server.
type RedisNode struct {
	// RunID changes at each start.
	RunID   string
	Version string
	// Clustered is set for a node in cluster mode.
	Clustered bool
	Replication
	// Members is the cluster as this node sees it, with the node itself first.
	Members []Member
	// Counts holds the subscribers of the channels that were asked about.
	Counts map[Channel]int
	// Patterns counts the distinct patterns that are subscribed.
	Patterns int
	// Reads and Publishes count commands since the start, or since the statistics were reset.
	Reads, Publishes int64
	// Census is nil unless it was asked for.
	Census *Census
}

// Replication is a node's place in the replication stream, which also carries messages.
type Replication struct {
	// Source is the name and port that a replica follows. A master has none.
	Source string
	LinkUp bool
	// LinkSilent is set when a link that is up has carried nothing for longer than a master goes without a ping.
	LinkSilent bool
	// Stream is the same on a master and on all that have synced with it. Before is the stream that it took over from.
	Stream, Before string
	Position       int64
	// Replicas holds the address of each replica that is in step with this node.
	Replicas []string
}

// IsMaster reports whether the node follows nobody.
func (r Replication) IsMaster() bool { return r.Source == "" }

// Member is one line of CLUSTER NODES.
type Member struct {
	ID, Address, Hostname string
	// MasterID is empty for a master.
	MasterID string
	Epoch    int64
	// Failing is set when the node that was asked gets no answer from it.
	Failing bool
	Slots   []SlotRange
}

// SlotRange includes both of its ends.
type SlotRange struct{ First, Last int }

// Owns reports whether the member is the master of that slot.
func (m Member) Owns(slot int) bool {
	return slices.ContainsFunc(m.Slots, func(r SlotRange) bool { return r.First <= slot && slot <= r.Last })
}

// SlotOf returns the cluster slot of a shard channel: the CRC-16/XMODEM of its hash tag, or else of its name.
func SlotOf(name string) int {
	if _, rest, opens := strings.Cut(name, "{"); opens {
		if tag, _, closes := strings.Cut(rest, "}"); closes && tag != "" {
			name = tag
		}
	}
	var crc uint16
	for _, b := range []byte(name) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return int(crc % 16384)
}

// ChannelKind tells the three ways to subscribe apart.
type ChannelKind string

// The kinds. Redis does not say which patterns are held, so all of a node's are one Channel without a name.
const (
	PlainChannel ChannelKind = "channel"
	ShardChannel ChannelKind = "shard_channel"
	Patterns     ChannelKind = "patterns"
)

// Channel is something that clients subscribe to.
type Channel struct {
	Kind ChannelKind `json:"kind"`
	Name string      `json:"name,omitempty"`
}

// Compare orders channels by kind and name.
func (c Channel) Compare(other Channel) int {
	return cmp.Or(cmp.Compare(c.Kind, other.Kind), cmp.Compare(c.Name, other.Name))
}

// String quotes the name, which is outside text.
func (c Channel) String() string {
	if c.Kind == Patterns {
		return "patterns"
	}
	return strings.ReplaceAll(string(c.Kind), "_", " ") + " " + strconv.Quote(c.Name)
}

// Subscription is a channel on one node.
type Subscription struct {
	Channel
	// Count is the number of its subscribers, or of distinct patterns.
	Count int `json:"count"`
	// Slot is that of a shard channel.
	Slot int `json:"-"`
}

// RedisClient is one line of CLIENT LIST. Its ID means nothing after a restart of the node.
type RedisClient struct {
	ID                  int64
	Address, Name, User string
	// Backlog is how many bytes the node has been unable to send it.
	Backlog int64
}

// Census is the costly part of a reading. It leaves out Sentinel's subscriptions and cdcwatch's own.
type Census struct {
	Subscriptions []Subscription
	Subscribers   []RedisClient
	// Readers are the clients whose last command was a read, a moment ago.
	Readers []RedisClient
	// Unlisted is set when the node has too many channels to list.
	Unlisted bool
	// Size counts the clients and channels that the node had to list.
	Size int
}

// RedisQuery says what to read from a node, beyond what every reading holds.
type RedisQuery struct {
	Counts          []Channel
	Census, Readers bool
	// Redial is set for an address that may be a proxy or a virtual IP.
	Redial bool
}

// SentinelView is what one Sentinel says of a master's name. Each value is a name and port.
type SentinelView struct {
	Master   string
	Replicas []string
}

// ProbePrefix starts the name of each channel that a probe uses.
const ProbePrefix = "cdcwatch:probe:"

// Probe is one message to publish on one node, and the nodes where it must arrive.
type Probe struct {
	Channel
	From string
	To   []string
}

// Cut closes subscribers' connections to one node, if it is still as it was read.
type Cut struct {
	Address string
	Node    RedisNode
	Clients []RedisClient
}
