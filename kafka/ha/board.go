package ha

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// downAfter is how many of this daemon's beats another may miss. Counting beats needs no clock, and survives a freeze.
	downAfter = 15
	twinFor   = 4
	// skewSamples is how many beats the difference of two clocks is taken from.
	skewSamples = 10
)

// Board is what the topic holds. Every reader of the same records arrives at the same one.
type Board struct {
	me     Author
	claims map[string]*Record
	states map[string]*Record
	mail   map[string]*Record
	peers  map[string]*peer
	// litter holds the keys that count for nothing, and that compaction would keep.
	litter map[string]bool
	beats  int
	last   string
}

type peer struct {
	beat, offer *Record
	// heard is the number of this daemon's beats at the peer's last.
	heard  int
	delays []time.Duration
	// former is the run that beat before the last one. twinUntil counts like heard, and is set when that run beats again.
	former    string
	twinUntil int
}

func newBoard(me Author) *Board {
	return &Board{me: me, claims: map[string]*Record{}, states: map[string]*Record{}, mail: map[string]*Record{}, peers: map[string]*peer{}, litter: map[string]bool{}}
}

// apply takes in a record, and reports whether it counts: one of an older generation does not.
func (b *Board) apply(r *Record) (counts bool) {
	// Compaction leaves only the last claim, so what comes before any claim counts.
	claimed := b.claims[r.Subject]
	counts = r.Kind == claim || claimed == nil || claimed.offset == r.Generation && claimed.From == r.From
	switch b.last = r.ID(); r.Kind {
	case claim:
		b.claims[r.Subject] = r
	case state:
		b.applyState(r, counts)
	case mail:
		if b.mail[r.key()] == nil && counts {
			b.mail[r.key()] = r
		} else if b.mail[r.key()] == nil {
			b.litter[r.key()] = true
		}
	case beat:
		if r.From == b.me {
			b.beats++
		}
		p := b.peer(r.From.Daemon)
		if p.beat != nil && p.beat.From != r.From {
			if r.From.Run == p.former && b.beats > 0 {
				p.twinUntil = b.beats + twinFor
			}
			p.former = p.beat.From.Run
		}
		p.beat, p.heard = r, b.beats
	case offer:
		b.peer(r.From.Daemon).offer = r
	}
	return counts
}

// applyState takes a late state only in place of a still older generation's, and before the owner has written. Compaction may
// have left nothing better, and it is as safe as that of a daemon that was killed between storing a step and taking it.
func (b *Board) applyState(r *Record, counts bool) {
	old, claimed := b.states[r.Subject], b.claims[r.Subject]
	var replaces bool
	switch {
	case old == nil:
		replaces = true
	case r.Generation == old.Generation:
		replaces = counts && r.Sequence > old.Sequence
	case claimed != nil && (counts || old.Generation == claimed.offset):
		replaces = counts // generations begin anew in a topic that has been lost
	default:
		replaces = r.Generation > old.Generation
	}
	if replaces {
		b.states[r.Subject], r = r, old
	}
	if r != nil {
		b.litter[r.key()] = true
		delete(b.litter, b.states[r.Subject].key())
	}
}

func (b *Board) remove(key string) {
	delete(b.litter, key)
	delete(b.mail, key)
	if name, gone := strings.CutPrefix(key, keyOf(beat, "")); gone {
		delete(b.peers, name)
	}
}

func (b *Board) peer(name string) *peer {
	if b.peers[name] == nil {
		b.peers[name] = &peer{}
	}
	return b.peers[name]
}

// clock notes how long a beat that has just been written seems to have taken.
func (b *Board) clock(r *Record, now time.Time) {
	p := b.peer(r.From.Daemon)
	p.delays = append(p.delays[max(0, len(p.delays)-skewSamples+1):], now.Sub(r.Time))
}

// Owner names the daemon that has last claimed a subject. If that is this run, it also gives the generation.
func (b *Board) Owner(subject string) (daemon string, generation int64, mine bool) {
	if c := b.claims[subject]; c != nil {
		return c.From.Daemon, c.offset, c.From == b.me
	}
	return "", unowned, false
}

// States holds the last state of each subject. It must not be changed.
func (b *Board) States() map[string]*Record { return b.states }

// Mail lists what has been sent and not deleted, oldest first.
func (b *Board) Mail() []*Record {
	return slices.SortedFunc(maps.Values(b.mail), func(x, y *Record) int { return cmp.Compare(x.offset, y.offset) })
}

// Last is the id of the last record. Daemons that lose Kafka together have the same.
func (b *Board) Last() string { return b.last }

// Member is a daemon that has joined, and has not said goodbye.
type Member struct {
	Beat, Offer *Record
	Down        bool
	// Twin is set while two runs beat under its name.
	Twin bool
	// Behind is how far its clock is behind this one's, or 0 until that is known.
	Behind time.Duration
}

// Offers lists the subjects that it can take. known is false until it has said so.
func (m Member) Offers() (subjects []string, known bool) {
	known = m.Offer != nil && json.Unmarshal(m.Offer.Value, &subjects) == nil
	return subjects, known
}

// Members lists them by name.
func (b *Board) Members() (members []Member) {
	for _, name := range slices.Sorted(maps.Keys(b.peers)) {
		if p := b.peers[name]; p.beat != nil {
			m := Member{Beat: p.beat, Offer: p.offer, Down: b.beats-p.heard > downAfter, Twin: b.beats < p.twinUntil}
			if len(p.delays) == skewSamples {
				m.Behind = slices.Min(p.delays)
			}
			members = append(members, m)
		}
	}
	return members
}
