package topics

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// urgentReads and routineReads bound the partitions whose records one broker is asked for in one sweep.
	urgentReads, routineReads = 2500, 100
	// renewEvery paces the reads of a partition that grows, and rereadEvery those of one that does not.
	renewEvery, rereadEvery = 10 * time.Second, 10 * time.Minute
)

// Trace is what is remembered of one partition.
type Trace struct {
	End int64 `json:"end"`
	// Witness is a recent record. While the log is the same, no other record can have its offset.
	Witness model.Witness `json:"witness,omitzero"`

	epoch int32
	// read is when its records were last asked for, and readEnd its end at that time.
	read    time.Time
	readEnd int64
	// intact is when a sweep of this run last found nothing amiss.
	intact time.Time
	// suspected is when a loss was first seen that has yet to be confirmed.
	suspected time.Time
}

func (t *Trace) witnessed() bool { return t.Witness != model.Witness{} }

// Leader is one broker's share of a sweep.
type Leader struct {
	Readings []Reading
	LogDirs  string

	now time.Time
	// forgetful is set for a single look, which has no use for witnesses.
	forgetful bool
}

// Reading is one partition in one sweep. Each Ask method gives a question and the place for its answer,
// or no place when there is nothing to ask. They are to be called in the order in which they stand here.
type Reading struct {
	model.Partition
	topic  *Topic
	before Trace
	epoch  int32
	// vital has its records read whatever the bounds.
	vital bool
	// inTurn has its witness looked up even if nothing seems to have changed.
	inTurn                  bool
	wantsStart, wantsRecord bool

	end, start, byTime model.OffsetAnswer
	latest, witness    model.RecordAnswer
}

// AskEnd asks where the log ends.
func (r *Reading) AskEnd() (model.OffsetQuery, *model.OffsetAnswer) {
	return model.OffsetQuery{Partition: r.Partition, Time: model.LogEnd}, &r.end
}

// AskStart asks where it starts, and under which leader.
func (r *Reading) AskStart() (model.OffsetQuery, *model.OffsetAnswer) {
	return model.OffsetQuery{Partition: r.Partition, Time: model.LogStart}, placeIf(r.wantsStart, &r.start)
}

// AskTime looks the witness up by its time, which moves no record over the network.
func (r *Reading) AskTime() (model.OffsetQuery, *model.OffsetAnswer) {
	return model.OffsetQuery{Partition: r.Partition, Time: r.before.Witness.Time}, placeIf(r.checks() && r.before.Witness.Time > 0, &r.byTime)
}

// ChooseRecords picks the partitions whose records are read: first those in doubt or without a witness, then the longest unread.
func (l *Leader) ChooseRecords() {
	var urgent, routine []*Reading
	if l.forgetful {
		return
	}
	for i := range l.Readings {
		r := &l.Readings[i]
		age, grown := l.now.Sub(r.before.read), r.end.Offset != r.before.readEnd
		switch {
		case r.end.Fault != nil || r.end.Offset == 0 || r.fell():
		case r.inDoubt() && r.vital:
			r.wantsRecord = true
		case r.inDoubt() || !r.before.witnessed() && grown && age >= renewEvery:
			urgent = append(urgent, r)
		case grown && age >= renewEvery || age >= rereadEvery:
			routine = append(routine, r)
		}
	}
	choose := func(readings []*Reading, most int) {
		if len(readings) > most {
			slices.SortFunc(readings, func(a, b *Reading) int {
				return cmp.Or(b.before.suspected.Compare(a.before.suspected), a.before.read.Compare(b.before.read))
			})
		}
		for _, r := range readings[:min(most, len(readings))] {
			r.wantsRecord = true
		}
	}
	choose(urgent, urgentReads)
	choose(routine, routineReads)
}

// AskLatest asks for the last record, to be the next witness.
func (r *Reading) AskLatest() (model.RecordQuery, *model.RecordAnswer) {
	known := r.before.witnessed() && r.before.Witness.Offset == r.end.Offset-1
	return model.RecordQuery{Partition: r.Partition, Offset: r.end.Offset - 1}, placeIf(r.wantsRecord && !known, &r.latest)
}

// AskWitness asks for the record at the witness's offset.
func (r *Reading) AskWitness() (model.RecordQuery, *model.RecordAnswer) {
	return model.RecordQuery{Partition: r.Partition, Offset: r.before.Witness.Offset}, placeIf(r.wantsRecord && r.before.witnessed(), &r.witness)
}

func placeIf[T any](wanted bool, place *T) *T {
	if wanted {
		return place
	}
	return nil
}

func (r *Reading) fell() bool { return r.end.Fault == nil && r.end.Offset < r.before.End }

// checks reports whether the witness is to be looked for.
func (r *Reading) checks() bool {
	b := &r.before
	return b.witnessed() && r.end.Fault == nil && !r.fell() && (r.inTurn || r.end.Offset != b.End || r.epoch != b.epoch || b.intact.IsZero() || !b.suspected.IsZero())
}

// inDoubt reports that only the record itself can tell. Those before it may share its millisecond.
func (r *Reading) inDoubt() bool {
	w := r.before.Witness
	found := w.Time > 0 && r.byTime.Fault == nil && r.byTime.Time == w.Time && r.byTime.Offset <= w.Offset
	return r.checks() && (!found || !r.before.suspected.IsZero())
}

// loss says how the partition is seen to have lost its records, or is empty.
func (r *Reading) loss() string {
	switch {
	case r.fell():
		return fmt.Sprintf("its end fell from offset %d to %d", r.before.End, r.end.Offset)
	case r.witness.Presence == model.Present && r.witness.Witness != r.before.Witness:
		return fmt.Sprintf("it has refilled to offset %d, and offset %d holds another record than before", r.end.Offset, r.before.Witness.Offset)
	}
	return ""
}

// advance updates the trace of a partition that shows no loss. It returns false while a doubt remains.
func (r *Reading) advance(t *Trace, now time.Time) (settled bool) {
	fault := cmp.Or(r.witness.Fault, r.latest.Fault)
	if r.witness.Presence != model.Unread || r.latest.Presence != model.Unread && !t.witnessed() {
		if r.latest.Presence == model.Present || r.witness.Presence == model.Absent {
			t.Witness = r.latest.Witness
		}
		if r.latest.Presence != model.Unread || t.Witness.Offset == r.end.Offset-1 {
			t.read, t.readEnd = now, r.end.Offset
		}
	} else if fault != nil && fault.Kind == model.Rejected {
		t.read = now
	}
	if r.inDoubt() && r.witness.Presence == model.Unread {
		if t.suspected.IsZero() {
			t.End = r.end.Offset
		}
		t.epoch = unsettledEpoch
		return false
	}
	t.End, t.epoch, t.intact, t.suspected = r.end.Offset, r.epoch, now, time.Time{}
	return true
}

// unsettledEpoch is that of no leader, so the next sweep looks for the witness again.
const unsettledEpoch = -2
