package storm

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// standIn is another daemon's view of the same receiver.
func (l *timeline) standIn() *timeline {
	other := newTimeline(l.t, l.policy.Style)
	other.policy.NewID, other.threads = func(string) string { return "of the stand-in" }, l.threads
	return other
}

func TestWhatAStandInLeftOpenIsResolved(t *testing.T) {
	for _, style := range []Style{Changes, Alerts, Pager} {
		t.Run(string(style), func(t *testing.T) {
			l := newTimeline(t, style)
			other := l.standIn()
			if other.during(time.Minute, about(model.MasterDown, 1)); len(l.threads) != 1 {
				t.Fatalf("the stand-in has opened %v", l.threads)
			}
			l.memory.Overhear(other.sent[len(other.sent)-1])
			if l.during(time.Minute); len(l.threads) != 0 {
				t.Errorf("%v is left open", l.threads)
			}
		})
	}
}

func TestWhatAStandInResolvedWronglyFiresAgain(t *testing.T) {
	for _, style := range []Style{Changes, Alerts, Pager} {
		t.Run(string(style), func(t *testing.T) {
			l := newTimeline(t, style)
			l.during(time.Minute, about(model.MasterDown, 1))
			resolved := l.sent[len(l.sent)-1]
			resolved.Status, resolved.Opens = model.Resolved, false
			l.receive([]model.Message{resolved})
			l.memory.Overhear(resolved)
			if l.during(time.Minute, about(model.MasterDown, 1)); len(l.threads) != 1 {
				t.Errorf("the receiver has %v open", l.threads)
			}
		})
	}
}
