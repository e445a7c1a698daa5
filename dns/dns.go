// Package dns resolves the names that connectors dial, with their TTLs and CNAMEs.
package dns

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cdcwatch/monitor/model"
)

// serverTimeout leaves time to ask the next server within one look's patience.
const serverTimeout = time.Second

// Resolver asks its servers in turn, starting with the last that answered. It caches nothing.
type Resolver struct {
	servers []string
	current atomic.Int32
}

// New returns a resolver that uses the given servers, or the system's when there are none.
func New(servers []string) *Resolver { return &Resolver{servers: servers} }

// Resolve looks up the host of a name and port.
func (r *Resolver) Resolve(ctx context.Context, endpoint string) (model.Resolution, error) {
	answer, _, err := r.resolve(ctx, endpoint)
	return answer, err
}

func (r *Resolver) resolve(ctx context.Context, endpoint string) (answer model.Resolution, exchanges []exchange, err error) {
	host, port := model.SplitEndpoint(endpoint)
	if _, err := netip.ParseAddr(host); err == nil {
		return model.Resolution{Addresses: []string{endpoint}}, nil, nil
	}
	if len(r.servers) == 0 {
		return lookup(ctx, "", host, port)
	}
	first := int(r.current.Load())
	for i := range r.servers {
		next := (first + i) % len(r.servers)
		attempt, cancel := context.WithTimeout(ctx, serverTimeout)
		answer, exchanges, err = lookup(attempt, r.servers[next], host, port)
		cancel()
		if err == nil || model.FaultOf(err).Alive() {
			r.current.Store(int32(next))
			break
		}
		if ctx.Err() != nil {
			// Or a silent server would use up every caller's patience.
			r.current.Store(int32((next + 1) % len(r.servers)))
			break
		}
	}
	return answer, exchanges, err
}

// lookup leaves the hosts file, search domains and TCP fallback to Go's resolver.
// That hides TTLs and CNAME chains, so they are read from its packets.
func lookup(ctx context.Context, server, host, port string) (model.Resolution, []exchange, error) {
	seen := &records{port: port}
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if server != "" {
			address = server
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return seen.tap(conn), nil
	}}
	ips, err := resolver.LookupNetIP(ctx, "ip", host)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		// Only the end of its text is of use. The rest names the system's server, also when
		// another was asked, and a local port that differs each time.
		parts := strings.Split(failure.Err, ": ")
		kind := model.Silent
		if failure.IsNotFound {
			kind = model.Rejected
		}
		return model.Resolution{}, nil, &model.Fault{Kind: kind, Text: parts[len(parts)-1]}
	} else if err != nil {
		return model.Resolution{}, nil, err
	}
	seen.mu.Lock()
	defer seen.mu.Unlock()
	answer := seen.Resolution
	for _, ip := range ips {
		answer.Addresses = append(answer.Addresses, model.Endpoint(ip.String(), port))
	}
	slices.Sort(answer.Addresses)
	answer.Addresses = slices.Compact(answer.Addresses)
	if seen.overTCP {
		return answer, nil, nil
	}
	return answer, seen.exchanges, nil
}
