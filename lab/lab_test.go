//go:build lab

package lab_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"cdcwatch/lab"
)

// shared is started once, because a broker and a worker take longer than any test.
var shared *lab.Lab

func TestMain(m *testing.M) {
	var err error
	shared, err = lab.Start(context.Background(), lab.Options{Versions: lab.VersionsFromEnv(), Progress: os.Stderr})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Close()
	m.Run()
}

// stage is one test's cluster.
type stage struct {
	*testing.T
	*lab.Cluster
	ctx context.Context
}

func newStage(t *testing.T, options lab.ClusterOptions) stage {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	cluster, err := shared.NewCluster(ctx, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return stage{t, cluster, ctx}
}

func (s stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s stage) streamingConnector() *lab.Connector {
	s.Helper()
	connector, err := shared.Worker.NewConnector(s.ctx, s.Cluster, lab.ConnectorOptions{})
	s.must(err)
	s.must(connector.WaitStreaming(s.ctx, s.Master()))
	return connector
}

func (s stage) insert(n int) []int64 {
	s.Helper()
	ids, err := s.Insert(s.ctx, s.Master(), n)
	s.must(err)
	return ids
}

func (s stage) waitForWrites() {
	s.Helper()
	goal := s.Ledger.Acknowledged() + 20
	s.must(lab.Until(s.ctx, "more writes", func() (bool, error) { return s.Ledger.Acknowledged() >= goal, nil }))
}

// move sends a connector to the master with a plain stop and resume.
func (s stage) move(connector *lab.Connector) {
	s.Helper()
	s.must(connector.Stop(s.ctx))
	s.must(s.PointMaster(s.Master()))
	s.must(connector.Resume(s.ctx))
	s.must(connector.WaitStreaming(s.ctx, s.Master()))
}

func (s stage) wantAllDelivered(connector *lab.Connector) {
	s.Helper()
	audit, err := connector.WaitDelivered(s.ctx)
	s.must(err)
	s.Log(audit)
	if audit.Written == 0 || audit.InKafka != audit.Written || len(audit.Wrong)+len(audit.Phantom) > 0 {
		s.Fatalf("%#v", audit)
	}
}

func (s stage) wantValue(host *lab.Host, query, want string) {
	s.Helper()
	got, err := host.Value(s.ctx, query)
	s.must(err)
	if got != want {
		s.Fatalf("%s on %s: got %q, want %q", query, host, got, want)
	}
}

func (s stage) wantEqualHosts() {
	s.Helper()
	s.must(s.Sync(s.ctx))
	var sums []string
	for _, host := range s.Hosts {
		sum, err := host.Value(s.ctx, "SELECT CONCAT(COUNT(*), ' rows, sum ', SUM(value)) FROM shop.ledger")
		s.must(err)
		sums = append(sums, sum)
	}
	if len(slices.Compact(slices.Clone(sums))) != 1 {
		s.Fatalf("the hosts differ: %q", sums)
	}
}

func TestSwitchAndCrashUnderWrites(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	first, second := s.Hosts[0], s.Hosts[1]
	writer := s.StartWriter(lab.WriterOptions{Mixed: true})
	s.waitForWrites()
	connector := s.streamingConnector()
	s.waitForWrites()

	s.must(s.Switch(s.ctx, second))
	s.waitForWrites()
	s.move(connector)
	s.wantAllDelivered(connector)

	// A plain resume is safe only if the replica has all that the connector has read.
	s.must(connector.Stop(s.ctx))
	s.must(s.Sync(s.ctx))
	second.Kill()
	s.must(s.Promote(s.ctx, first))
	s.waitForWrites()
	s.move(connector)
	writer.Stop()
	s.wantAllDelivered(connector)
}

// The offset says to skip three rows of a transaction that died with the master, so Debezium skips
// three rows of the next one.
func TestAuditFindsSkippedRowsAndPhantoms(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.streamingConnector()
	s.insert(1)
	s.must(s.Sync(s.ctx))
	s.must(s.Hosts[1].StopReceiving(s.ctx))
	doomed := s.insert(3)
	s.must(connector.WaitRow(s.ctx, doomed[2]))
	s.Master().Kill()
	s.must(s.Promote(s.ctx, s.Hosts[1]))
	next := s.insert(5)
	s.move(connector)
	s.must(connector.WaitRow(s.ctx, next[4]))

	audit, err := connector.Audit(s.ctx)
	s.must(err)
	if !slices.Equal(audit.Lost, next[:3]) || !slices.Equal(audit.Wrong, next[:3]) || !slices.Equal(audit.Phantom, doomed) {
		t.Fatalf("got %#v, want %v lost and wrong, and the phantoms %v", audit, next[:3], doomed)
	}
}

func TestRoleChangesKeepHostsEqual(t *testing.T) {
	for name, noGTID := range map[string]bool{"gtid": false, "positions": true} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{Hosts: 3, NoGTID: noGTID})
			first, second, third := s.Hosts[0], s.Hosts[1], s.Hosts[2]
			writer := s.StartWriter(lab.WriterOptions{Mixed: true})
			s.waitForWrites()
			s.must(s.Switch(s.ctx, second))
			s.waitForWrites()

			// The candidate falls behind the other replica, and must get the rest from there.
			s.must(third.StopReceiving(s.ctx))
			s.waitForWrites()
			writer.Stop()
			s.must(s.Sync(s.ctx))
			second.Kill()
			s.must(s.Promote(s.ctx, third))
			s.insert(2)
			s.must(s.Rejoin(s.ctx, second))
			s.wantEqualHosts()

			s.must(first.PurgeBinlogs(s.ctx))
			s.must(first.Delay(s.ctx, 0))
			third.Freeze()
			s.must(s.Promote(s.ctx, first))
			s.insert(2)
			s.must(s.Rejoin(s.ctx, third))
			s.wantEqualHosts()
		})
	}
}
