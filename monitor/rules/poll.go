package rules

import (
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// takeHistory shows the rules a connector under repair as it was before, and drops what was read of another topic.
func (c *connector) takeHistory() {
	if c.Move != nil && c.Move.Repair != nil {
		before := c.Move.Repair.Before
		c.HistoryTopic, c.SnapshotMode = strings.TrimSpace(before.Topic), before.Mode()
	}
	if history := c.History; history.Value.Topic != c.HistoryTopic || history.Known() && history.Value.Capture != c.CaptureKey {
		c.History, c.HistoryState = model.Fact[model.History]{}, model.Fact[model.TopicState]{}
	}
	if c.History.Known() && c.History.Value.Next != c.historyEnd {
		c.historyEnd, c.historyGrew = c.History.Value.Next, c.History.Arrived()
	}
	if c.Offset.Known() && !c.Offset.Value.Same(c.offsetSeen) {
		c.offsetSeen, c.offsetMoved = c.Offset.Value, c.Offset.Arrived()
	}
}

// poll asks for the facts that are too dear to read at every look.
func (c *connector) poll() {
	now, every := c.view.Now, 30*time.Second
	switch {
	// A move that waits for a newer offset gets it soon after the flush.
	case c.stream == model.StreamDetached || c.Order != nil || c.Policy.Mode.Heals() && !c.needSince.IsZero() && !c.view.Lasted(c.needSince, flushPatience):
		every = time.Second
	case c.eager || c.stream != model.StreamAttached && c.stream != model.StreamNone || !c.Offset.Value.Exists() || now.Sub(c.view.Changed) < 5*time.Minute:
		every = 5 * time.Second
	}
	if c.Status.Known() && !c.Connect.Before(3, 5) && (now.Sub(c.Offset.Arrived()) >= every || c.Offset.At.Before(c.changed)) {
		c.request(model.ReadOffset)
	}
	every = time.Minute
	if state := c.HistoryState; !state.Known() || state.Value.Damage() != "" {
		every = 5 * time.Second
	}
	if c.hasHistory() && (now.Sub(c.History.Arrived()) >= every || c.History.Known() && c.History.At.Before(c.historyWanted)) {
		c.request(model.ReadHistory)
	}
	if len(c.scans) > 0 {
		c.Requests = append(c.Requests, model.Request{Kind: model.ScanBinlogs, Connector: c.ID, Scans: c.scans})
	}
	c.watchWorker()
}
