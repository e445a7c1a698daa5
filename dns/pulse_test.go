package dns

import (
	"sync/atomic"
	"testing"

	miekg "github.com/miekg/dns"
)

func TestPulseShowsWhetherANameHasMoved(t *testing.T) {
	const alias, one, two = "master.db.test. 5 CNAME db.db.test.", "db.db.test. 5 A 10.0.0.1", "db.db.test. 5 A 10.0.0.2"
	for title, tc := range map[string]struct {
		then miekg.HandlerFunc
		want bool
	}{
		"another order and TTL": {zone(t, alias, "db.db.test. 1 A 10.0.0.2", one), true},
		"another address":       {zone(t, alias, one, "db.db.test. 5 A 10.0.0.3"), false},
		"an address less":       {zone(t, alias, one), false},
		"no record":             {zone(t), false},
		"no answer":             {func(miekg.ResponseWriter, *miekg.Msg) {}, false},
	} {
		t.Run(title, func(t *testing.T) {
			var handler atomic.Value
			var questions atomic.Int32
			handler.Store(zone(t, alias, one, two))
			n := New([]string{serve(t, func(w miekg.ResponseWriter, question *miekg.Msg) {
				questions.Add(1)
				handler.Load().(miekg.HandlerFunc)(w, question)
			})}).Follow(name)
			defer n.Close()
			if _, err := n.Resolve(t.Context()); err != nil {
				t.Fatal(err)
			}
			if questions.Store(0); !n.Unchanged(t.Context()) || questions.Load() != 1 {
				t.Fatalf("the first pulse asked %d questions, want one that finds no change", questions.Load())
			}
			if handler.Store(tc.then); n.Unchanged(t.Context()) != tc.want {
				t.Errorf("unchanged = %t, want %t", !tc.want, tc.want)
			}
		})
	}
}

func TestPulseShowsThatANameHasComeBack(t *testing.T) {
	var handler atomic.Value
	handler.Store(zone(t))
	n := New([]string{serve(t, func(w miekg.ResponseWriter, question *miekg.Msg) { handler.Load().(miekg.HandlerFunc)(w, question) })}).Follow(name)
	if _, err := n.Resolve(t.Context()); err == nil || !n.Unchanged(t.Context()) {
		t.Fatalf("a name that is still missing has changed, or was found: %v", err)
	}
	if handler.Store(zone(t, "master.db.test. 5 A 10.0.0.1")); n.Unchanged(t.Context()) {
		t.Error("its new address was missed")
	}
}
