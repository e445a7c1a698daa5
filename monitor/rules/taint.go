package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/schema"
	"cdcwatch/monitor/rules/topology"
)

// rowsEvery paces the search for the first row that comes out wrong.
const rowsEvery = 2 * time.Second

// soundness is how far a connector's values are known to be right.
type soundness struct {
	// Mark was passed under the master of that Term, with shapes that gave no wrong value.
	Mark model.Mark `json:"mark,omitzero"`
	Term int        `json:"term,omitempty"`

	// next becomes Mark once every host concerned has been checked after nextAt.
	next   model.Mark
	nextAt time.Time
}

// taint is a stretch in which the connector may have emitted wrong values. It ends when that is sent again.
type taint struct {
	gate.Resend
	Tables []model.Table `json:"tables"`
	// Cursor is how far the binlog has been searched for rows of those tables, and Rows the time of the first.
	Cursor model.Mark `json:"cursor,omitzero"`
	Rows   time.Time  `json:"rows,omitzero"`
	// Over is set once the mismatch is gone.
	Over bool `json:"over,omitempty"`

	searched time.Time
}

// followValues keeps track of the point to which a move must go back.
func (c *connector) followValues() {
	sources, misread := c.sources(), c.misread()
	wrong := slices.DeleteFunc(slices.Clone(misread), func(m schema.Mismatch) bool { return !c.silent(m) })
	// A replica that is altered now may have had the old shape at a switch that cdcwatch did not see.
	if master := c.view.Primary; len(wrong) == 0 && c.Sound.Mark.Exists() && c.Sound.Term != c.view.Term && !slices.Contains(sources, master) {
		wrong = slices.DeleteFunc(misread, func(m schema.Mismatch) bool {
			return c.tables.Since(m.Host, m.Table).At.Before(c.view.Changed) || master == nil || m.Wanted.Fits(c.tables.Catalog(master).Value.Tables[m.Table])
		})
	}
	certain := len(sources) > 0 && !slices.ContainsFunc(sources, func(h *topology.Host) bool { return !h.Reachable() || slices.Contains(c.shapes.doubted, h) })
	switch t := c.Taint; {
	case c.Move != nil && (!c.Move.Stopped() || c.Move.Repair != nil):
	case len(wrong) > 0 && (t != nil || !c.Status.Value.Idle() || c.Move != nil):
		c.noteTaint(wrong)
	case t != nil && certain && c.Move == nil:
		if t.Over = true; t.Rows.IsZero() && t.searched.After(c.tables.Changed(sources[0])) {
			c.Taint = nil
		}
	case t == nil && certain && c.Move == nil && c.Status.Value.Running() && len(c.answer.Hosts()) > 0:
		c.advanceSound(sources)
	}
	if c.Taint != nil && c.Taint.Rows.IsZero() {
		c.searchRows()
	}
}

func (c *connector) noteTaint(wrong []schema.Mismatch) {
	if h := wrong[0].Host; c.Taint == nil {
		// A change that was seen to happen shows up to where all was well.
		if change := c.tables.Since(h, wrong[0].Table); !c.Sound.Mark.Exists() && len(wrong) == 1 && wrong[0].Master == nil && change.Was.Fits(wrong[0].Wanted) {
			c.Sound.Mark = change.Before
		}
		c.Taint, c.Store = c.newTaint(h), true
		if from, found := c.view.Carry(c.Sound.Mark, h); found {
			c.Taint.Cursor = from.Mark
		}
	}
	if t := c.Taint; t.Over {
		// The search may have passed rows before this mismatch was known.
		from, _ := c.view.Carry(t.From, wrong[0].Host)
		t.Over, t.Cursor, t.searched = false, from.Mark, time.Time{}
	}
	for _, m := range wrong {
		if !slices.Contains(c.Taint.Tables, m.Table) {
			c.Taint.Tables = append(c.Taint.Tables, m.Table)
		}
	}
}

// suspectCutRows is for a connector that has just come to h, which may have been altered only after rows that it has yet to read.
func (c *connector) suspectCutRows(h *topology.Host) {
	from := c.readUpTo(h)
	if c.positional() {
		from = model.Mark{Host: h.ID, Position: c.Offset.Value.Position} // Debezium takes it, whichever host it is of
	}
	tables := slices.DeleteFunc(c.tables.CutAfter(h, from), func(table model.Table) bool { return !c.Captures(table) })
	if c.Taint == nil && from.Exists() && len(tables) > 0 {
		c.Taint = c.newTaint(h)
		c.Taint.Tables, c.Taint.Cursor, c.Taint.Over = tables, from, true
	}
}

