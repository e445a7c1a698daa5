//go:build lab

package lab_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"cdcwatch/lab"
)

func TestDNSFollowsAliases(t *testing.T) {
	err := errors.Join(shared.DNS.Set("db.lab.test", "127.1.2.3", "::1"), shared.DNS.Alias("alias.lab.test", "db.lab.test"))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		network, name string
		kind          uint16
		want          string
	}{
		{"udp", "alias.lab.test.", dns.TypeA, "NOERROR db.lab.test. 127.1.2.3"},
		{"tcp", "DB.lab.test.", dns.TypeAAAA, "NOERROR ::1"},
		{"udp", "other.lab.test.", dns.TypeA, "NXDOMAIN"},
	} {
		client := dns.Client{Net: c.network, Timeout: time.Minute}
		reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(c.name, c.kind), shared.DNS.Address)
		if err != nil {
			t.Fatal(err)
		}
		got := dns.RcodeToString[reply.Rcode]
		for _, answer := range reply.Answer {
			got += " " + dns.Field(answer, 1)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRESTProxyDropsAndRecords(t *testing.T) {
	webhook, err := lab.StartWebhook()
	if err != nil {
		t.Fatal(err)
	}
	defer webhook.Close()
	proxy, err := lab.StartRESTProxy(webhook.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	statuses := make(chan int, 2)
	proxy.Before(func(r lab.Request) bool { return r.Path != "/dropped" })
	proxy.After(func(_ lab.Request, status int) { statuses <- status })

	for _, path := range []string{"/dropped", "/kept"} {
		response, err := http.Post(proxy.URL+path, "application/json", strings.NewReader(`{"next_step":"`+path+`"}`))
		if err == nil {
			err = response.Body.Close()
		}
		if (err != nil) != (path == "/dropped") {
			t.Fatalf("%s: %v", path, err)
		}
	}
	if posts := webhook.Posts(); len(posts) != 1 || posts[0].NextStep != "/kept" || len(statuses) != 1 {
		t.Errorf("got the posts %+v and %d answers", posts, len(statuses))
	}
	want := []lab.Request{{Method: "POST", Path: "/dropped"}, {Method: "POST", Path: "/kept"}}
	if got := proxy.Requests(); !slices.Equal(got, want) {
		t.Errorf("recorded %v", got)
	}
}

func TestTCPProxyResetsAndMoves(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	proxy, err := lab.StartTCPProxy(lab.FreeAddress(), s.Hosts[0].Address())
	s.must(err)
	defer proxy.Close()
	greeted := func() net.Conn {
		conn, err := net.Dial("tcp", proxy.Address)
		s.must(err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = conn.Read(make([]byte, 1))
		s.must(err)
		return conn
	}
	old := greeted()
	proxy.Point(s.Hosts[1].Address())
	proxy.Reset()
	if _, err := io.ReadAll(old); !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("the open connection ended with %v", err)
	}
	s.Hosts[0].Kill()
	greeted()
}
