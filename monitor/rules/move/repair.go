package move

import (
	"fmt"
	"regexp"
	"time"

	"cdcwatch/monitor/model"
)

// maxRuns bounds the starts of one move that end in a failure and are followed by another.
const maxRuns = 5

// Repair is an edit of the connector's config, from just before it is sent until it is seen to be undone.
type Repair struct {
	Why    string                `json:"why"`
	Before model.HistorySettings `json:"before"`
	During model.HistorySettings `json:"during"`
	// RestDigest covers the rest of the config, which is not ours to change.
	RestDigest string `json:"rest_digest"`
	// Ran is set once the task may have started with During, and Done once it has streamed so.
	Ran  bool `json:"ran,omitempty"`
	Done bool `json:"done,omitempty"`
}

// topicStamp is what an earlier repair added to the topic's name.
var topicStamp = regexp.MustCompile(`-\d{8}T\d{6}Z$`)

func newRepair(why string, connector *model.ConnectorFacts, now time.Time) *Repair {
	// With any other locking mode, Debezium runs FLUSH TABLES WITH READ LOCK.
	during := model.HistorySettings{SnapshotMode: "recovery", LockingMode: "none"}
	if connector.Debezium.Before(2, 6) {
		during.SnapshotMode = "schema_only_recovery"
	}
	// Kafka takes names of up to 249 characters.
	during.Topic = fmt.Sprintf("%.232s-%s", topicStamp.ReplaceAllString(connector.HistoryTopic, ""), now.UTC().Format("20060102T150405Z"))
	return &Repair{Why: why, Before: connector.Settings, During: during, RestDigest: connector.RestDigest}
}

// undone takes the repair's values out of the settings. The new topic stays once it holds the history.
func (r *Repair) undone(settings model.HistorySettings) model.HistorySettings {
	if settings.SnapshotMode == r.During.SnapshotMode {
		if settings.SnapshotMode = r.Before.SnapshotMode; settings.LockingMode == r.During.LockingMode {
			settings.LockingMode = r.Before.LockingMode
		}
	}
	if settings.Topic == r.During.Topic && !r.Done {
		settings.Topic = r.Before.Topic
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
func (t *turn) configure(why string) bool {
	if t.Repair == nil {
		if t.Unstored {
			return false
		}
		t.Repair = newRepair(why, t.connector, t.now)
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

// conclude holds back the end of a run that was not the move's last.
//
// The modes are set back while the connector is stopped once more. An edit of a running one would restart its
// task with the skip counts, wherever its name leads by then.
func (t *turn) conclude() {
	end, r := *t.End, t.Repair
	switch {
	case r != nil && (end.Outcome == TakenOver || t.Step != Verifying):
		t.Ending, t.End = &end, nil
		t.enter(Restoring)
		return
	case end.Outcome == Arrived && t.CatchUp:
		t.End.Summary += "; it still has its old schema history, and must catch up before that can be rebuilt"
		return
	case end.Outcome == TakenOver || t.Step != Verifying || r == nil && !t.CatchUp:
		return
	}
	if r != nil && end.Outcome == Arrived && !t.Reshaped {
		r.Done, t.Rebuild = true, ""
	} else if t.Runs++; r != nil {
		if end.Outcome == Arrived {
			end.Summary = "a table changed while its schema history was rebuilt"
		}
		// What it has emitted on a history that is given up is sent again.
		t.Setback, t.Rewind = end.Summary, new(t.Target)
	}
	if t.Runs >= maxRuns {
		t.Exhausted = fmt.Sprintf("the task was started %d times for a repair, and the last time %s", t.Runs, end.Summary)
	}
	t.End = nil
	t.again(t.Setback != "")
}

// again begins the move's steps anew, with a stop that no gate holds up.
func (t *turn) again(keepRewind bool) {
	next := Move{Step: Stopping, Began: t.Began, Entered: t.now, Reason: t.Reason, Fence: true, Waive: t.Waive, Digest: t.Digest, Mending: t.Mending}
	if keepRewind {
		next.Rewind = t.Rewind
	}
	*t.Move = next
}

// windUp ends a move that is over but for its edit. An edit restarts a running task, so that may first finish the new history.
func (t *turn) windUp() {
	status := t.connector.Status.Value
	t.watch()
	if status.Running() && t.connector.Settings.Topic == t.Repair.During.Topic {
		if t.Repair.Done = t.Repair.Done || t.Answer.Host != nil; !t.Repair.Done && (t.Starting || t.now.Sub(t.Entered) < startLimit) {
			return
		}
	}
	if t.restore(); t.Repair == nil {
		t.End = t.Ending
	}
}
