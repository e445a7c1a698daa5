//go:build lab && full

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cdcwatch/configs"
	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// obey runs the statements that doctor prints for the master, and returns how many fixes had some.
func (s *stage) obey() (fixes int) {
	s.Helper()
	var checks []model.Check
	s.check(json.Unmarshal([]byte(s.command(1, "doctor --json")), &checks))
	for _, check := range checks {
		if _, statements, found := strings.Cut(check.Fix, "on the master: "); found {
			statements = strings.ReplaceAll(strings.TrimSuffix(statements, ";"), "'...'", "'"+lab.MonitorPassword+"'")
			s.check(s.a.Exec(s.ctx, strings.Split(statements, "; ")...))
			fixes++
		}
	}
	s.check(s.Sync(s.ctx))
	return fixes
}

func TestDoctorsStatementsCure(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.connect(s.a, lab.ConnectorOptions{})
	s.write(s.a, 1, connector)
	s.configure(uncached(lab.WatchOptions{}))
	s.until("the offset to be committed", func() (bool, error) {
		output, _, err := s.watch.Run(s.ctx, "doctor")
		return strings.Contains(output, "schema history of "+connector.Name+" can be read"), err
	})
	for damage, rounds := range map[string][]int{
		"DROP USER cdcwatch": {1},
		"REVOKE PROCESS, REFERENCES, REPLICATION SLAVE ON *.* FROM cdcwatch": {2},
		// The grants for moves can be checked only once the server can be read.
		"REVOKE ALL PRIVILEGES, GRANT OPTION FROM cdcwatch": {1, 1},
	} {
		s.check(s.a.Exec(s.ctx, damage))
		s.check(s.Sync(s.ctx))
		for _, want := range rounds {
			if got := s.obey(); got != want {
				t.Fatalf("after %s: got %d fixes, want %d", damage, got, want)
			}
		}
		s.command(0, "doctor", "are enough", s.MasterName, s.b.Address(), "the broker", "heartbeat.interval.ms", "To fix: 0")
	}
	s.command(0, "explain "+connector.Name, "It reads "+s.a.Address()+" (master)", "single look")
	s.untouched()
	if posts := s.watch.Webhook.Posts(); len(posts) > 0 {
		t.Errorf("the receiver got %s", posts[0].Raw)
	}
}

func TestDoctorsTipsAndBrokenEndpoints(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Args: map[int][]string{1: {"--binlog-row-image=MINIMAL"}}})
	connector := s.connect(s.a, lab.ConnectorOptions{User: "shared"})
	s.connect(s.a, lab.ConnectorOptions{User: "shared", Dial: s.a.IP})
	s.write(s.a, 1, connector)
	if s.b.Exec(s.ctx, "SET GLOBAL binlog_expire_logs_seconds = 3600") != nil {
		s.check(s.b.Exec(s.ctx, "SET GLOBAL expire_logs_days = 1"))
	}
	dead := lab.FreeAddress()
	s.configure(lab.WatchOptions{ConnectYAML: []string{fmt.Sprintf("kafka: {brokers: [%q]}", dead)}, ClusterYAML: []string{fmt.Sprintf("hosts: [typo.lab.test, %q]", dead)}})
	var output string
	s.until("the offset to be committed", func() (bool, error) {
		output = s.command(1, "doctor")
		return strings.Contains(output, "its schema history cannot be read"), nil
	})
	s.mentions(output, "typo.lab.test:", "does not resolve", dead+" cannot be read", "the broker "+dead+" does not answer",
		"binlog_row_image=FULL", "a MySQL user is shared", "nor the replica name", "-Dsun.net.inetaddr.ttl=0")

	_, statement, _ := strings.Cut(output, "run there: ")
	statement, _, _ = strings.Cut(statement, ";")
	s.check(s.b.Exec(s.ctx, statement))
	if strings.Contains(s.command(1, "doctor"), "keeps binlogs") {
		t.Errorf("%s has not cured the short retention", statement)
	}
}

// No name says what it is, and on MariaDB both clusters have the same server ids.
func TestInitGroupsByEvidence(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	other := must(shared.NewCluster(s.ctx, lab.ClusterOptions{}))(s)
	defer other.Close()
	domain, want := "."+s.Name+".lab.test", [][2]string{}
	for cluster, labels := range map[*lab.Cluster][2]string{s.Cluster: {"walnut", "birch"}, other: {"elm", "oak"}} {
		for i, label := range labels {
			s.check(shared.DNS.Set(label+domain, cluster.Hosts[i].IP))
			connector := must(s.worker.NewConnector(s.ctx, cluster, lab.ConnectorOptions{Dial: label + domain}))(s)
			s.check(connector.WaitStreaming(s.ctx, cluster.Hosts[i]))
		}
		want = append(want, [2]string{fmt.Sprint(labels[0], domain, ":", s.Port), fmt.Sprint(labels[1], domain, ":", s.Port)})
	}
	n := s.newcomer()
	n.init(0, lab.MonitorPassword, "--login-to '*"+domain+"'", "GUESSED")
	clusters := must(configs.Load(n.config()))(s).Clusters
	if len(clusters) != 2 || slices.ContainsFunc(clusters, func(c configs.Cluster) bool { return !slices.Contains(want, [2]string{c.Master, c.Replica}) }) {
		t.Errorf("got\n%s\nwant the clusters %v", must(os.ReadFile(n.config()))(s), want)
	}
}

func TestInitForTheService(t *testing.T) {
	s, machine := installedStage(t, buildDeb)
	connector := s.onMaster()
	s.check(machine.Put(s.ctx, "/root/mysql.pass", strings.NewReader("\ufeff"+lab.MonitorPassword+"\r\n")))
	init := fmt.Sprintf("cdcwatch init --connect %s --dns %s --listen %s --login-to '%s-*' --password-file /root/mysql.pass", s.worker.URL, shared.DNS.Address, lab.FreeAddress(), s.Name)
	s.mentions(must(machine.Run(s.ctx, init+"; systemctl enable --now cdcwatch; cdcwatch doctor || test $? = 1"))(s), "the daemon runs", "are enough")
	s.until("the service to show the connector on the master", func() (bool, error) {
		output, err := machine.Run(s.ctx, "cdcwatch explain "+connector.Name)
		return strings.Contains(output, "It reads "+s.a.Address()) && !strings.Contains(output, "single look"), err
	})
}
