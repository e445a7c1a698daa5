package main

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyAFullRunThatHoldsPasses(t *testing.T) {
	peer := samples{9, 3, 5, 1}.byMedian("s")
	holds, misses := ratioAtMost(0.25, "peer", samples{1}.byMedian("s"), peer), ratioAtMost(0.25, "peer", samples{0, 1.1, 2}.byMedian("s"), peer)
	for name, c := range map[string]struct {
		outcome outcome
		want    verdict
		fails   bool
	}{
		"at the limit":      {outcome{result: result{comparisons: []comparison{holds}, full: true}}, passed, false},
		"one of two missed": {outcome{result: result{comparisons: []comparison{holds, misses}, full: true}}, missed, true},
		"short":             {outcome{result: result{comparisons: []comparison{holds}}}, shortened, false},
		"short and missed":  {outcome{result: result{comparisons: []comparison{misses}}}, missed, true},
		"left out":          {outcome{}, notRun, false},
		"broken off":        {outcome{err: errors.New("no lab")}, failed, true},
	} {
		t.Run(name, func(t *testing.T) {
			var printed strings.Builder
			err := report(&printed, []outcome{c.outcome})
			if got := c.outcome.verdict(); got != c.want || (err != nil) != c.fails || !strings.Contains(printed.String(), "  "+string(c.want)+"\n") {
				t.Errorf("got %q and the error %v, want %q; printed:%s", got, err, c.want, &printed)
			}
		})
	}
}
