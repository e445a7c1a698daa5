package model

import (
	"strings"
	"time"
)

// RedisReport describes one Redis name.
type RedisReport struct {
	Name string `json:"name"`
	// Kind is primary, sentinel or cluster.
	Kind     string    `json:"kind"`
	LookedAt time.Time `json:"looked_at"`
	// Master is null for a cluster, and when it is not known.
	Master   *string           `json:"master"`
	Mode     Mode              `json:"mode"`
	ReadFrom Attach            `json:"read_from,omitempty"`
	Nodes    []RedisNodeReport `json:"nodes"`
}

// RedisNodeReport describes one node. Messages reach its subscribers when it is a master or a replica.
type RedisNodeReport struct {
	Address   string `json:"address"`
	Role      Role   `json:"role"`
	Version   string `json:"version,omitempty"`
	Reachable bool   `json:"reachable"`
	Problem   string `json:"problem,omitempty"`
	// ListedAt is when its subscribers and subscriptions were listed.
	ListedAt time.Time `json:"listed_at,omitzero"`
	// Subscribers counts connections. It is null when that is not known.
	Subscribers   *int           `json:"subscribers"`
	Subscriptions []Subscription `json:"subscriptions,omitempty"`
	Clients       []ClientGroup  `json:"clients,omitempty"`
	// ReadShare is its part of all reads, from 0 to 1. It is null while there are too few.
	ReadShare *float64 `json:"read_share"`
}

// ClientGroup counts a node's subscribers of one name and user.
type ClientGroup struct {
	Name  string `json:"name"`
	User  string `json:"user"`
	Count int    `json:"count"`
}

// About a Redis name. It also shares some codes with a MySQL cluster.
const (
	SubscriberStranded  Code = "subscriber_stranded"
	SubscriptionMissing Code = "subscription_missing"
	SubscriberLost      Code = "subscriber_lost"
	DeliveryBroken      Code = "delivery_broken"
	SubscriberBacklog   Code = "subscriber_backlog"
	ReadsMisplaced      Code = "reads_misplaced"
	SubscribersMoved    Code = "subscribers_moved"
	CutFailed           Code = "cut_failed"
)

// OffersAck reports whether the finding's next step is one that an ack takes, although it is not about past loss.
func (f Finding) OffersAck() bool {
	return strings.Contains(f.NextStep, CommandFor(CommandAck, f.Subject))
}

// ForRedis says what a code that is shared with MySQL means for a Redis name, and what to do. It is empty for any other.
func (c Code) ForRedis() string {
	return map[Code]string{
		MasterDown:      "The master does not answer, and its replicas or its cluster have lost it too. Bring it back, or promote a replica.",
		SplitBrain:      "There is a second master. Run REPLICAOF on it, which discards what was written there.",
		NameMismatch:    "The primary name leads elsewhere than the master. Point it at the master, and have the publishers reconnect.",
		CannotObserve:   "A name, a Sentinel or a node cannot be read. Run cdcwatch doctor.",
		HostUnreachable: "A node does not answer. Bring it back, or take it out of the config and run cdcwatch ack.",
		Failover:        "Another node is the master, planned or not. Nothing is to be done unless a finding follows.",
	}[c]
}

func redisCatalogue() []Entry {
	return []Entry{
		{SubscriberStranded, Critical, false,
			"Redis clients are subscribed on a node that the master's messages do not reach. What they miss is gone.",
			"Make the node a replica of the master, or have the clients reconnect. Heal mode cuts those listed under reconnects."},
		{SubscriptionMissing, Critical, false,
			"The Redis nodes that get messages have fewer subscribers than expect asks for, or a channel has had none since a failover. What they miss is gone.",
			"Restart the subscribers, and have them retry for ever. If a channel is no longer in use, take it out of expect; without expect, run cdcwatch ack."},
		{SubscriberLost, Critical, false,
			"cdcwatch cut a stranded Redis subscriber, and it has not subscribed again. What it misses is gone.",
			"Restart that client, and take it out of reconnects unless it can resubscribe. If it is not needed, run cdcwatch ack."},
		{DeliveryBroken, Critical, false,
			"The probe's messages do not reach a Redis node that looks well connected. What its subscribers miss is gone.",
			"Check the network between the nodes, and the node's log."},
		{SubscriberBacklog, Warning, false,
			"A Redis subscriber has stopped reading, or cannot keep up. At its output buffer limit Redis closes it, and what is queued is gone.",
			"Look for a blocked handler in that client, or restart it."},
		{ReadsMisplaced, Warning, false,
			"More than a quarter of a Redis shard's reads go to nodes that read_from does not allow.",
			"Have the clients refresh their topology, or restart them."},
		{CutFailed, Warning, true,
			"cdcwatch cut stranded Redis subscribers, and they did not subscribe again where messages arrive.",
			"Check those clients, and restart them if need be. Take those that do not resubscribe out of reconnects."},
		{SubscribersMoved, Info, true,
			"cdcwatch cut stranded Redis subscribers, and saw them subscribe again where messages arrive.",
			"Have them catch up from the source of the data, if they need what they missed."},
	}
}
