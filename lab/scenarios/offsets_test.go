//go:build lab && full

package scenarios

import (
	"encoding/json"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// noData is the snapshot mode in which a connector without an offset starts from now.
func noData() lab.ConnectorOptions {
	mode := "no_data"
	if model.ParseVersion(shared.Versions.Debezium).Before(2, 6) {
		mode = "schema_only"
	}
	return lab.ConnectorOptions{Config: map[string]string{"snapshot.mode": mode}}
}

// kept waits until cdcwatch has the offset that Connect has.
func (s *stage) kept(connector *lab.Connector) {
	s.Helper()
	s.until("the offset to be kept", func() (bool, error) {
		offset := s.offsetOf(connector)
		output, _, err := s.watch.Run(s.ctx, "offsets", "show", connector.Name)
		return offset.Rows > 0 && strings.Contains(output, offset.String()), err
	})
}

func TestLostOffsetsTopicAndAWorkerRestart(t *testing.T) {
	t.Parallel()
	s := damageable(t, lab.KafkaOptions{})
	connector, control := s.connect(s.a, noData()), s.control(s.a, noData())
	s.write(s.a, 3, connector, control)
	s.heal(connector, s.a)
	s.kept(connector)
	s.swept()

	s.check(s.broker.Shutdown(s.ctx))
	s.check(s.broker.LosePartition(s.worker.OffsetsTopic, 0))
	s.check(s.broker.Start(s.ctx))
	s.post("firing", model.OffsetLost, connector.Name, "only in the worker's memory", "Do not restart the worker")

	s.worker.Close()
	skipped := s.write(s.a, 4)
	s.check(s.worker.Restart(s.ctx))
	s.until("both connectors to stream again", func() (bool, error) {
		s.write(s.a, 1)
		a, err := connector.Audit(s.ctx)
		b, _ := control.Audit(s.ctx)
		return a.InKafka > 3 && b.InKafka > 3, err
	})
	if audit := must(connector.Audit(s.ctx))(s.stage); len(audit.Lost) < len(skipped) || audit.Lost[0] != skipped[0] {
		t.Fatalf("after the restart it lacks %v, want %v", audit.Lost, skipped)
	}
	s.command(1, "move "+connector.Name, "gate offset", "cdcwatch offsets restore")
	s.untouched()

	s.command(0, "offsets restore "+connector.Name, "moved")
	s.healed(connector, s.a)
	s.post("resolved", model.OffsetLost, connector.Name)
}

func TestConnectorLostWithTheWholeLogDirectory(t *testing.T) {
	t.Parallel()
	s := damageable(t, lab.KafkaOptions{})
	connector := s.onMaster()
	s.write(s.a, 3, connector)
	s.heal(connector, s.a)
	s.kept(connector)
	s.swept()

	s.check(s.broker.Shutdown(s.ctx))
	s.check(s.broker.ChangeLogDir(s.ctx))
	s.check(s.broker.Start(s.ctx))
	s.post("firing", model.OffsetLost, connector.Name, "Do not restart the worker")
	s.check(s.worker.Restart(s.ctx))
	missed := s.write(s.a, 4)
	s.finding(model.OffsetLost, connector.Name, "Connect no longer has the connector")
	s.never(model.Detached)

	// With the daemon down too, the copy comes from its state folder.
	s.watch.Kill()
	var exported []struct {
		Connector struct {
			Name         string            `json:"name"`
			Config       map[string]string `json:"config"`
			InitialState string            `json:"initial_state"`
		}
	}
	output := s.command(0, "offsets export "+connector.Name)
	// A warning that no daemon runs follows, from standard error.
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&exported); err != nil || strings.Contains(output, connector.Password) {
		t.Fatalf("the export is not JSON without secrets (%v):\n%s", err, output)
	}
	s.command(3, "offsets restore "+connector.Name, "first create it")
	exported[0].Connector.Config["database.password"] = connector.Password
	s.check(s.watch.Start(s.ctx))
	s.check(s.worker.Create(s.ctx, exported[0].Connector))

	// Its schema history went too.
	s.command(1, "offsets restore "+connector.Name, "gate history", "--repair")
	s.command(0, "offsets restore --repair "+connector.Name, "going back to", "kafka.topic is now")
	s.until("the rows from after the loss", func() (bool, error) {
		records, err := connector.Records(s.ctx, "ledger")
		return len(records) >= len(missed) && records[len(records)-1]["id"] == float64(missed[len(missed)-1]), err
	})
}
