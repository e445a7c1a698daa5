package gate

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/schema"
	"cdcwatch/monitor/rules/topology"
)

// longestStatement allows for a DDL that is logged long after the time that it carries.
const longestStatement = 48 * time.Hour

// ShapeGrant says how to let cdcwatch check shapes on h.
func ShapeGrant(h *topology.Host) string {
	return "Run on the master: GRANT REFERENCES, REPLICATION SLAVE ON *.* TO " + h.Server.Account
}

// shape asks whether every captured row from the route's start on can be read by the history that the task will have.
func (r *route) shape() model.Verdict {
	h, connector := r.host, r.Connector
	catalog, history := r.Shapes.Catalog(h), &connector.History.Value
	switch {
	case !r.HasHistory():
		return pass()
	case !connector.History.Known() && r.repair == "":
		return pass() // the history gate blocks, or has been waived
	case catalog.Fault != nil:
		return unknown(fmt.Sprintf("the tables of %s cannot be checked: %s", h, catalog.Why()), ShapeGrant(h))
	case catalog.At.IsZero() || r.Halted.After(catalog.At):
		return wait(fmt.Sprintf("the tables of %s are being checked", h), "None.")
	}
	if outdated, _ := r.Shapes.Outdated(h, connector.Capture); len(outdated) > 0 && !r.forecast {
		return loss(outdated[0].String()+", so its rows lack values", "Point "+connector.Dials+" at a host that has the master's shape, or alter this one.")
	}
	comparison := r.Shapes.Compare(r.Comparisons, history, h)
	if comparison.Hidden != nil {
		return unknown(fmt.Sprintf("cdcwatch may not see the columns of %s on %s", comparison.Hidden, h), ShapeGrant(h))
	}
	mismatches := comparison.Mismatches
	if at := slices.IndexFunc(mismatches, func(m schema.Mismatch) bool { return r.Shapes.Unapplied(m, history) }); at >= 0 {
		return wait(mismatches[at].String()+", and may have yet to apply that change", "Wait for it to catch up.")
	}
	from := r.start
	if !from.Exists() && !r.Positional(h) {
		from.Executed = history.First.GTIDs
	}
	// A shape that a logged statement gave is the same at the same point of every binlog.
	unlogged := func(table model.Table) bool {
		return history.Tables[table].Shape != nil && !history.Tables[table].Streamed
	}
	stepsBack := r.Positional(h) && !r.start.Same(r.Offset.Value.Mark()) && r.Offset.Value.Time.Sub(history.Altered) < longestStatement && !history.Altered.IsZero()
	switch {
	case len(mismatches) == 0 && r.repair == "" && !stepsBack && !r.Shapes.ChangedAfter(h, from, unlogged):
		return pass()
	case r.forecast && (len(mismatches) > 0 || !r.placed.Outcome.Blocks()):
		return r.mend(mismatches)
	case r.placed.Outcome.Blocks():
		return r.withoutStart(mismatches)
	case !from.Exists():
		return wait("the rows that a start would read cannot be checked before an offset is committed", "Wait for Connect's next offset flush.")
	case !r.readable(h):
		return r.unreadable(mismatches, "cdcwatch may not read it", ShapeGrant(h))
	}
	scan, pending := r.scan(h.Query(model.ScanShapes, r.dumpable(h, from)), r.Shapes.Changed(h))
	switch {
	case pending:
		return r.reading(h)
	case !scan.Known():
		return r.unreadable(mismatches, scan.Why(), "Check that the host still has those binlogs.")
	case !scan.Value.Complete:
		return r.unreadable(mismatches, "there is more of it after the offset than cdcwatch reads", "Let the connector catch up. If its tables are quiet, set heartbeat.interval.ms.")
	}
	mismatches = slices.DeleteFunc(slices.Clone(mismatches), func(m schema.Mismatch) bool { return !r.Unlogged.Has(m) && r.Shapes.Logged(m, history, scan.Value) })
	if verdict := r.mend(mismatches); verdict.Outcome.Blocks() {
		return verdict
	}
	return r.clear(scan.Value, mismatches)
}

func (r *route) withoutStart(mismatches []schema.Mismatch) model.Verdict {
	if len(mismatches) == 0 {
		return pass()
	}
	return wait(mismatches[0].String()+", and without a position it is not known whether that change was logged", "")
}

func (r *route) unreadable(mismatches []schema.Mismatch, why, nextStep string) model.Verdict {
	evidence := fmt.Sprintf("the rows that a start on %s would read cannot be checked in its binlog: %s", r.host, why)
	if len(mismatches) > 0 {
		evidence = mismatches[0].String() + ", and " + evidence
	}
	return unknown(evidence, nextStep)
}

// mend decides on a repair for the mismatches that no logged statement explains.
func (r *route) mend(mismatches []schema.Mismatch) model.Verdict {
	if len(mismatches) > 0 {
		verdict := r.needRepair(mismatches[0].String())
		verdict.LosesRows = slices.ContainsFunc(mismatches, r.silent)
		if verdict.Outcome.Blocks() {
			return verdict
		}
	}
	altering := slices.IndexFunc(r.Shapes.Catalog(r.host).Value.Altering, r.Connector.Captures)
	switch {
	case r.repair == "":
		return pass()
	case !r.MayRepair:
		return refuse(r.repair+", so the schema history must be rebuilt", r.RepairStep())
	case r.Exhausted != "":
		return refuse(r.Exhausted, "Read the worker's log. To try again, run: "+model.CommandFor(model.CommandMove, r.Connector.Name, "--repair"))
	case !r.Connector.Debezium.Known():
		return unknown("a repair needs Debezium's version, which Connect does not give", "")
	case altering >= 0 && !r.forecast:
		return wait(fmt.Sprintf("a statement is changing %s on %s", r.Shapes.Catalog(r.host).Value.Altering[altering], r.host), "Wait for it to end.")
	}
	return model.Verdict{Outcome: model.Pass, Evidence: "the schema history will be rebuilt, because " + r.repair}
}

func (r *route) silent(m schema.Mismatch) bool { return m.Silent(r.Connector.Debezium) }
