package lab

import (
	"fmt"
	"path/filepath"
)

// controllerID is the node id of a separate controller. Brokers count from 1.
const controllerID = 100

func (k kafkaSetup) kraftConfig(id int, roles, dir string) string {
	voter := controllerID
	if k.combined() {
		voter = id
	}
	return fmt.Sprintf(`process.roles=%s
node.id=%d
controller.listener.names=CONTROLLER
controller.quorum.voters=%d@%s
metadata.log.dir=%s
`, roles, id, voter, k.controller, filepath.Join(dir, metadataDir))
}

// topicDefaults leave the leaders where a test has put them.
func (k kafkaSetup) topicDefaults() string {
	return fmt.Sprintf("default.replication.factor=%d\nauto.leader.rebalance.enable=false\n", k.Brokers)
}

func (b *Broker) config() string {
	k := b.lab.kafka
	advertised := "PLAINTEXT://" + b.Address
	protocols := "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
	var config string
	if b.SecureAddress != "" {
		advertised += ",SECURE://" + b.SecureAddress
		protocols += ",SECURE:" + k.secureProtocol()
		config = k.secureConfig()
	}
	listeners := advertised
	switch {
	case k.ZooKeeper:
		config += fmt.Sprintf("broker.id=%d\nzookeeper.connect=%s\nzookeeper.session.timeout.ms=9000\n", b.ID, k.controller)
	case k.combined():
		config += k.kraftConfig(b.ID, "broker,controller", b.server.dir)
		listeners += ",CONTROLLER://" + k.controller
	default:
		config += k.kraftConfig(b.ID, "broker", b.server.dir)
	}
	// The last three make retention and compaction happen within seconds.
	return config + k.topicDefaults() + fmt.Sprintf(`listeners=%s
advertised.listeners=%s
listener.security.protocol.map=%s
log.dirs=%s
offsets.topic.replication.factor=%d
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=%[5]d
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=4194304
log.cleaner.backoff.ms=1000
log.initial.task.delay.ms=1000
log.retention.check.interval.ms=1000
`, listeners, advertised, protocols, b.LogDir(), k.Brokers)
}
