package lab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

const (
	recordTTL = 1 // seconds
	// longestAliasChain ends a loop of aliases.
	longestAliasChain = 8
)

// DNS is a name server over UDP and TCP. It mirrors its names in a hosts file, because a JVM
// cannot be given a name server of its own.
type DNS struct {
	// Address is the ip:port that it listens on.
	Address string

	hostsFile string
	servers   closers
	mu        sync.Mutex
	names     map[string]dnsEntry
}

// dnsEntry has either addresses or an alias.
type dnsEntry struct {
	addresses []netip.Addr
	alias     string
}

// StartDNS starts a name server that keeps its hosts file in dir.
func StartDNS(dir string) (*DNS, error) {
	d := &DNS{Address: FreeAddress(), hostsFile: filepath.Join(dir, "hosts"), names: map[string]dnsEntry{}}
	if err := errors.Join(d.writeHostsFile(), d.serve("udp"), d.serve("tcp")); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *DNS) serve(network string) error {
	outcome := make(chan error, 2)
	server := &dns.Server{
		Addr:              d.Address,
		Net:               network,
		Handler:           dns.HandlerFunc(d.answer),
		NotifyStartedFunc: func() { outcome <- nil },
	}
	go func() { outcome <- server.ListenAndServe() }()
	if err := <-outcome; err != nil {
		return err
	}
	d.servers.add(func() { _ = server.Shutdown() })
	return nil
}

// Close stops the server.
func (d *DNS) Close() { d.servers.close() }

// Set gives a name its IPv4 and IPv6 addresses. With none, the name no longer exists.
func (d *DNS) Set(name string, addresses ...string) error {
	var entry dnsEntry
	for _, text := range addresses {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return err
		}
		entry.addresses = append(entry.addresses, address)
	}
	return d.put(name, entry)
}

// Alias makes name a CNAME of target.
func (d *DNS) Alias(name, target string) error {
	return d.put(name, dnsEntry{alias: dns.CanonicalName(target)})
}

func (d *DNS) put(name string, entry dnsEntry) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.names[dns.CanonicalName(name)] = entry
	return d.writeHostsFile()
}

// resolve returns the names passed on the way, from name itself, and the addresses of the last.
func (d *DNS) resolve(name string) (chain []string, addresses []netip.Addr) {
	for name != "" && len(chain) < longestAliasChain {
		chain = append(chain, name)
		name, addresses = d.names[name].alias, d.names[name].addresses
	}
	return chain, addresses
}

func (d *DNS) writeHostsFile() error {
	// The file replaces all of the JVM's lookups, that of its own machine too.
	machine, err := os.Hostname()
	if err != nil {
		return err
	}
	text := fmt.Appendf(nil, "127.0.0.1 localhost\n127.0.0.1 %s\n", machine)
	for name := range d.names {
		_, addresses := d.resolve(name)
		for _, address := range addresses {
			text = fmt.Appendf(text, "%s %s\n", address, strings.TrimSuffix(name, "."))
		}
	}
	return replaceFile(d.hostsFile, string(text))
}

func (d *DNS) answer(w dns.ResponseWriter, request *dns.Msg) {
	question := request.Question[0] // the server refuses requests without exactly one
	d.mu.Lock()
	chain, addresses := d.resolve(dns.CanonicalName(question.Name))
	d.mu.Unlock()

	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	header := func(name string, kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: recordTTL}
	}
	for i, target := range chain[1:] {
		reply.Answer = append(reply.Answer, &dns.CNAME{Hdr: header(chain[i], dns.TypeCNAME), Target: target})
	}
	owner := chain[len(chain)-1]
	for _, address := range addresses {
		ip := net.IP(address.AsSlice())
		if address.Is4() && question.Qtype == dns.TypeA {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header(owner, dns.TypeA), A: ip})
		} else if address.Is6() && question.Qtype == dns.TypeAAAA {
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header(owner, dns.TypeAAAA), AAAA: ip})
		}
	}
	if len(addresses) == 0 {
		reply.Rcode = dns.RcodeNameError
	}
	_ = w.WriteMsg(reply) // the client may have left
}
