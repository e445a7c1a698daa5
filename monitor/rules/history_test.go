package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// The damage comes just before the switch, so only a look at that moment finds it.
func TestDamagedHistoryKeepsAStreamingConnectorRunning(t *testing.T) {
	for damage, spoil := range map[string]func(*topic){
		"is missing": func(t *topic) { *t = topic{missing: true} },
		"is empty":   func(t *topic) { t.cut = len(t.records) },
		"has lost":   func(t *topic) { t.cut = 1 },
	} {
		t.Run(damage, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName)
			sound := *c.history()
			spoil(c.history())
			w.switchOver(w.b, masterName)
			w.awaitFinding(5*time.Second, model.HistoryDamaged, damage)
			w.awaitFinding(5*time.Second, model.RestartBlocked, "gate history")
			w.wantWrites()

			*c.history() = sound
			w.awaitHealed(15*time.Second, c, w.b)
			w.awaitResolved(time.Second, model.HistoryDamaged)
		})
	}
}

func TestRetentionOfTheHistoryWarnsAndBlocksNothing(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	c.history().expiring = "retention.ms=604800000"
	w.awaitFinding(2*time.Minute, model.HistoryDamaged, "retention.ms=604800000", "retention.ms=-1")
	w.switchOver(w.b, masterName)
	w.within(10*time.Second, "it has moved", func() bool { return c.host() == w.b })
}
