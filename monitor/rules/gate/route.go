package gate

import (
	"fmt"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// Plan is what a move would do now, and whether it may.
type Plan struct {
	Verdicts model.Verdicts
	// Target is the offset to write: no skip counts, nothing that died with a master, nothing to be sent again.
	Target model.Offset
	// Repeats says how much is sent again, where that is not just the open transaction.
	Repeats string
	// Repair says why the schema history is rebuilt, if it is.
	Repair string
	// CatchUp is set when the task must first run on the old history, up to the first row that it fails at.
	CatchUp bool
	// Scans are the binlog reads that the verdicts wait for.
	Scans []model.ScanQuery
}

// Resend is from where a connector may have emitted wrong values.
type Resend struct {
	// From is not set when it was never seen to be well.
	From model.Mark `json:"from,omitzero"`
	// Host is the one that it read, and Since is when that was found to be wrong.
	Host  model.HostID `json:"host"`
	Since time.Time    `json:"since"`
}

// route is how a connector would start on one host.
type route struct {
	Case
	host *topology.Host
	// start is where it would read from.
	start model.Mark
	// special is set when that start, or what goes with it, is right on no other host.
	special        bool
	placed, shaped model.Verdict
	repeats        string
	repair         string
	catchUp        bool
	scans          []model.ScanQuery
}

// routeTo works a route out once for all the gates of one evaluation.
func (c Case) routeTo(h *topology.Host) *route {
	if r := c.routes[h]; r != nil {
		return r
	}
	r := &route{Case: c, host: h, repair: c.Rebuild}
	if state := c.Connector.HistoryState; r.repair == "" && c.MayRepair && c.HasHistory() && state.Known() && state.Value.Damage() != "" {
		r.repair = "its schema history topic " + state.Value.Damage()
	}
	r.placed = r.place()
	r.shaped = r.shape()
	r.special = r.special || r.repair != ""
	c.routes[h] = r
	return r
}

// landingHost is the first live host that the name leads to, or nil.
func (c Case) landingHost() *topology.Host {
	for _, h := range c.Placement.Lead.Hosts {
		if h.Reachable() {
			return h
		}
	}
	return nil
}

func (c Case) position(h *topology.Host) model.Verdict {
	if first := c.landingHost(); !c.forecast && h != first && first != nil && (c.routeTo(first).special || c.routeTo(h).special) {
		return refuse(fmt.Sprintf("a start that is right on %s is not on %s", first, h), "Let "+c.Connector.Dials+" lead to one host.")
	}
	return c.routeTo(h).placed
}

func (c Case) shapeGate(h *topology.Host) model.Verdict { return c.routeTo(h).shaped }

// Plan asks every gate about a move to wherever the connector's name may lead now.
func (c Case) Plan() Plan {
	c.routes = map[*topology.Host]*route{}
	plan := Plan{Verdicts: c.evaluate(c.Plain()), Target: c.survivors()}
	for _, h := range c.View.All {
		if r := c.routes[h]; r != nil {
			plan.Scans = append(plan.Scans, r.scans...)
		}
	}
	if r := c.routes[c.landingHost()]; r != nil {
		if plan.Repeats, plan.CatchUp = r.repeats, r.catchUp; c.MayRepair {
			plan.Repair = r.repair
		}
		if r.start.Exists() && plan.Target.Exists() {
			plan.Target = plan.Target.At(r.start)
		}
	}
	return plan
}

// scan returns an answer from since or later. Without one it asks, and pending is set.
func (r *route) scan(query model.ScanQuery, since time.Time) (scan model.Fact[model.Scan], pending bool) {
	scan, due := r.Connector.Scans.Since(query, since, r.View.Now)
	if due {
		r.scans = append(r.scans, query)
	}
	return scan, scan.At.IsZero()
}

// lastingScan is for answers that stay true, and at most improve with time. An old one serves while a newer is read.
func (r *route) lastingScan(query model.ScanQuery, every time.Duration) (scan model.Fact[model.Scan], pending bool) {
	if scan, pending = r.scan(query, r.Halted); !pending && r.Halted.IsZero() && r.View.Now.Sub(scan.Arrived()) > every {
		r.scans = append(r.scans, query)
	}
	return scan, pending
}

func (r *route) reading(h *topology.Host) model.Verdict {
	return wait(fmt.Sprintf("cdcwatch is reading the binlog of %s", h), "None: that takes a minute at most.")
}

func (r *route) readable(h *topology.Host) bool {
	return h != nil && h.Reachable() && !r.forecast && r.Shapes.Catalog(h).Value.Grants.Binlog
}

// RepairStep says how to have the schema history rebuilt.
func (c Case) RepairStep() string {
	if c.Plain() {
		return "Where its config is managed, give it a new history topic, snapshot.mode=recovery and snapshot.locking.mode=none; once it streams, set both modes back."
	}
	if c.successor != nil {
		return "Once it is to read that host, and not before, run: " + model.CommandFor(model.CommandMove, c.Connector.Name, "--repair")
	}
	if c.Restoring {
		return "Run: " + model.CommandFor(model.CommandRestore, c.Connector.Name, "--repair")
	}
	return "Run: " + model.CommandFor(model.CommandMove, c.Connector.Name, "--repair")
}

// needRepair notes why the history must be rebuilt, and refuses unless the move may do that.
func (r *route) needRepair(why string) model.Verdict {
	if r.repair == "" {
		r.repair = why
	}
	if !r.MayRepair {
		return refuse(why+", so the schema history must be rebuilt", r.RepairStep())
	}
	return pass()
}
