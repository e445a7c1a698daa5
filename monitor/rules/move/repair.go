package move

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
)

// maxRuns bounds the starts from one offset that do not complete a repair.
const maxRuns = 5

// Repair is an edit of the connector's config, from just before it is sent until it is seen to be undone.
type Repair struct {
	Why    string                `json:"why"`
	Before model.HistorySettings `json:"before"`
	During model.HistorySettings `json:"during"`
	// RestDigest covers the rest of the config, which is not ours to change.
	RestDigest string `json:"rest_digest"`
	// CatchUp is set for a run on the old history, up to the first row of the new shape.
	CatchUp bool `json:"catch_up,omitempty"`
	// Ran is set once the task may have started with During, and Done once it has streamed so.
	Ran  bool `json:"ran,omitempty"`
	Done bool `json:"done,omitempty"`
}

// topicStamp is what an earlier repair added to the topic's name.
var topicStamp = regexp.MustCompile(`-\d{8}T\d{6}Z$`)

func newRepair(plan gate.Plan, connector *model.ConnectorFacts, now time.Time) *Repair {
	r := &Repair{Why: plan.Repair, Before: connector.Settings, During: connector.Settings, RestDigest: connector.RestDigest, CatchUp: plan.CatchUp}
	if r.CatchUp {
		// A task that fails drops its queue, which by default holds all that it read in its last half second.
		r.During.QueueSize, r.During.BatchSize, r.During.PollInterval = "2", "1", "1"
		return r
	}
	// With any other locking mode, Debezium runs FLUSH TABLES WITH READ LOCK.
	r.During.SnapshotMode, r.During.LockingMode = "recovery", "none"
	if connector.Debezium.Before(2, 6) {
		r.During.SnapshotMode = "schema_only_recovery"
	}
	// Kafka takes names of up to 249 characters.
	r.During.Topic = fmt.Sprintf("%.232s-%s", topicStamp.ReplaceAllString(connector.HistoryTopic, ""), now.UTC().Format("20060102T150405Z"))
	return r
}

// undone takes the repair's values out of the settings. The new topic stays once it holds the history.
func (r *Repair) undone(settings model.HistorySettings) model.HistorySettings {
	const topic = ""
	before, during := r.Before.Keys(topic), r.During.Keys(topic)
	for key, value := range settings.Keys(topic) {
		if *value == *during[key] && (key != topic || !r.Done) {
			*value = *before[key]
		}
	}
	return settings
}

// edited reports whether someone else has changed the config.
func (t *turn) edited() bool {
	r, settings := t.Repair, t.connector.Settings
	if r == nil {
		return t.connector.Digest != t.Digest
	}
	return t.connector.RestDigest != r.RestDigest || settings != r.Before && settings != r.During && settings != r.undone(r.During)
}

// configure reports whether the config is set for a repair, and sets it if not.
func (t *turn) configure(plan gate.Plan) bool {
	if t.Repair == nil {
		if t.Unstored {
			return false
		}
		t.Repair = newRepair(plan, t.connector, t.now)
	}
	if t.connector.Settings != t.Repair.During {
		t.send(Configuring, model.Request{Kind: model.EditConfig, Settings: t.Repair.During})
	}
	return t.connector.Settings == t.Repair.During
}

// restore takes the repair out of the config, and forgets it once that is seen.
func (t *turn) restore() {
	r := t.Repair
	if undone := r.undone(t.connector.Settings); undone != t.connector.Settings {
		t.send(Restoring, model.Request{Kind: model.EditConfig, Settings: undone})
		return
	}
	if r.Done && t.connector.Settings.Topic == r.During.Topic {
		t.Rebuilt = r
	}
	t.Repair, t.Digest = nil, t.connector.Digest
}

// SetBack has the move undo a repair's edit, with a stop that no gate holds up.
func (m *Move) SetBack(r Repair) {
	r.Ran = true
	m.Repair, m.Fence = &r, true
}

// conclude holds back the end of a run that was not the move's last.
//
// The modes are set back while the connector is stopped once more. An edit of a running one would restart its
// task with the skip counts, wherever its name leads by then.
func (t *turn) conclude() {
	end, r := *t.End, t.Repair
	if r == nil {
		return
	}
	if t.End = nil; end.Outcome == TakenOver || t.Step != Verifying {
		t.Ending = &end
		t.enter(Restoring)
		return
	}
	switch {
	case r.CatchUp:
	case end.Outcome != Arrived:
		t.Setback = end.Summary
	case t.Reshaped:
		t.Setback = "a table changed while its schema history was rebuilt"
	default:
		r.Done, t.Rebuild = true, ""
	}
	if !t.Target.Same(t.RanFrom) {
		t.RanFrom, t.Runs = t.Target, 0
	}
	if t.Runs++; t.Runs >= maxRuns {
		t.Exhausted = fmt.Sprintf("the task was started %d times from one offset for a repair, and the last time %s", t.Runs, cmp.Or(t.Setback, end.Summary))
	}
	target := t.Target
	// What it has emitted on a history that is given up is sent again.
	if t.again(); t.Setback != "" {
		t.Rewind = &target
	}
}

// again begins the move's steps anew, with a stop that no gate holds up.
func (t *turn) again() {
	*t.Move = Move{Step: Stopping, Began: t.Began, Entered: t.now, Reason: t.Reason, From: t.From, Asked: t.Asked, Fence: true, Waive: t.Waive, Digest: t.Digest, Mending: t.Mending}
}

// windUp ends a move that is over but for its edit. An edit restarts a running task, so that may first finish the new history.
func (t *turn) windUp() {
	status := t.connector.Status.Value
	t.watch()
	if status.Running() && !t.Repair.CatchUp && t.connector.Settings.Topic == t.Repair.During.Topic {
		if t.Repair.Done = t.Repair.Done || t.Answer.Host != nil; !t.Repair.Done && (t.Starting || t.now.Sub(t.Entered) < startLimit) {
			return
		}
	}
	if t.restore(); t.Repair == nil {
		t.End = t.Ending
	}
}
