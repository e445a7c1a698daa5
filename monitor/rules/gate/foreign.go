package gate

import (
	"fmt"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// foreignGates are those that the hosts alone can answer, for a reader whose offset and config cannot be seen.
func foreignGates() []hostGate {
	return []hostGate{
		{model.GateGTID, Case.foreignGTID}, {model.GateBinlogFormat, Case.binlogFormat}, {model.GateLogsReplicated, Case.logsReplicated},
		{model.GateFilters, Case.filters}, {model.GateLag, Case.foreignLag},
	}
}

func (c Case) foreignGTID(h *topology.Host) model.Verdict {
	const orWaive = " If it finds its place on another host by itself, waive the gate gtid for it."
	switch {
	case c.onlySource(h):
	case len(c.Sources) == 0:
		return unknown("it has never been seen reading, so it is not known how it keeps its place", "Start it by hand."+orWaive)
	case !h.Server.GTID:
		return refuse(fmt.Sprintf("GTID is off on %s, so the reader's position means nothing there", h), "Set its position by hand."+orWaive)
	case h.Server.MariaDB:
		return unknown("MariaDB does not show whether a reader asks by GTID", "Check that it keeps its place by GTID."+orWaive)
	case !c.ByGTID:
		return refuse(fmt.Sprintf("it was not seen to ask by GTID, and a file and position mean nothing on %s", h), "Turn on its GTID mode, and give it a MySQL user of its own."+orWaive)
	}
	return pass()
}

func (c Case) foreignLag(h *topology.Host) model.Verdict {
	for _, source := range c.Sources {
		if !source.Reachable() || !c.Sound {
			continue
		}
		read := source.ExecutedAt(c.View.Now.Add(-catchUp)).AsOffset()
		phantom, _ := Strays(c.View, read)
		if missing := read.Minus(phantom).Minus(h.Server.Executed); !missing.Empty() {
			return wait(fmt.Sprintf("%s has not applied %s, which the reader may have read", h, missing), "Wait for it to catch up. If a replica wrote them, it never will.")
		}
	}
	return pass()
}
