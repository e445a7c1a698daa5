package monitor

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneLoopThatStandsStillIsNotAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &Monitor{}
		orders, billing := m.newLap("orders", stuck), m.newLap("billing", stuck)
		time.Sleep(stuck + time.Second)
		orders.done()
		if err := m.Alive(); err == nil || !strings.Contains(err.Error(), "billing") {
			t.Errorf("got %v, want billing named", err)
		}
		if billing.done(); m.Alive() != nil {
			t.Errorf("got %v once both have turned", m.Alive())
		}
	})
}
