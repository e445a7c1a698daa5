//go:build lab && full

package lab_test

import (
	"net"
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
