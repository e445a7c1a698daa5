package model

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
