//go:build lab

package scenarios

import (
	"encoding/json"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

func TestCheckStatusAndMoveByHand(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	s.configure(uncached(lab.WatchOptions{Mode: "observe"}))
	s.command(0, "check", connector.Name, s.a.Address(), "No findings")
	s.command(3, "status", "no daemon")
	s.command(0, "preflight "+s.Name, "safe: "+connector.Name)
	s.command(0, "preflight --restart "+s.Name, "safe: "+connector.Name)

	s.switchTo(s.b)
	s.check(s.PointReplica(s.a))
	// The document is read by the names that scripts rely on, not through the daemon's own types.
	var document struct {
		Clusters []struct {
			Name, Master string
			Hosts        []struct{ Address, Role string }
		}
		Connectors []struct {
			Name, Cluster, Attached string
			Role                    string `json:"attached_role"`
		}
		Findings []struct {
			Code, Severity, Subject, Summary string
			NextStep                         string `json:"next_step"`
		}
	}
	output := s.command(1, "check --json")
	s.check(json.Unmarshal([]byte(output), &document))
	cluster, seen, finding := document.Clusters[0], document.Connectors[0], document.Findings[0]
	if cluster.Master != s.b.Address() || cluster.Hosts[0].Role != "replica" || seen.Attached != s.a.Address() || seen.Role != "replica" ||
		finding.Code != "drift" || finding.Severity != "warning" || finding.Subject != connector.Name || finding.NextStep == "" || strings.Contains(output, "-secret") {
		t.Fatalf("check --json printed:\n%s", output)
	}
	s.command(1, "preflight "+s.Name+" --drained "+s.a.IP+" --timeout 1s", connector.Name)
	s.command(0, "move --dry-run "+connector.Name, "safe", s.b.Address())
	s.untouched()

	s.command(0, "move "+connector.Name, "moved", s.b.Address())
	s.command(0, "preflight "+s.Name+" --drained "+s.a.IP, "No connector reads")

	s.check(s.watch.Start(s.ctx))
	s.switchTo(s.a)
	s.finding(model.Drift, connector.Name, "cdcwatch move "+connector.Name)
	s.command(0, "status", "drift", s.b.Address())
	s.command(3, "move nobody", "nobody")
	s.command(0, "move "+connector.Name, "moved", s.a.Address())
	s.healed(connector, s.a)
}

func TestMissingProcessGrant(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	for _, host := range s.Hosts {
		s.check(host.Exec(s.ctx, "SET sql_log_bin=0", "REVOKE PROCESS ON *.* FROM cdcwatch"))
	}
	s.start(lab.WatchOptions{})
	s.post("firing", model.HealUnavailable, s.Name)
	_, grant, _ := strings.Cut(s.post("firing", model.MissingGrant, s.Name).NextStep, ": ")
	if c := lab.Find(must(s.watch.Report(s.ctx))(s), connector); c.Stream != model.StreamUnknown {
		t.Errorf("the stream is %s, want unknown", c.Stream)
	}

	s.check(s.a.Exec(s.ctx, strings.TrimSuffix(grant, ";")))
	s.post("resolved", model.MissingGrant, s.Name)
	s.settled(connector, s.a)
	s.never(model.Detached)
	s.untouched()
}