// newTaint reaches back to where all was last well.
func (c *connector) newTaint(h *topology.Host) *taint {
	return &taint{Resend: gate.Resend{From: c.Sound.Mark, Host: h.ID, Since: c.view.Now}}
}

func (c *connector) advanceSound(sources []*topology.Host) {
	s, master := &c.Sound, c.view.Primary
	if master == nil || len(sources) > 1 && c.positional() {
		return
	}
	checked := master.Writable() && master.ReadAt.After(s.nextAt) && !slices.ContainsFunc(append(slices.Clone(sources), master), func(h *topology.Host) bool {
		return !c.tables.Catalog(h).KnownSince(s.nextAt)
	})
	if catalog := c.tables.Catalog(sources[0]); checked {
		if s.next.Exists() {
			s.Mark, s.Term = s.next, c.view.Term
		}
		s.next, s.nextAt = catalog.Value.Before, catalog.Arrived()
	}
}

// searchRows reads on in the binlog until it finds a row that the connector gets wrong.
func (c *connector) searchRows() {
	t, h := c.Taint, c.view.Hosts[c.Taint.Host]
	if h == nil || !h.Reachable() || !c.tables.Catalog(h).Value.Grants.Binlog {
		return
	}
	// A change that is still being explained may renew the mismatch, and a move then sends its rows again.
	if t.Over && slices.Contains(c.shapes.doubted, h) && !c.view.Lasted(c.tables.Changed(h), explainPatience) {
		return
	}
	// Once the task has ended, one search against its last offset is enough.
	if !c.Status.Value.Running() && (!c.Offset.KnownSince(c.changed) || t.searched.After(model.Later(c.changed, c.tables.Changed(h)))) {
		return
	}
	if !t.Cursor.Exists() {
		t.Cursor = c.readUpTo(h)
	}
	if !t.Cursor.Exists() || c.view.Now.Sub(t.searched) < rowsEvery {
		return
	}
	scan := c.scan(h.Query(model.ScanShapes, t.Cursor), model.Later(t.Since, t.searched.Add(time.Millisecond)))
	if !scan.Known() {
		return
	}
	for _, run := range scan.Value.Runs {
		read := c.Status.Value.Running() || c.view.Covers(c.Offset.Value.Mark(), run.First)
		if slices.Contains(t.Tables, run.Table) && read && c.comesOutWrong(h, run) && (t.Rows.IsZero() || run.Began.Before(t.Rows)) {
			t.Rows, c.Store = run.Began, true
		}
	}
	t.Cursor, t.searched = scan.Value.End, scan.At
}

// comesOutWrong reports whether the rows may have a shape that the history lacks, or lack values themselves.
func (c *connector) comesOutWrong(h *topology.Host, run model.Run) bool {
	live, change := c.tables.Catalog(h).Value.Tables[run.Table], c.tables.Since(h, run.Table)
	earlier := change.After.Covers(run.First) && (change.Was == nil || run.Shape.Fits(change.Was))
	return change.Outdated || earlier && c.tables.AlteredLate(h, run.Table) ||
		run.Shape.Fits(live) && !live.Fits(c.History.Value.Tables[run.Table].Shape)
}

// wrongValues says that the connector emits them now, or will at the next row.
func (c *connector) wrongValues() (model.Verdict, bool) {
	misread := c.misread()
	at := slices.IndexFunc(misread, c.silent)
	// A list that cannot be evaluated may leave the table out.
	if at < 0 || c.answer.Unseen || c.answer.Detached() || c.Databases.Opaque || c.Tables.Opaque {
		return model.Verdict{}, false
	}
	verdict := model.Verdict{Gate: model.GateShape, Outcome: model.Refuse, Evidence: misread[at].String() + ", so its values come out wrong", LosesRows: true}
	verdict.NextStep = "Where its name leads to a host of the new shape, its schema history must be rebuilt. " + c.gateCase().RepairStep()
	return model.Verdicts{verdict}.Waive(c.Policy.Waive).Waive(c.Pace.Waived).Loss()
}
