//go:build lab && full

package scenarios

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// six starts six connectors under one user: three on the master name, at a, and three on the replica name, at b.
func (s *stage) six(config func(i int) map[string]string) (connectors []*lab.Connector) {
	s.Helper()
	s.write(s.a, 2)
	s.check(s.Sync(s.ctx))
	for i := range 6 {
		options := lab.ConnectorOptions{User: "debezium", Dial: []string{s.MasterName, s.ReplicaName}[i/3], Config: config(i)}
		connectors = append(connectors, must(s.worker.NewConnector(s.ctx, s.Cluster, options))(s))
	}
	for _, host := range []*lab.Host{s.a, s.b} {
		s.until("three dump threads", func() (bool, error) {
			threads, err := host.DumpThreads(s.ctx, "debezium")
			return len(threads) == 3, err
		})
	}
	return connectors
}

func noConfig(int) map[string]string { return nil }

// placed waits until all six are shown where they started, and fails at once on a wrong host.
func (s *stage) placed(connectors []*lab.Connector) (evidence []string) {
	s.Helper()
	s.check(s.watch.WaitReport(s.ctx, "all six to be placed", func(report model.Report) (err error) {
		evidence = nil
		for i, connector := range connectors {
			c := lab.Find(report, connector)
			if evidence = append(evidence, c.Evidence); c.Attached == nil {
				err = fmt.Errorf("%s may be on %v", c.Name, c.Candidates)
			} else if want := s.Hosts[i/3].Address(); *c.Attached != want {
				s.Fatalf("%s is shown on %s by %s, but reads %s", c.Name, *c.Attached, c.Evidence, want)
			}
		}
		return err
	}))
	return evidence
}

func (s *stage) allHealed(connectors []*lab.Connector, master, replica *lab.Host) {
	s.Helper()
	for i, connector := range connectors {
		s.settled(connector, []*lab.Host{master, replica}[i/3])
	}
	s.write(s.Master(), 2, connectors...)
	for _, connector := range connectors {
		s.whole(connector)
		if n := len(slices.DeleteFunc(s.posts(model.Restarted), func(p lab.Post) bool { return p.Subject != connector.Name })); n > 1 {
			s.Errorf("%s was moved %d times", connector.Name, n)
		}
	}
	s.never(model.RestartFailed)
}

// With Connect's default flush this takes over a minute: the offsets tell the hosts.
func TestMySQLSixUnderOneUserFromAColdStart(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 3})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connectors := s.six(noConfig)
	s.switchTo(s.b)
	s.check(s.PointReplica(s.a)) // each host still has three threads, and all six are wrong

	s.start(lab.WatchOptions{Mode: "observe", ListHosts: true})
	t.Log("known by", s.placed(connectors))
	s.restartDaemon()
	s.placed(connectors)
	s.check(s.watch.Stop())

	s.start(lab.WatchOptions{ListHosts: true})
	s.allHealed(connectors, s.b, s.a)
}

// The hosts' binlogs are far apart, as on any cluster that has run for a while, so the least grants do.
func TestSixUnderOneUserWithTheLeastGrants(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3, MonitorGrants: "REFERENCES"})
	s.check(s.b.Exec(s.ctx, "FLUSH LOCAL BINARY LOGS"))
	s.check(s.c.Exec(s.ctx, "FLUSH LOCAL BINARY LOGS", "FLUSH LOCAL BINARY LOGS"))
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connectors := s.six(noConfig)
	s.switchTo(s.b)
	s.check(s.PointReplica(s.c))

	// No name and no link leads to the old master now.
	s.configure(lab.WatchOptions{Mode: "observe"})
	for _, connector := range connectors {
		s.until("an offset", func() (bool, error) {
			offset, err := connector.Offset(s.ctx)
			return offset != nil, err
		})
	}
	s.command(2, "check", "WARNING unlisted_replica")

	s.start(lab.WatchOptions{Mode: "observe", ListHosts: true})
	s.placed(connectors)
	s.check(s.watch.Stop())
	s.start(lab.WatchOptions{ListHosts: true})
	s.allHealed(connectors, s.b, s.c)
}

func TestSixOnQuietTables(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3, MonitorGrants: "REFERENCES"})
	connectors := s.six(noConfig)
	s.switchTo(s.b)
	s.check(s.PointReplica(s.a))
	// After this restart one offset names a host that its connector has left.
	s.check(connectors[0].RestartTask(s.ctx))
	s.until("the restarted connector to arrive", func() (bool, error) {
		threads, err := s.b.DumpThreads(s.ctx, "debezium")
		return len(threads) == 4, err
	})
	s.start(lab.WatchOptions{Mode: "observe", ListHosts: true})
	s.post("firing", model.AttachmentUnknown, connectors[0].Name, s.a.Address(), s.b.Address())
	report := must(s.watch.Report(s.ctx))(s)
	for i, connector := range connectors {
		c, truth := lab.Find(report, connector), s.b.Address()
		if i == 1 || i == 2 {
			truth = s.a.Address()
		}
		if c.Attached != nil && *c.Attached != truth || c.Attached == nil && !slices.Contains(c.Candidates, truth) {
			t.Errorf("%s reads %s, and is shown as %+v", c.Name, truth, c)
		}
	}
}

// Three threads are on a host that is wrong for all six, and nothing says whose they are.
func TestSixThatCannotBeToldApartAreHealed(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Hosts: 3, MonitorGrants: "REFERENCES"})
	connectors := s.six(noConfig)
	s.switchTo(s.c)
	s.start(uncached(lab.WatchOptions{}))
	s.allHealed(connectors, s.c, s.b)
}

func TestMySQL8LabelsOnThreads(t *testing.T) {
	t.Parallel()
	verbose := []string{"--log-error-verbosity=3"}
	for evidence, test := range map[string]struct {
		args   map[int][]string
		config func(int) map[string]string
	}{
		"error log": {map[int][]string{0: verbose, 1: verbose}, noConfig},
		"keepalive interval": {nil, func(i int) map[string]string {
			return map[string]string{"connect.keep.alive.interval.ms": strconv.Itoa(60000 + 5*i)}
		}},
	} {
		t.Run(evidence, func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{PerformanceSchema: true, Args: test.args, MonitorGrants: "REFERENCES"})
			s.check(s.a.Exec(s.ctx, "GRANT SELECT ON performance_schema.* TO cdcwatch"))
			connectors := s.six(test.config)
			s.start(lab.WatchOptions{Mode: "observe"})
			// One host's labels can come a look before the other's, whose connectors are then known by counting.
			s.until("all to be known by "+evidence, func() (bool, error) {
				if got := slices.Compact(s.placed(connectors)); !slices.Equal(got, []string{evidence}) {
					return false, fmt.Errorf("they are known by %v", got)
				}
				return true, nil
			})
		})
	}
}

func TestNameHistoryTellsThemApart(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{MonitorGrants: "REFERENCES"})
	s.start(uncached(lab.WatchOptions{Mode: "observe"}))
	// The history must reach back over the name's TTL and the error in a thread's age.
	began := time.Now()
	s.until("the names to have a history", func() (bool, error) { return time.Since(began) > 2*time.Second, nil })
	if got := s.placed(s.six(noConfig)); !slices.Contains(got, "name history") {
		t.Errorf("they are known by %v", got)
	}
}
