package model

import "time"

// TopicState is the state of a topic with one partition that must keep every record.
type TopicState struct {
	Missing bool
	// First is the offset of its oldest record, and End the one that its next will get.
	First, End int64
	// Expiring names the setting, with its value, by which Kafka will delete records, if one is known to.
	Expiring string
}

// Damage says what has been lost from the topic, or is empty.
func (t TopicState) Damage() string {
	switch {
	case t.Missing:
		return "is missing"
	case t.First == t.End:
		return "is empty"
	case t.First > 0:
		return "has lost its oldest records"
	}
	return ""
}

// Delivery is what Kafka shows of one connector. As a fact it has a fault when Kafka cannot be asked,
// and Outage tells whether that is known to be Kafka's doing.
type Delivery struct {
	// Outage says which broker, that the connector or its worker needs, has answered before and is now down or frozen.
	Outage string
	// Watched is since when its topics have been looked at without a gap.
	Watched time.Time
	// Data and Heartbeat are when a data topic of it, and its heartbeat topic, were last seen to grow.
	Data, Heartbeat time.Time
	// OffsetsReset and ConfigsReset are when those topics of its Connect cluster were last found to have lost records.
	OffsetsReset, ConfigsReset time.Time
}
