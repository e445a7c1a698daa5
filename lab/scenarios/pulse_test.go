//go:build lab && full

package scenarios

import (
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
	"cdcwatch/mysql"
)

// nextLook waits for a look after that one, and returns its time.
func (s *stage) nextLook(last time.Time) (next time.Time) {
	s.Helper()
	s.check(s.watch.WaitReport(s.ctx, "another look", func(report model.Report) error {
		if next = report.Clusters[0].LookedAt; !next.After(last) {
			return fmt.Errorf("the last was at %s", next)
		}
		return nil
	}))
	return next
}

// atRest returns just after a look that has ended a long rest, with that look's time.
func (s *stage) atRest() time.Time {
	s.Helper()
	for last := s.nextLook(time.Time{}); ; {
		next := s.nextLook(last)
		if next.Sub(last) > rules.LongRest*3/4 {
			return next
		}
		last = next
	}
}

func TestPulseEndsARest(t *testing.T) {
	const lock = "DO GET_LOCK('MHA_Master_High_Availability_Failover', 0)"
	for name, change := range map[string]func(*stage){
		"the master turns read-only": func(s *stage) { s.check(s.a.Exec(s.ctx, "SET GLOBAL read_only = 1")) },
		"the master dies":            func(s *stage) { s.a.Kill() },
		"the name moves":             func(s *stage) { s.check(s.PointMaster(s.b)) },
		"MHA takes its lock":         func(s *stage) { s.Cleanup(must(s.b.Hold(s.ctx, lock))(s)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{})
			connector := s.onMaster()
			s.start(lab.WatchOptions{Mode: "observe"})
			s.settled(connector, s.a)
			last := s.atRest()
			change(s)
			changed := time.Since(last)
			if rested := s.nextLook(last).Sub(last); rested > rules.LongRest*3/4 {
				t.Errorf("the change came %s into a rest, which went on for %s", changed, rested)
			}
		})
	}
}

func TestLookFindsWhatNoPulseShows(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{PerformanceSchema: true})
	ip, _, err := net.SplitHostPort(lab.FreeAddress())
	s.check(err)
	proxy := must(lab.StartTCPProxy(net.JoinHostPort(ip, strconv.Itoa(s.Port)), s.b.Address()))(s)
	defer proxy.Close()
	s.check(shared.DNS.Set(s.ReplicaName, ip))
	connector := s.onMaster()
	s.start(lab.WatchOptions{Mode: "observe"})
	s.settled(connector, s.a)

	s.atRest()
	proxy.Point(s.a.Address())
	s.check(s.watch.WaitReport(s.ctx, "the replica name to be on the master", func(report model.Report) error {
		for _, h := range report.Clusters[0].Hosts {
			if h.Role == model.RoleMaster && len(h.Names) == 2 {
				return nil
			}
		}
		return fmt.Errorf("the hosts are %v", report.Clusters[0].Hosts)
	}))
	proxy.Point(s.b.Address())

	s.atRest()
	s.check(s.b.Unlogged(s.ctx, "ALTER TABLE shop.ledger ADD COLUMN unlogged INT"))
	s.finding(model.SchemaMismatch, connector.Name, "unlogged")

	s.atRest()
	s.check(s.a.KillDumps(s.ctx, connector.User))
	s.post("firing", model.Detached, connector.Name)
}

func TestRoutineReadingListsWhatAFullOneDoes(t *testing.T) {
	for _, instrumented := range []bool{true, false} {
		t.Run(fmt.Sprint("performance_schema ", instrumented), func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{PerformanceSchema: instrumented})
			connector := s.onMaster()
			client := mysql.NewClient(s.a.Address(), monitorLogin())
			defer client.Close()
			list := func(routine bool) map[uint64]string {
				server, listed := must(client.Read(s.ctx, mysql.Question{Users: []string{connector.User, lab.MonitorUser}, Routine: routine}))(s), map[uint64]string{}
				for _, thread := range server.Threads {
					began := time.Now().Add(-thread.Age)
					listed[thread.ID] = fmt.Sprint(thread.User, thread.Sending, thread.ByGTID, began.After(server.Started.Add(-2*time.Second)))
				}
				for _, session := range server.Sessions {
					listed[session.ID] = fmt.Sprint(session.User, session.Active)
				}
				return listed
			}
			agree := func(what string) {
				s.until(what, func() (bool, error) {
					if routine, full := fmt.Sprint(list(true)), fmt.Sprint(list(false)); routine != full {
						return false, fmt.Errorf("a routine reading lists %s, a full one %s", routine, full)
					}
					return true, nil
				})
			}
			list(false)
			agree("the lists to agree")
			thread := uint64(must(s.a.DumpThreads(s.ctx, connector.User))(s)[0])
			if list(true)[thread] == "" {
				t.Fatal("a routine reading lacks the dump thread")
			}
			s.check(s.a.KillDumps(s.ctx, connector.User))
			s.until("a routine reading to lose the thread", func() (bool, error) { return list(true)[thread] == "", nil })
		})
	}
}

func TestPulseOfAServerThatPreparesNothing(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 1, Args: map[int][]string{0: {"--max-prepared-stmt-count=0"}}})
	client := mysql.NewClient(s.a.Address(), monitorLogin())
	defer client.Close()
	must(client.Read(s.ctx, mysql.Question{}))(s)
	if !client.Unchanged(time.Minute) {
		t.Fatal("the first pulse shows a change")
	}
	if s.check(s.a.Exec(s.ctx, "SET GLOBAL read_only = 1")); client.Unchanged(time.Minute) {
		t.Error("a pulse missed read_only")
	}
}
