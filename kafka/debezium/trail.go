package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"cdcwatch/monitor/model"
)

const latestKept = 1000

// trail collects the positions that a history keeps of its records.
type trail struct {
	first            *waypoint
	latest, furthest []*waypoint
}

// waypoint is one record's position. Few are kept, so its GTIDs and snapshot flag are decoded only when needed.
type waypoint struct {
	model.HistoryRecord
	time   time.Time
	offset int64
	// raw is nil once it is decoded.
	raw []byte
}

func newWaypoint(offset int64, place gjson.Result) *waypoint {
	position := model.Position{File: strings.Clone(place.Get("file").Str), Pos: place.Get("pos").Uint()}
	record := model.HistoryRecord{Position: position, Streamed: place.Get("server_id").Uint() != 0}
	return &waypoint{record, time.Unix(place.Get("ts_sec").Int(), 0), offset, []byte(place.Raw)}
}

func (w *waypoint) decode() error {
	if w.raw == nil {
		return nil
	}
	var p position
	err := json.Unmarshal(w.raw, &p)
	w.GTIDs, w.Snapshot, w.raw = p.GTIDs, p.inSnapshot(), nil
	if err == nil {
		return nil
	}
	return fmt.Errorf("the record at offset %d is not one of Debezium's schema history: %w", w.offset, err)
}

func trailOf(history model.History) trail {
	waypoints := func(records []model.HistoryRecord) (all []*waypoint) {
		for _, record := range records {
			all = append(all, &waypoint{HistoryRecord: record})
		}
		return all
	}
	return trail{&waypoint{HistoryRecord: history.First}, waypoints(history.Latest), waypoints(history.Furthest)}
}

func (t *trail) add(w *waypoint) error {
	if n := len(t.latest); n == 0 {
		t.first = w
	} else if last := t.latest[n-1]; last.Position == w.Position {
		if err := errors.Join(last.decode(), w.decode()); err != nil || last.Snapshot == w.Snapshot && last.GTIDs.Equal(w.GTIDs) {
			return err
		}
	}
	t.latest = append(t.latest[max(0, len(t.latest)+1-latestKept):], w)
	at := slices.IndexFunc(t.furthest, func(o *waypoint) bool { return o.Streamed == w.Streamed && o.Position.SameLog(w.Position) })
	if at < 0 {
		t.furthest = append(t.furthest, w)
	} else if t.furthest[at].Position.Compare(w.Position) < 0 {
		t.furthest[at] = w
	}
	return nil
}

// store gives the history lists of its own.
func (t *trail) store(history *model.History) (failure error) {
	records := func(waypoints ...*waypoint) (all []model.HistoryRecord) {
		for _, w := range waypoints {
			if err := w.decode(); err != nil {
				failure = err
			}
			all = append(all, w.HistoryRecord)
		}
		return all
	}
	history.First, history.Latest, history.Furthest = records(t.first)[0], records(t.latest...), records(t.furthest...)
	return failure
}
