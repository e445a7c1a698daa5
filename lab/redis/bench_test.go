//go:build lab && full

package redis

import (
	"fmt"
	"io"
	"net"
	"testing"
	"time"
)

// BenchmarkLook runs the daemon for 125 s against a master with 5,000 subscribers, and reports the
// time that the master's own command statistics give for all that the daemon asked, per look.
func BenchmarkLook(b *testing.B) {
	const subscribers = 5000
	for _, channels := range []int{20, subscribers} {
		b.Run(fmt.Sprint(channels, "_channels"), func(b *testing.B) {
			s := newPair(b)
			s.ctx = b.Context()
			for i := range subscribers {
				conn, err := net.Dial("tcp", s.a.Address)
				s.ok(err)
				defer func() { _ = conn.Close() }()
				_, err = fmt.Fprintf(conn, "CLIENT SETNAME app-%d\r\nSUBSCRIBE orders.%d\r\n", i, i%channels)
				s.ok(err)
				_, err = io.ReadFull(conn, make([]byte, len("+OK\r\n*3")))
				s.ok(err)
			}
			s.subscribers = subscribers
			s.run(`read_from: replica_preferred, expect: [{channel: orders.1}, {client: "app-*", min: 5000}]`)
			for b.Loop() {
				s.ok(s.a.ConfigResetStat(s.ctx).Err())
				time.Sleep(125 * time.Second)
			}
			stats, err := s.a.InfoMap(s.ctx, "commandstats").Result()
			s.ok(err)
			looks, spent := 0, 0
			for name, line := range stats["Commandstats"] {
				var calls, microseconds int
				_, err := fmt.Sscanf(line, "calls=%d,usec=%d", &calls, &microseconds)
				if s.ok(err); name == "cmdstat_info" {
					looks = calls
				}
				if name != "cmdstat_replconf" && name != "cmdstat_config|resetstat" {
					b.Log(name, line)
					spent += microseconds
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(looks), "looks")
			b.ReportMetric(float64(spent)/float64(looks), "server-µs/look")
		})
	}
}
