package gate

import (
	"fmt"
	"time"

	"cdcwatch/monitor/model"
)

// NeedsHistory reports whether the move takes transactions out of the offset, which changes what the schema history replays.
func (c Case) NeedsHistory() bool { return !c.survivors().GTIDs.Equal(c.Offset.Value.GTIDs) }

// HistoryAsOf is how new a reading of the schema history must be.
func (c Case) HistoryAsOf() time.Time {
	if !c.Halted.IsZero() {
		return c.Halted
	}
	return c.View.Now.Add(-2 * time.Minute)
}

// HasHistory reports whether the connector is past the snapshot that writes its schema history.
func (c Case) HasHistory() bool {
	return c.Streamed || c.Offset.Value.Exists() && !c.Offset.Value.InSnapshot
}

// HistoryAccess says how to let cdcwatch see a connector's schema history.
func HistoryAccess(connector *model.ConnectorFacts) string {
	return fmt.Sprintf("Check kafka under its Connect cluster in the config: it must name the brokers, and a login that may read the topic %q. If that cannot be, waive the gate history for it.", connector.HistoryTopic)
}

func (c Case) history() model.Verdict {
	state, rebuild := c.Connector.HistoryState, "Do not restart the task or its worker. "+c.RepairStep()
	damage := fmt.Sprintf("the schema history topic %s %s", c.Connector.HistoryTopic, state.Value.Damage())
	switch {
	case !c.HasHistory():
		return pass()
	case !state.Known():
		return unknown("the schema history, which every start replays, cannot be checked: "+state.Why(), HistoryAccess(c.Connector))
	case c.MayRepair && (state.Value.Damage() != "" || c.Rebuild != ""):
		return pass() // the shape gate asks whether it can be rebuilt
	case state.Value.Missing || state.Value.First == state.Value.End:
		return refuse(damage+", so a start would fail", rebuild)
	case state.Value.First > 0:
		return refuse(damage+", so a start may lack the shape of a table", "If later records describe every captured table, waive this gate. Otherwise: "+rebuild)
	case c.NeedsHistory():
		return c.ddlAmongPhantoms()
	}
	return pass()
}

func (c Case) ddlAmongPhantoms() model.Verdict {
	read, kept, history := c.Offset.Value.GTIDs, c.survivors().GTIDs, c.Connector.History
	switch {
	case kept.Empty():
		return refuse("the master has none of the transactions in the offset", "Check that the connector's name leads to the right cluster.")
	case !history.KnownSince(c.HistoryAsOf()):
		return unknown("the offset holds transactions that died with a master, and the schema history cannot be checked for DDL among them: "+history.Why(),
			"Give cdcwatch read access to the topic "+c.Connector.HistoryTopic+". If there was no such DDL, waive this gate.")
	}
	for _, record := range history.Value.Latest {
		// A DDL's record carries the transactions before it, so the first lost one carries just those that are kept.
		if read.Contains(record.GTIDs) && (!kept.Contains(record.GTIDs) || !record.Snapshot && record.GTIDs.Equal(kept)) {
			return refuse(fmt.Sprintf("the schema history has a record at %s, among or after the transactions that died with the master", record.GTIDs), c.RepairStep())
		}
	}
	return pass()
}
