//go:build lab && full

package lab_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
)

// loseMaster crashes the master with a transaction that no replica has, and promotes a host.
func (s stage) loseMaster(to *lab.Host) {
	s.Helper()
	old := s.Master()
	for _, host := range s.Hosts {
		if host != old {
			s.must(host.StopReceiving(s.ctx))
		}
	}
	s.insert(1)
	old.Kill()
	s.must(s.Promote(s.ctx, to))
}

func TestSeededFaultsWithoutGTIDKeepHostsEqual(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{Hosts: 3, NoGTID: true})
			random := rand.New(rand.NewPCG(seed, 0))
			writer := s.StartWriter(lab.WriterOptions{Mixed: true, Seed: seed})
			faults := []func(master, one, other *lab.Host){
				func(_, one, _ *lab.Host) { s.must(s.Switch(s.ctx, one)) },
				func(master, one, _ *lab.Host) { master.Kill(); s.must(s.Promote(s.ctx, one)) },
				func(master, one, _ *lab.Host) { master.Freeze(); s.must(s.Promote(s.ctx, one)) },
				func(_, one, _ *lab.Host) { s.loseMaster(one) },
				func(_, one, _ *lab.Host) { one.Kill(); s.waitForWrites() },
				func(_, one, other *lab.Host) { one.Kill(); s.must(s.Switch(s.ctx, other)) },
				func(_, one, _ *lab.Host) {
					s.must(one.Delay(s.ctx, time.Second))
					s.waitForWrites()
					s.must(one.Delay(s.ctx, 0))
				},
			}
			for _, fault := range random.Perm(2 * len(faults)) {
				s.must(s.Hosts[random.IntN(3)].Rotate(s.ctx, random.IntN(3)))
				replicas := slices.DeleteFunc(slices.Clone(s.Hosts), func(h *lab.Host) bool { return h == s.Master() })
				one := random.IntN(2)
				faults[fault%len(faults)](s.Master(), replicas[one], replicas[1-one])
				s.insert(1)
				for _, host := range s.Hosts {
					if !host.Live() {
						s.must(s.Restore(s.ctx, host))
					}
				}
				s.must(s.Sync(s.ctx))
			}
			writer.Stop()
			s.wantEqualHosts()
		})
	}
}

// The DDL is in no journal, and fails if a host runs it twice or misses it.
func TestPromoteLevelsAcrossFilesAndDDL(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 3, NoGTID: true})
	first, second, third := s.Hosts[0], s.Hosts[1], s.Hosts[2]
	s.insert(1)
	s.must(first.Exec(s.ctx, "CREATE TABLE shop.early (id INT)"))
	s.must(s.Sync(s.ctx))
	s.must(third.StopReceiving(s.ctx))
	s.must(first.Exec(s.ctx, "RENAME TABLE shop.early TO shop.late"))
	for _, host := range []*lab.Host{first, second, first} {
		s.must(host.Rotate(s.ctx, 2))
		s.insert(2)
		s.must(s.Sync(s.ctx))
	}
	s.wantValue(third, "SELECT COUNT(*) FROM shop.ledger", "1")
	first.Kill()
	s.must(s.Promote(s.ctx, third))
	s.must(third.Exec(s.ctx, "DROP TABLE shop.late"))
	s.wantValue(third, "SELECT COUNT(*) FROM shop.ledger", "7")

	// The first host misses a second change of master.
	s.must(s.Switch(s.ctx, second))
	s.insert(1)
	s.must(s.Rejoin(s.ctx, first))
	s.wantEqualHosts()
}

func TestOnlyADivergedHostIsRebuilt(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{NoGTID: true})
	first, second := s.Hosts[0], s.Hosts[1]
	s.insert(1)
	s.must(s.Sync(s.ctx))
	s.loseMaster(second)
	for _, wantRebuilt := range []bool{true, false} {
		s.insert(1)
		before := first.ID
		s.must(s.Restore(s.ctx, first))
		if rebuilt := first.ID != before; rebuilt != wantRebuilt {
			t.Fatalf("rebuilt: %t, want %t", rebuilt, wantRebuilt)
		}
		s.wantEqualHosts()
		first.Kill()
	}
}

func TestRejoinRefusesToSkipPurgedTransactions(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{NoGTID: true})
	s.Hosts[1].Kill()
	s.must(s.Master().KillDumps(s.ctx, "repl"))
	s.insert(1)
	s.must(s.Master().PurgeBinlogs(s.ctx))
	if err := s.Rejoin(s.ctx, s.Hosts[1]); err == nil || !strings.Contains(err.Error(), "not in the binlog") {
		t.Fatalf("got %v", err)
	}
}
