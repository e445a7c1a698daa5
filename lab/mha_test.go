//go:build lab && full

package lab_test

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/miekg/dns"

	"cdcwatch/lab"
)

func (s stage) wantMaster(host *lab.Host) {
	s.Helper()
	reply, err := dns.ExchangeContext(s.ctx, new(dns.Msg).SetQuestion(dns.Fqdn(s.MasterName), dns.TypeA), shared.DNS.Address)
	s.must(err)
	if s.Master() != host || len(reply.Answer) != 1 || !reply.Answer[0].(*dns.A).A.Equal(net.ParseIP(host.IP)) {
		s.Fatalf("the master is %s and its name gives %v, want %s", s.Master(), reply.Answer, host)
	}
}

func TestMHASwitchesAndFailsOver(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 3})
	second := s.Hosts[1]
	connector := s.streamingConnector()
	writer := s.StartWriter(lab.WriterOptions{Mixed: true})
	s.waitForWrites()

	s.must(s.MHASwitch(s.ctx, second))
	s.wantMaster(second)
	s.waitForWrites()
	hosts, err := connector.Hosts(s.ctx)
	s.must(err)
	if len(hosts) > 0 {
		t.Fatalf("the hook spared the dump thread on %v", hosts)
	}

	manager, err := s.StartMHA(s.ctx)
	s.must(err)
	s.must(connector.Stop(s.ctx))
	s.must(s.Sync(s.ctx))
	second.Kill()
	s.must(manager.WaitFailover(s.ctx))
	if s.Master() == second {
		t.Fatalf("no failover:\n%s", manager.Log())
	}
	s.wantMaster(s.Master())
	s.waitForWrites()
	s.move(connector)
	writer.Stop()
	s.wantAllDelivered(connector)
}

func TestMHAWithoutGTID(t *testing.T) {
	for _, hosts := range []int{2, 3} {
		t.Run(fmt.Sprint(hosts, " hosts"), func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{Hosts: hosts, NoGTID: true})
			first, second := s.Hosts[0], s.Hosts[1]
			connector := s.streamingConnector()
			writer := s.StartWriter(lab.WriterOptions{Mixed: true})
			s.must(second.Rotate(s.ctx, 2))
			s.waitForWrites()

			s.must(s.MHASwitch(s.ctx, second))
			s.wantMaster(second)
			s.waitForWrites()
			reading, err := connector.Hosts(s.ctx)
			s.must(err)
			if !slices.Equal(reading, []*lab.Host{first}) {
				t.Fatalf("the connector reads %v, want it spared on %s", reading, first)
			}

			// Each replica misses another amount, which MHA must fetch from relay logs and the dead master.
			manager, err := s.StartMHA(s.ctx)
			s.must(err)
			for _, replica := range slices.Delete(slices.Clone(s.Hosts), 1, 2) {
				s.must(replica.StopReceiving(s.ctx))
				s.waitForWrites()
			}
			unsent := s.insert(1)[0]
			second.Kill()
			s.must(manager.WaitFailover(s.ctx))
			if s.Master() == second {
				t.Fatalf("no failover:\n%s", manager.Log())
			}
			s.wantMaster(s.Master())
			s.wantValue(s.Master(), fmt.Sprintf("SELECT COUNT(*) FROM shop.ledger WHERE id = %d", unsent), "1")
			s.waitForWrites()

			s.must(s.Rejoin(s.ctx, second))
			s.must(s.Sync(s.ctx))
			s.must(s.MHASwitch(s.ctx, second))
			s.wantMaster(second)
			s.waitForWrites()
			writer.Stop()
			s.wantEqualHosts()
		})
	}
}
