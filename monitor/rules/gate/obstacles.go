package gate

import (
	"fmt"
	"slices"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/schema"
)

// obstacle is something after a route's start that the task would read with the wrong shape.
type obstacle struct {
	table model.Table
	// end is the first point past it.
	end  model.Mark
	what string
	// old is set for rows that are known to have the history's shape and all their values, and doubtful for rows that may have either.
	old, doubtful, statement bool
}

func (r *route) obstacles(scan model.Scan) (found []obstacle) {
	history := &r.Connector.History.Value
	for _, ddl := range scan.DDLs {
		// Without GTID, a start replays the history whole: with the statement's effect, for the rows before it too.
		if r.repair != "" || r.Positional(r.host) && !r.start.Same(r.Offset.Value.Mark()) && history.Has(ddl) {
			found = append(found, obstacle{table: ddl.Table, end: ddl.End, what: "a statement that changes " + ddl.Table.String(), statement: true})
		}
	}
	for _, run := range scan.Runs {
		live, recorded := r.Shapes.Catalog(r.host).Value.Tables[run.Table], history.Tables[run.Table]
		change := r.Shapes.Since(r.host, run.Table)
		change.After = r.Shapes.Steady(r.host, run.Table)
		logged := slices.ContainsFunc(scan.DDLs, func(ddl model.DDL) bool { return ddl.Table.Is(run.Table) })
		switch {
		case r.repair == "" && (logged || live == nil || recorded.Shape == nil):
		case !run.Shape.Fits(live):
			old := run.Shape.Fits(recorded.Shape) && (change.Was == nil || change.Was.Fits(recorded.Shape)) && !r.Shapes.AlteredLate(r.host, run.Table)
			found = append(found, obstacle{table: run.Table, end: run.Last, what: "rows of " + run.Table.String() + " in an earlier shape", old: old})
		case change.After.Covers(run.First) && mistakable(run.Shape, live, recorded, change):
			end := change.After
			if end.Covers(run.Last) {
				end = run.Last
			}
			found = append(found, obstacle{table: run.Table, end: end, what: "rows of " + run.Table.String() + " whose shape the binlog does not prove", doubtful: true})
		}
	}
	return found
}

// mistakable reports whether rows of an earlier shape would look the same in the binlog, as after a swap of like columns.
func mistakable(logged, live model.Shape, recorded model.Recorded, change schema.Change) bool {
	switch {
	case recorded.Shape == nil:
		return !logged.Named()
	case !recorded.Shape.Fits(live) && logged.Fits(recorded.Shape):
		return true
	}
	return change.Was != nil && logged.Fits(change.Was) && (!recorded.Streamed || !recorded.Shape.Fits(live))
}

// clear moves the start past the obstacles, if the connector has emitted all up to there and need send none of it again.
func (r *route) clear(scan model.Scan, mismatches []schema.Mismatch) model.Verdict {
	obstacles := r.obstacles(scan)
	if len(obstacles) == 0 {
		return r.mend(nil)
	}
	last := obstacles[0]
	for _, o := range obstacles {
		if o.end.Covers(last.end) {
			last = o
		}
	}
	evidence := fmt.Sprintf("after the start, up to %s, %s has logged %s", last.end, r.host, last.what)
	emitted, pending := r.emitted(last.end)
	switch {
	case pending:
		return r.reading(r.host)
	case emitted && r.hidesWrongRows(scan, obstacles, last):
		return refuse(evidence+", and a start past that would not send again all the rows that came out wrong", r.giveUpResend())
	case emitted:
		r.start, r.special = last.end, true
		r.start.Executed = r.wanted(r.start.Executed).AsOffset()
		return r.mend(nil)
	case r.Sound:
		return wait(evidence+", and the committed offset is not past that", "Wait for Connect's next offset flush.")
	case r.mayCatchUp(obstacles, mismatches):
		r.catchUp = true
		return model.Verdict{Outcome: model.Pass, Evidence: evidence + ", so the task first runs on its old history"}
	}
	verdict := refuse(evidence+", which the connector has yet to read", "Point "+r.Connector.Dials+" at a host that was altered earlier, or not at all. Or take a new snapshot.")
	if verdict.LosesRows = r.repair == "" && !last.statement; last.doubtful {
		verdict.NextStep += " If those rows have today's shape, waive this gate. binlog_row_metadata=FULL would have shown it."
	}
	return verdict
}

// mayCatchUp reports whether the old history reads all that is in the way, and fails rather than misread what follows.
func (r *route) mayCatchUp(obstacles []obstacle, mismatches []schema.Mismatch) bool {
	_, skipped := r.unreplayed(r.start)
	replays := !r.Positional(r.host) || !skipped || r.start.Same(r.Offset.Value.Mark())
	return r.repair != "" && len(mismatches) > 0 && !slices.ContainsFunc(mismatches, r.silent) && r.Connector.HistoryState.Value.Damage() == "" && replays &&
		!slices.ContainsFunc(obstacles, func(o obstacle) bool { return !o.old })
}

// hidesWrongRows reports whether rows that came out wrong may lie before the last obstacle's end.
func (r *route) hidesWrongRows(scan model.Scan, obstacles []obstacle, last obstacle) bool {
	if r.Resend == nil || !r.Resend.From.Exists() {
		return false
	}
	history := &r.Connector.History.Value
	own := r.host.ID == r.Resend.Host
	for _, o := range obstacles {
		change := r.Shapes.Since(r.host, o.table)
		cut := r.Shapes.AlteredLate(r.host, o.table)
		if !o.statement && (cut || change.At.After(r.Resend.Since)) || own && o.doubtful && (!change.Before.Exists() || !change.Before.Covers(o.end)) {
			return true
		}
	}
	return (own || last.statement) && slices.ContainsFunc(scan.Runs, func(run model.Run) bool {
		return !run.Shape.Fits(history.Tables[run.Table].Shape) && last.end.Covers(run.First)
	})
}
