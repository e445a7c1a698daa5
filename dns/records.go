package dns

import (
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"cdcwatch/monitor/model"
)

// records collects the TTL and the aliases from the answers to one lookup.
type records struct {
	mu   sync.Mutex
	port string
	model.Resolution
	exchanges []exchange
	overTCP   bool
}

// add takes in an answer. Over TCP, asked is empty.
func (r *records) add(asked exchange, packet []byte) {
	var message dnsmessage.Message
	if message.Unpack(packet) != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if asked.addresses = addressesIn(message); asked.question == nil {
		r.overTCP = true
	} else if len(asked.addresses) > 0 {
		r.exchanges = append(r.exchanges, asked)
	}
	for _, record := range message.Answers {
		// Any link of a chain may be the one that moves, so the longest TTL counts.
		r.TTL = max(r.TTL, time.Duration(record.Header.TTL)*time.Second)
		if alias := model.Endpoint(record.Header.Name.String(), r.port); !slices.Contains(r.Aliases, alias) {
			r.Aliases = append(r.Aliases, alias)
		}
	}
}

// tap keeps a UDP connection a net.PacketConn: Go's resolver picks its framing by that.
func (r *records) tap(conn net.Conn) net.Conn {
	if udp, ok := conn.(*net.UDPConn); ok {
		return &packetTap{UDPConn: udp, records: r}
	}
	return &streamTap{Conn: conn, records: r}
}

type packetTap struct {
	*net.UDPConn
	records *records
	asked   exchange
}

func (t *packetTap) Write(question []byte) (int, error) {
	t.asked = exchange{server: t.RemoteAddr().String(), question: slices.Clone(question)}
	return t.UDPConn.Write(question)
}

func (t *packetTap) Read(buffer []byte) (int, error) {
	n, err := t.UDPConn.Read(buffer)
	t.records.add(t.asked, buffer[:n])
	return n, err
}

// streamTap reads the one answer of a TCP connection, which follows its length in two bytes.
type streamTap struct {
	net.Conn
	records  *records
	received []byte
}

func (t *streamTap) Read(buffer []byte) (int, error) {
	n, err := t.Conn.Read(buffer)
	t.received = append(t.received, buffer[:n]...)
	if size := len(t.received) - 2; size > 0 && size == int(binary.BigEndian.Uint16(t.received)) {
		t.records.add(exchange{}, t.received[2:])
	}
	return n, err
}
