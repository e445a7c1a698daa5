//go:build lab && full

package scenarios

import (
	"fmt"
	"slices"
	"strings"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// lenient reports whether this Debezium only warns when its offset is not available.
func lenient() bool {
	version := model.ParseVersion(shared.Versions.Debezium)
	return !version.Before(2, 6) && version.Before(3, 2)
}

func (s *stage) fails(control *lab.Connector) {
	s.Helper()
	s.check(control.RestartTask(s.ctx))
	s.until("the plain restart to fail", func() (bool, error) {
		status, err := control.Status(s.ctx)
		return status.Task == model.Failed, err
	})
}

// committed waits until cdcwatch has seen an offset that mentions a text.
func (s *stage) committed(connector *lab.Connector, mention string) {
	s.Helper()
	s.check(s.watch.WaitReport(s.ctx, "an offset with "+mention, func(report model.Report) error {
		if offset := lab.Find(report, connector).Offset; !strings.Contains(offset, mention) || offset == "none" {
			return fmt.Errorf("it is %s", offset)
		}
		return nil
	}))
}

// blocked checks that cdcwatch refuses for one gate's reason, and leaves the connector streaming.
func (s *stage) blocked(connector *lab.Connector, host *lab.Host, gate model.Gate) model.Finding {
	s.Helper()
	finding := s.finding(model.RestartBlocked, connector.Name, "gate "+string(gate))
	s.settled(connector, host)
	s.untouched()
	return finding
}

// fenced checks that cdcwatch has stopped the connector and keeps it so for one gate's reason.
func (s *stage) fenced(connector *lab.Connector, gate model.Gate) {
	s.Helper()
	s.post("event", model.Fenced, connector.Name)
	s.finding(model.LeftStopped, connector.Name, "cdcwatch move --waive")
	if status := must(connector.Status(s.ctx))(s); status.Connector != model.Stopped {
		s.Fatalf("the connector is %s, want STOPPED", status.Connector)
	}
	s.refuses(connector, gate)
}

func (s *stage) refuses(connector *lab.Connector, gate model.Gate) {
	s.Helper()
	s.check(s.watch.WaitReport(s.ctx, "the gate "+string(gate)+" to refuse", func(report model.Report) error {
		gates := lab.Find(report, connector).Gates
		if !slices.ContainsFunc(gates, func(v model.Verdict) bool { return v.Gate == gate && v.Outcome == model.Refuse }) {
			return fmt.Errorf("the verdicts are %v", gates)
		}
		return nil
	}))
}

// drained starts a connector that dials the replica name while that leads to the master.
func (s *stage) drained(options lab.ConnectorOptions) *lab.Connector {
	s.Helper()
	s.check(s.PointReplica(s.a))
	options.Dial = s.ReplicaName
	return s.connect(s.a, options)
}
