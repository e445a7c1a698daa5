package dns

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"cdcwatch/monitor/model"
)

// largestPacket is the size that Go's resolver offers to take.
const largestPacket = 1232

// Name follows one name. A lookup never waits for a pulse.
type Name struct {
	resolver *Resolver
	endpoint string
	last     atomic.Pointer[outcome]

	// mu guards the pulse's socket.
	mu     sync.Mutex
	socket net.Conn
	server string
	buffer []byte
}

// outcome is what a lookup found, and those of its exchanges that gave addresses.
type outcome struct {
	addresses []string
	exchanges []exchange
}

// exchange is one question over UDP, and the addresses in its answer.
type exchange struct {
	server    string
	question  []byte
	addresses []string
}

// Follow asks nothing yet.
func (r *Resolver) Follow(endpoint string) *Name { return &Name{resolver: r, endpoint: endpoint} }

// Resolve is a whole lookup.
func (n *Name) Resolve(ctx context.Context) (model.Resolution, error) {
	answer, exchanges, err := n.resolver.resolve(ctx, n.endpoint)
	n.last.Store(&outcome{answer.Addresses, exchanges})
	return answer, err
}

// Unchanged reports whether the name still leads to the addresses of the last lookup. It repeats only the questions
// that gave those, on a held socket, so it misses a first address of the other IP version. It is no evidence:
// a change calls for a lookup.
func (n *Name) Unchanged(ctx context.Context) bool {
	last := n.last.Load()
	if last == nil {
		return false
	}
	if len(last.exchanges) == 0 { // an IP, the hosts file, an answer over TCP, or none
		ctx, cancel := context.WithTimeout(ctx, serverTimeout)
		defer cancel()
		answer, _ := n.resolver.Resolve(ctx, n.endpoint)
		return slices.Equal(answer.Addresses, last.addresses)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range last.exchanges {
		if addresses, err := n.repeat(ctx, e); err != nil || !slices.Equal(addresses, e.addresses) {
			n.hangUp()
			return false
		}
	}
	return true
}

func (n *Name) repeat(ctx context.Context, e exchange) (_ []string, err error) {
	if n.socket == nil || n.server != e.server {
		n.hangUp()
		if n.socket, err = new(net.Dialer).DialContext(ctx, "udp", e.server); err != nil {
			return nil, err
		}
		n.server, n.buffer = e.server, make([]byte, largestPacket)
	}
	id := uint16(rand.Uint32())
	binary.BigEndian.PutUint16(e.question, id)
	if err = n.socket.SetDeadline(time.Now().Add(serverTimeout)); err == nil {
		_, err = n.socket.Write(e.question)
	}
	for err == nil {
		var size int
		var answer dnsmessage.Message
		if size, err = n.socket.Read(n.buffer); err == nil && answer.Unpack(n.buffer[:size]) == nil && answer.ID == id {
			return addressesIn(answer), nil
		}
	}
	return nil, err
}

// Close gives up the held socket, once a pulse that is under way has ended.
func (n *Name) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hangUp()
}

func (n *Name) hangUp() {
	if n.socket != nil {
		_ = n.socket.Close() // nothing is lost with it
		n.socket = nil
	}
}

// addressesIn returns them raw and sorted.
func addressesIn(answer dnsmessage.Message) (addresses []string) {
	for _, record := range answer.Answers {
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			addresses = append(addresses, string(body.A[:]))
		case *dnsmessage.AAAAResource:
			addresses = append(addresses, string(body.AAAA[:]))
		}
	}
	slices.Sort(addresses)
	return addresses
}
