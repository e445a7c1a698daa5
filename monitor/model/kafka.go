package model

import "time"

// BrokerID is a broker's node id. It is an alias, so that lists of them need no copying.
type BrokerID = int32

// NoLeader is the leader of a partition that is offline.
const NoLeader BrokerID = -1

// Roster is what one broker says of its Kafka cluster.
type Roster struct {
	ClusterID string
	// Brokers holds the address of each that the controller counts as alive.
	Brokers map[BrokerID]string
}

// Layout is a Kafka cluster's topics and where they live.
type Layout struct {
	Roster
	Topics map[string]TopicLayout
}

// TopicLayout is one topic. With a fault it is not known whether the topic exists.
type TopicLayout struct {
	Missing bool
	Fault   *Fault
	// Partitions is indexed by number.
	Partitions []Replicas
}

// Replicas is which brokers hold one partition.
type Replicas struct {
	Leader      BrokerID
	Epoch       int32
	All, InSync []BrokerID
}

// Partition names one partition.
type Partition struct {
	Topic  string `json:"topic"`
	Number int32  `json:"number"`
}

// The times that Kafka takes to mean the two ends of a log.
const (
	LogEnd   int64 = -1
	LogStart int64 = -2
)

// OffsetQuery asks for the first record at or after a time in milliseconds, or for an end of the log.
type OffsetQuery struct {
	Partition
	Time int64
}

// OffsetAnswer answers an OffsetQuery. Epoch is the leader epoch at Offset, or -1.
type OffsetAnswer struct {
	Offset, Time int64
	Epoch        int32
	Fault        *Fault
}

// Witness tells one record from any other, and holds nothing of its content.
type Witness struct {
	Offset int64 `json:"o"`
	// Time is in milliseconds.
	Time int64  `json:"t"`
	Hash uint32 `json:"h"`
}

// RecordQuery asks for the record at one offset.
type RecordQuery struct {
	Partition
	Offset int64
}

// Presence is what a partition holds at an offset.
type Presence int

const (
	// Unread means that it was not asked for, or not answered.
	Unread Presence = iota
	// Present means that a record has that very offset.
	Present
	// Absent means that the offset lies outside the log, or that compaction has taken its record.
	Absent
)

// RecordAnswer answers a RecordQuery.
type RecordAnswer struct {
	Presence Presence
	Witness  Witness
	Fault    *Fault
}

// Commits holds the offsets of consumer groups: by topic, then group, then partition.
type Commits map[string]map[string]map[int32]int64

// Set records one commit.
func (c Commits) Set(group string, p Partition, offset int64) {
	if c[p.Topic] == nil {
		c[p.Topic] = map[string]map[int32]int64{}
	}
	if c[p.Topic][group] == nil {
		c[p.Topic][group] = map[int32]int64{}
	}
	c[p.Topic][group][p.Number] = offset
}

// Storage is one of the three topics in which a Connect cluster keeps its state.
type Storage string

// The three, as the worker's settings call them.
const (
	ConfigStorage Storage = "config"
	OffsetStorage Storage = "offset"
	StatusStorage Storage = "status"
)

// Storages lists all three.
func Storages() []Storage { return []Storage{ConfigStorage, OffsetStorage, StatusStorage} }

// StorageSearch is the outcome of a search for a Connect cluster's own topics. For each storage that could be
// looked for, it counts by topic the connectors that the topic describes just as Connect's REST API does.
type StorageSearch map[Storage]map[string]int

// TopicNaming is what a connector's config says of the topics that it writes, besides its prefix.
type TopicNaming struct {
	HeartbeatTopic string
	// Routed is set when a transform or a naming strategy may send rows to topics of any name.
	Routed bool
}

// KafkaReport says what is watched on one Connect cluster's brokers, as of the last sweep.
type KafkaReport struct {
	Connect    string    `json:"connect"`
	Swept      time.Time `json:"swept,omitzero"`
	Topics     int       `json:"topics"`
	Partitions int       `json:"partitions"`
	// Unwitnessed counts the partitions whose records have yet to be read. Only a fall of their end would show.
	Unwitnessed int `json:"unwitnessed"`
	// Groups counts the consumer groups with commits on those topics.
	Groups  int                `json:"groups"`
	Storage map[Storage]string `json:"connect_topics,omitempty"`
}
