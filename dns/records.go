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
}

func (r *records) add(packet []byte) {
	var message dnsmessage.Message
	if message.Unpack(packet) != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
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
		return packetTap{udp, r}
	}
	return &streamTap{Conn: conn, records: r}
}

type packetTap struct {
	*net.UDPConn
	records *records
}

func (t packetTap) Read(buffer []byte) (int, error) {
	n, err := t.UDPConn.Read(buffer)
	t.records.add(buffer[:n])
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
		t.records.add(t.received[2:])
	}
	return n, err
}
