package ha

import (
	"encoding/json"
	"fmt"
	"time"
)

// format changes whenever a record changes its meaning. Each change needs a migration.
const format = 1

type kind string

const (
	// A claim makes its author the owner of a subject. Its offset is the subject's new generation.
	claim kind = "claim"
	state kind = "state"
	mail  kind = "mail"
	// A beat shows that its author lives, and an offer lists the subjects that it can take.
	beat  kind = "beat"
	offer kind = "offer"
)

// unowned is the generation of what is written without a claim.
const unowned = -1

// Author is one run of one daemon.
type Author struct {
	Daemon string `json:"daemon"`
	Run    string `json:"run"`
}

// Record is one value of the topic.
type Record struct {
	Format   int       `json:"format"`
	Kind     kind      `json:"kind"`
	From     Author    `json:"from"`
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	// Subject and Generation name the claim under which it was written.
	Subject    string `json:"subject,omitempty"`
	Generation int64  `json:"generation"`
	// To is the subject or the run that mail is for.
	To    string          `json:"to,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	// View is what other daemons show of a state.
	View json.RawMessage `json:"view,omitempty"`

	offset int64
}

// ID is the same when a write is repeated, and never otherwise.
func (r *Record) ID() string { return fmt.Sprintf("%s-%d", r.From.Run, r.Sequence) }

// key gives each generation of a state its own, or compaction would let a deposed owner's record replace its successor's.
func (r *Record) key() string {
	switch r.Kind {
	case claim:
		return keyOf(claim, r.Subject)
	case state:
		return keyOf(state, fmt.Sprintf("%s@%d", r.Subject, r.Generation))
	case mail:
		return keyOf(mail, r.ID())
	}
	return keyOf(r.Kind, r.From.Daemon)
}

func keyOf(k kind, name string) string { return string(k) + "/" + name }

func decode(offset int64, value []byte) (*Record, error) {
	r := &Record{offset: offset}
	if err := json.Unmarshal(value, r); r.Format > format {
		return nil, fmt.Errorf("a newer cdcwatch has written to it, in format %d: upgrade this one", r.Format)
	} else if err != nil || r.Format != format {
		return nil, fmt.Errorf("its record at offset %d is not cdcwatch's: give ha.group a name of its own", offset)
	}
	return r, nil
}
