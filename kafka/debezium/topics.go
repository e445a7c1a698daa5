package debezium

import (
	"cmp"

	"cdcwatch/monitor/model"
)

// Naming reads which topics the connector writes.
func (c Config) Naming() model.TopicNaming {
	heartbeats := cmp.Or(c.get("topic.heartbeat.prefix", "heartbeat.topics.prefix"), "__debezium-heartbeat")
	return model.TopicNaming{
		HeartbeatTopic: heartbeats + "." + c.prefix(),
		Routed:         c.get("transforms", "topic.naming.strategy", "topic.delimiter") != "" || placeholder(c.prefix()),
	}
}
