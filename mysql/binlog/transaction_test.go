package binlog

import (
	"testing"

	"cdcwatch/monitor/model"
)

// Each letter is an event: B begins, m maps a table, o has rows of another table, and a digit that many captured rows.
func TestWhatAnOffsetLeavesOwed(t *testing.T) {
	for name, c := range map[string]struct {
		events      string
		event, rows uint64
		owed        bool
	}{
		"the last row":                     {"Bm3mo", 2, 3, false},
		"one row to go":                    {"Bm3mo", 2, 2, true},
		"one event to go":                  {"Bm33", 2, 3, true},
		"one statement to go":              {"Bm1m1", 2, 1, true},
		"a heartbeat in front of the rows": {"Bm3mo", 1, 0, true},
		"a heartbeat behind them":          {"Bm3mo", 4, 0, false},
	} {
		var tx transaction
		tx.begin(true)
		for _, event := range c.events {
			if event <= '9' {
				tx.takeCaptured(nil, model.ScanQuery{Events: c.event, Rows: c.rows}, func() bool { return uint64(event-'0') == c.rows })
			}
			tx.events++
		}
		if tx.owed != c.owed {
			t.Errorf("%s: owed is %t", name, tx.owed)
		}
	}
}
