package ha

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

const subject = "cluster/orders"

// log is a topic that one reader has followed from its start.
type log struct {
	entries []entry
	board   *Board
	next    int64
}

func newLog() *log { return &log{board: newBoard(Author{"reader", "0"})} }

func (l *log) write(r Record) (counts bool) {
	r.offset, r.Sequence = l.next, uint64(l.next)
	l.entries, l.next = append(l.entries, entry{&r, r.key()}), l.next+1
	return l.board.apply(&r)
}

func (l *log) sweep() {
	for key := range l.board.litter {
		l.entries, l.next = append(l.entries, entry{deleted: key}), l.next+1
		l.board.remove(key)
	}
}

// compact keeps each key's last entry among the first count, as Kafka's cleaner does.
func (l *log) compact(count int) {
	last := map[string]int{}
	for i, e := range l.entries[:count] {
		last[e.deleted] = i
	}
	var kept []entry
	for i, e := range l.entries {
		if i >= count || last[e.deleted] == i && e.Record != nil {
			kept = append(kept, e)
		}
	}
	l.entries = kept
}

func (l *log) reread() *Board {
	b := newBoard(Author{"newcomer", "0"})
	for _, e := range l.entries {
		if e.Record == nil {
			b.remove(e.deleted)
		} else {
			b.apply(e.Record)
		}
	}
	return b
}

// Daemons claim, and go on writing long after they have been deposed.
func TestNoAcknowledgedStateIsLostAndNoDeposedOwnerIsAcknowledged(t *testing.T) {
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), newLog()
		generations, owner, acknowledged := map[Author]int64{}, Author{}, (*Record)(nil)
		for range 80 {
			from := Author{"ops", fmt.Sprint(random.IntN(3))}
			generation, claimed := generations[from]
			switch choice := random.IntN(10); {
			case choice < 2 || !claimed:
				generations[from], owner = l.next, from
				l.write(Record{Kind: claim, From: from, Subject: subject})
			case choice < 8:
				if counts := l.write(Record{Kind: state, From: from, Subject: subject, Generation: generation}); counts != (from == owner) {
					t.Fatalf("seed %d: a state of %v counts: %t, and the owner is %v", seed, from, counts, owner)
				} else if counts {
					acknowledged = l.entries[len(l.entries)-1].Record
				}
			case choice == 8:
				l.sweep()
			default:
				l.compact(random.IntN(len(l.entries) + 1))
			}
			if acknowledged == nil {
				continue
			}
			// A successor may find a step that was stored later and never taken, but nothing from before.
			for _, board := range []*Board{l.board, l.reread()} {
				got := board.States()[subject]
				if got == nil || got.Generation < acknowledged.Generation || got.offset < acknowledged.offset || acknowledged.Generation == generations[owner] && got != acknowledged {
					t.Fatalf("seed %d: %v finds %+v, and %+v was acknowledged", seed, board.me, got, acknowledged)
				}
			}
		}
		l.sweep()
		if l.compact(len(l.entries)); len(l.entries) > 2 {
			t.Fatalf("seed %d: %d records outlast compaction, want a claim and a state", seed, len(l.entries))
		}
	}
}

func TestMailOfADeposedOwnerIsNotDelivered(t *testing.T) {
	l, old, successor := newLog(), Author{"a", "1"}, Author{"b", "2"}
	l.write(Record{Kind: claim, From: old, Subject: subject})
	l.write(Record{Kind: mail, From: old, Subject: subject, To: "in time"})
	l.write(Record{Kind: claim, From: successor, Subject: subject})
	l.write(Record{Kind: mail, From: old, Subject: subject, To: "late"})
	l.write(Record{Kind: mail, From: old, Generation: unowned, To: "a command"})
	var got []string
	for _, m := range l.board.Mail() {
		got = append(got, m.To)
	}
	if !slices.Equal(got, []string{"in time", "a command"}) || len(l.board.litter) != 1 {
		t.Errorf("got %q, and the litter %v", got, l.board.litter)
	}
}

func TestAStateFromALostTopicDoesNotOutrankItsSuccessors(t *testing.T) {
	l, owner := newLog(), Author{"b", "2"}
	l.write(Record{Kind: state, From: Author{"a", "1"}, Subject: subject, Generation: 5000})
	l.write(Record{Kind: claim, From: owner, Subject: subject})
	l.write(Record{Kind: state, From: owner, Subject: subject, Generation: 1})
	if got := l.board.States()[subject]; got.From != owner {
		t.Errorf("the state is %+v", got)
	}
}

func TestAPeerIsDownByThisDaemonsBeatsAlone(t *testing.T) {
	l, peer, now := newLog(), Author{"ops-2", "2"}, time.Unix(1e9, 0)
	for i := range skewSamples {
		r := Record{Kind: beat, From: peer, Time: now.Add(-5*time.Second - time.Duration(i)*time.Second)}
		l.write(r)
		l.board.clock(&r, now)
	}
	for beats := range downAfter + 2 {
		if m := l.board.Members()[0]; m.Down != (beats > downAfter) || m.Behind != 5*time.Second {
			t.Fatalf("after %d beats: %+v", beats, m)
		}
		l.write(Record{Kind: beat, From: l.board.me})
	}
	if l.board.remove(keyOf(beat, peer.Daemon)); len(l.board.Members()) != 1 {
		t.Errorf("after its goodbye there are %+v", l.board.Members())
	}
}

// The file is the start of a real topic, with its log folder renamed. Never write it anew.
func TestRecordsOfFormat1AreRead(t *testing.T) {
	file, err := os.Open("testdata/format-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	b, lines := newBoard(Author{}), bufio.NewScanner(file)
	for offset := int64(0); lines.Scan(); offset++ {
		r, err := decode(offset, lines.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		b.apply(r)
	}
	owner, _, _ := b.Owner("self")
	if holds := b.States()["self"]; owner != "ops-1" || holds == nil || !strings.Contains(string(holds.Value), "big ALTER") || len(b.Mail()) != 2 || b.Members()[0].Offer == nil {
		t.Errorf("got %+v", b)
	}
}

func TestOtherRecordsAreRefusedByName(t *testing.T) {
	newer, _ := json.Marshal(Record{Format: format + 1})
	for value, want := range map[string]string{string(newer): "upgrade this one", `{"id": 7}`: "not cdcwatch's", "\x00avro": "not cdcwatch's"} {
		if _, err := decode(0, []byte(value)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", value, err, want)
		}
	}
}
