package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/placement"
	"cdcwatch/monitor/rules/topology"
)

// flushed is how long a connector that emits anything may go without a committed offset, at Connect's default.
const flushed = 90 * time.Second

func (c Case) topology() model.Verdict {
	if c.View.Unsettled != "" {
		return wait(c.View.Unsettled, "Wait for the cluster to have one master that answers.")
	}
	return pass()
}

func (c Case) landing() model.Verdict {
	lead, repoint := c.Placement.Lead, "Point "+c.Connector.Dials+" at a host that suits the policy "+string(c.Placement.Policy)+"."
	if lead.Problem != "" {
		return wait(lead.Problem, repoint)
	}
	for _, h := range lead.Hosts {
		switch {
		case !h.Healthy():
			return wait(fmt.Sprintf("%s leads to %s, and %s", lead.Name, h, h.Problem), repoint)
		case !h.Server.SeesThreads:
			return unknown(fmt.Sprintf("without PROCESS on %s, a move there cannot be verified", h), "Run on the master: "+h.Grant())
		}
	}
	if c.Placement.Landing() == placement.Forbidden {
		return wait(fmt.Sprintf("%s leads to %s, which the policy %s does not allow", lead.Name, topology.List(lead.Hosts), c.Placement.Policy), repoint)
	}
	for _, h := range lead.Cached {
		if h.Writable() && h.Role == model.RoleStale {
			return c.untilCacheExpires(h, h.Problem)
		}
	}
	return pass()
}

func candidate(h *topology.Host) model.Verdict {
	switch {
	case !h.Reachable():
		return unknown(fmt.Sprintf("%s does not answer: %s", h, h.Fault), "Bring the host back.")
	case h.Role != model.RoleMaster && h.Role != model.RoleReplica:
		return wait(fmt.Sprintf("%s is no replica of the master: %s", h, h.Problem), "Repair its replication.")
	}
	return pass()
}

// worker takes an answer about offsets as proof that Connect and its broker work: it passes
// through the same queue as a stop.
func (c Case) worker() model.Verdict {
	connector := c.Connector
	switch {
	case c.Outage != "":
		return wait(c.Outage, "Bring that back first: no move can help until then.")
	case !connector.Status.Known():
		return unknown("Connect gives no status: "+connector.Status.Why(), OffsetAccess(connector))
	case connector.Offset.Fault != nil && connector.Offset.Fault.Kind != model.Rejected:
		return unknown("Connect does not answer for the connector's offset: "+connector.Offset.Why(), "Check the Connect workers and their Kafka brokers.")
	}
	return pass()
}

// OffsetAccess says what to do when Connect does not answer for one connector.
func OffsetAccess(connector *model.ConnectorFacts) string {
	if _, name := connector.ID.Split(); strings.Contains(name, "/") {
		return "Connect 4 takes no request about a connector with a slash in its name. Create it anew under another name, with its offset."
	}
	return "Check the Connect workers, and that cdcwatch's account may read and alter connector offsets."
}

func (c Case) offset() model.Verdict {
	switch {
	case c.Connector.Connect.Before(3, 5):
		return unknown(fmt.Sprintf("Connect %s has no API for offsets", c.Connector.Connect), "Upgrade Connect to 3.6 or later.")
	case c.OffsetLost != "":
		return refuse(c.OffsetLost, "Do not restart the worker. Run: "+model.CommandFor(model.CommandRestore, c.Connector.Name))
	case !c.Offset.Known():
		return unknown("the offset cannot be read: "+c.Offset.Why(), OffsetAccess(c.Connector))
	case !c.Offset.Value.Exists() && c.Final:
		return refuse("the connector has no stored offset, so it would start afresh", "Restore its offset, or waive this gate to let it start as its snapshot.mode says.")
	case !c.Offset.Value.Exists() && !c.StreamingSince.IsZero() && c.Offset.At.Sub(c.StreamingSince) > flushed:
		return wait("the connector streams but has never committed an offset, so a stop would leave it with none", "Set heartbeat.interval.ms, or write to one of its tables.")
	}
	return pass()
}

func (c Case) snapshot() model.Verdict {
	const letFinish = "Let the snapshot finish and its offset be committed."
	offset := c.Offset.Value
	switch {
	case !c.Offset.Known():
		return unknown("without the offset, a snapshot cannot be ruled out", "")
	case offset.InSnapshot && c.Final:
		return refuse("the offset is from an unfinished snapshot, which a start would take again",
			"Waive this gate to take the snapshot again. It will not emit the deletes and intermediate values of the gap.")
	case offset.InSnapshot:
		return wait("the offset shows a snapshot in progress", letFinish)
	case !offset.Exists() && !c.Final && !c.Streamed:
		return wait("the connector has no offset and has not been seen streaming, so it may be in a snapshot", letFinish)
	case offset.IncrementalSnapshot && c.Sound:
		// Once the stream is lost the snapshot cannot finish. Its progress stays in the offset.
		return wait("an incremental snapshot is in progress", letFinish)
	}
	return pass()
}

func (c Case) snapshotMode() model.Verdict {
	mode, change := c.Connector.SnapshotMode, "Set snapshot.mode to initial or no_data."
	switch {
	case slices.Contains([]string{"initial", "no_data", "schema_only", "never"}, mode):
		return pass()
	case mode == "when_needed":
		// It snapshots only where the offset is not available, which the other gates exclude.
		return pass()
	case mode == "always":
		return refuse("snapshot.mode=always takes a new snapshot at every start, which omits the deletes of the gap", change)
	case mode == "initial_only":
		return refuse("snapshot.mode=initial_only never streams", change)
	case mode == "recovery" || mode == "schema_only_recovery":
		return refuse("snapshot.mode="+mode+" rebuilds the schema history from today's tables at every start", change)
	}
	return unknown(fmt.Sprintf("what snapshot.mode=%s does at a start is not known", mode), change)
}
