package ledger_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger"
)

func TestNotices(t *testing.T) {
	drift := model.Drift.About("cdc", "it reads a")
	patient := drift.After(2 * time.Second)
	saw := func(findings ...model.Finding) ledger.Look { return ledger.Look{Findings: findings} }
	blind := ledger.Look{Unproved: func(model.Finding) bool { return true }}
	cases := []struct {
		name string
		// looks are a second apart.
		looks []ledger.Look
		want  []string
	}{
		{"fires once and resolves once", []ledger.Look{saw(drift, drift), saw(drift), saw(), saw()}, []string{"0 firing since 0", "2 resolved since 0"}},
		{"new words are no new finding", []ledger.Look{saw(drift), saw(model.Drift.About("cdc", "it reads b"))}, []string{"0 firing since 0"}},
		{"a new severity fires again", []ledger.Look{saw(drift), saw(drift.As(model.Critical))}, []string{"0 firing since 0", "1 firing since 0"}},
		{"waits out its patience", []ledger.Look{saw(patient), saw(patient), saw(patient)}, []string{"2 firing since 0"}},
		{"patience starts over after a gap", []ledger.Look{saw(patient), saw(), saw(patient), saw(patient)}, nil},
		{"one look has no patience", []ledger.Look{{Findings: []model.Finding{patient}, Impatient: true}}, []string{"0 firing since 0"}},
		{"stays open while unproved", []ledger.Look{saw(drift), blind, saw(drift), saw()}, []string{"0 firing since 0", "3 resolved since 0"}},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			var book ledger.Ledger
			var got []string
			for second, look := range tc.looks {
				look.Now = time.Unix(int64(second), 0)
				for _, notice := range book.Update(look) {
					got = append(got, fmt.Sprintf("%d %s since %d", notice.Time.Unix(), notice.Status, notice.Since.Unix()))
				}
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("notices = %q, want %q", got, tc.want)
			}
		})
	}
}

func TestEventIsToldAndNeverOpen(t *testing.T) {
	var book ledger.Ledger
	notices := book.Update(ledger.Look{Now: time.Unix(1, 0), Events: []model.Finding{model.Failover.About("orders", "a to b")}})
	if len(notices) != 1 || notices[0].Status != model.Event || len(book.Findings()) != 0 {
		t.Errorf("notices = %v, open = %v, want one event and nothing open", notices, book.Findings())
	}
}
