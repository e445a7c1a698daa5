package rules_test

import (
	"fmt"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// BenchmarkDecide times one look at a healthy, busy cluster, averaged over the looks that also ask the gates.
func BenchmarkDecide(b *testing.B) {
	for _, size := range []int{10, 1000} {
		for _, users := range []string{"own", "shared"} {
			b.Run(fmt.Sprintf("%d connectors/%s users", size, users), func(b *testing.B) {
				w := newWorld(b, model.Heal)
				for i := range size {
					if c := w.addConnector(fmt.Sprint("cdc-", i), w.policy.Names()[i%2]); users == "shared" {
						sharedUser(c)
					}
				}
				w.run(10 * time.Second)
				w.warmUp()
				d := w.daemon
				w.daemon = nil
				for b.Loop() {
					b.StopTimer()
					w.step()
					facts := d.look()
					b.StartTimer()
					rules.Decide(&d.memory, facts, w.policy, w.now.Add(2*instant))
				}
			})
		}
	}
}
