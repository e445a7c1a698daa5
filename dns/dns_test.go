package dns

import (
	"context"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	miekg "github.com/miekg/dns"

	"cdcwatch/monitor/model"
)

const name = "master.db.test:3306"

// serve answers over UDP and TCP on one loopback port.
func serve(t *testing.T, handler miekg.HandlerFunc) string {
	t.Helper()
	for range 20 {
		stream, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = stream.Close() })
		packets, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", stream.Addr().String())
		if err != nil {
			continue // taken for UDP only
		}
		t.Cleanup(func() { _ = packets.Close() })
		for _, server := range []*miekg.Server{{Listener: stream, Handler: handler}, {PacketConn: packets, Handler: handler}} {
			go func() { _ = server.ActivateAndServe() }()
		}
		return stream.Addr().String()
	}
	t.Fatal("no port is free for both UDP and TCP")
	return ""
}

// zone answers every question with the CNAMEs and the records of the type asked for.
func zone(t *testing.T, lines ...string) miekg.HandlerFunc {
	t.Helper()
	var all []miekg.RR
	for _, line := range lines {
		record, err := miekg.NewRR(line)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, record)
	}
	return func(w miekg.ResponseWriter, question *miekg.Msg) {
		reply := new(miekg.Msg).SetReply(question)
		reply.Authoritative = true
		for _, record := range all {
			if kind := record.Header().Rrtype; kind == miekg.TypeCNAME || kind == question.Question[0].Qtype {
				reply.Answer = append(reply.Answer, miekg.Copy(record))
			}
		}
		_ = w.WriteMsg(reply)
	}
}

func oneAddress(t *testing.T) miekg.HandlerFunc { return zone(t, "master.db.test. 5 A 192.0.2.1") }

func failing(code int) miekg.HandlerFunc {
	return func(w miekg.ResponseWriter, question *miekg.Msg) {
		_ = w.WriteMsg(new(miekg.Msg).SetRcode(question, code))
	}
}

func truncating(overTCP miekg.HandlerFunc) miekg.HandlerFunc {
	return func(w miekg.ResponseWriter, question *miekg.Msg) {
		if w.LocalAddr().Network() == "tcp" {
			overTCP(w, question)
			return
		}
		reply := new(miekg.Msg).SetReply(question)
		reply.Truncated = true
		_ = w.WriteMsg(reply)
	}
}

func deadServer(t *testing.T) string {
	t.Helper()
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	return conn.LocalAddr().String()
}

func TestAnswers(t *testing.T) {
	chain := zone(t, "master.db.test. 5 CNAME VIP.db.test.", "VIP.db.test. 60 CNAME db1.db.test.", "db1.db.test. 10 A 192.0.2.1")
	followed := model.Resolution{Addresses: []string{"192.0.2.1:3306"}, Aliases: []string{name, "vip.db.test:3306", "db1.db.test:3306"}, TTL: time.Minute}
	for title, c := range map[string]struct {
		handler miekg.HandlerFunc
		want    model.Resolution
	}{
		"several addresses": {
			zone(t, "master.db.test. 5 A 192.0.2.2", "master.db.test. 7 A 192.0.2.1", "master.db.test. 5 A 192.0.2.2", "master.db.test. 5 AAAA 2001:db8::1"),
			model.Resolution{Addresses: []string{"192.0.2.1:3306", "192.0.2.2:3306", "[2001:db8::1]:3306"}, Aliases: []string{name}, TTL: 7 * time.Second},
		},
		"only IPv6":   {zone(t, "master.db.test. 0 AAAA 2001:db8::1"), model.Resolution{Addresses: []string{"[2001:db8::1]:3306"}, Aliases: []string{name}}},
		"CNAME chain": {chain, followed},
		"truncated":   {truncating(chain), followed},
	} {
		t.Run(title, func(t *testing.T) {
			got, err := New([]string{serve(t, c.handler)}).Resolve(t.Context(), name)
			if err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %v and %v, want %v", got, err, c.want)
			}
		})
	}
}

func TestAddressNeedsNoServer(t *testing.T) {
	for _, endpoint := range []string{"192.0.2.1:3306", "[2001:db8::1]:3306"} {
		got, err := New([]string{deadServer(t)}).Resolve(t.Context(), endpoint)
		if err != nil || !reflect.DeepEqual(got.Addresses, []string{endpoint}) {
			t.Errorf("got %v and %v, want %s", got, err, endpoint)
		}
	}
}

func TestNothingIsCached(t *testing.T) {
	var moved atomic.Bool
	zones := map[bool]miekg.HandlerFunc{false: oneAddress(t), true: zone(t, "master.db.test. 5 A 192.0.2.2")}
	resolver := New([]string{serve(t, func(w miekg.ResponseWriter, question *miekg.Msg) { zones[moved.Load()](w, question) })})
	for _, want := range []string{"192.0.2.1:3306", "192.0.2.2:3306"} {
		if got, err := resolver.Resolve(t.Context(), name); err != nil || got.Addresses[0] != want {
			t.Errorf("got %v and %v, want %s", got, err, want)
		}
		moved.Store(true)
	}
}

func TestFaults(t *testing.T) {
	for title, c := range map[string]struct {
		servers []string
		want    model.Fault
	}{
		"NXDOMAIN is final": {[]string{serve(t, failing(miekg.RcodeNameError)), serve(t, oneAddress(t))}, model.Fault{Kind: model.Rejected, Text: "no such host"}},
		"no address":        {[]string{serve(t, zone(t))}, model.Fault{Kind: model.Rejected, Text: "no such host"}},
		"dead server":       {[]string{deadServer(t)}, model.Fault{Kind: model.Silent, Text: "connection refused"}},
	} {
		t.Run(title, func(t *testing.T) {
			_, err := New(c.servers).Resolve(t.Context(), name)
			if got := model.FaultOf(err); got == nil || *got != c.want {
				t.Errorf("got %#v, want %#v", got, c.want)
			}
		})
	}
}

func TestSecondServerTakesOver(t *testing.T) {
	for title, first := range map[string]string{
		"dead":     deadServer(t),
		"silent":   serve(t, func(miekg.ResponseWriter, *miekg.Msg) {}),
		"SERVFAIL": serve(t, failing(miekg.RcodeServerFailure)),
		"REFUSED":  serve(t, failing(miekg.RcodeRefused)),
	} {
		t.Run(title, func(t *testing.T) {
			resolver := New([]string{first, serve(t, oneAddress(t))})
			got, err := resolver.Resolve(t.Context(), name)
			if err != nil || strings.Join(got.Addresses, " ") != "192.0.2.1:3306" || resolver.current.Load() != 1 {
				t.Errorf("got %v and %v, next from server %d; want the second server's answer, now and next", got, err, resolver.current.Load())
			}
		})
	}
}

func TestSilentServerIsLeftWhenTheCallerGivesUp(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	resolver := New([]string{serve(t, func(miekg.ResponseWriter, *miekg.Msg) { giveUp() }), serve(t, oneAddress(t))})
	if _, err := resolver.Resolve(ctx, name); err == nil || resolver.current.Load() != 1 {
		t.Errorf("got %v, next from server %d; want an error, and the second server next", err, resolver.current.Load())
	}
}
