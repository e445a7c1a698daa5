//go:build lab && full

package scenarios

import (
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// checkSays waits until a single look reports a text. A broker takes a moment to apply a change to a topic.
func (s *stage) checkSays(text string) {
	s.Helper()
	s.until("check to say "+text, func() (bool, error) {
		output, _, err := s.watch.Run(s.ctx, "check")
		return strings.Contains(output, text), err
	})
}

func TestDamagedHistory(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	s.write(s.a, 2, connector)
	s.configure(uncached(lab.WatchOptions{}))
	s.command(0, "check", "No findings")

	s.check(shared.Broker.ConfigureTopic(s.ctx, connector.HistoryTopic, "retention.ms", "604800000"))
	s.checkSays("has retention.ms=604800000")
	s.command(0, "move --dry-run "+connector.Name)

	s.check(shared.Broker.DeleteTopic(s.ctx, connector.HistoryTopic))
	s.checkSays("is missing")
	// Had a look created the topic, this would fail.
	s.check(shared.Broker.CreateTopic(s.ctx, connector.HistoryTopic))
	s.checkSays("is empty")

	s.check(s.watch.Start(s.ctx))
	s.post("firing", model.HistoryDamaged, connector.Name, connector.HistoryTopic)
	s.switchTo(s.b)
	s.blocked(connector, s.a, model.GateHistory)
	s.write(s.b, 2, connector)
	s.fails(connector)

	s.finding(model.TaskFailed, connector.Name, "cdcwatch move --repair")
	s.write(s.b, 2)
	s.command(0, "move --repair "+connector.Name, "kafka.topic is now")
	s.healed(connector, s.b)
	s.post("resolved", model.HistoryDamaged, connector.Name)
}
