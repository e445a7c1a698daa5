package rules

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/schema"
)

// warnMismatch raises one finding, about the mismatch that matters most to the connector.
func (c *connector) warnMismatch() {
	var worst model.Finding
	all := slices.Concat(c.shapes.confirmed, c.shapes.unexplained)
	for i, m := range all {
		if finding := c.describeMismatch(m, i < len(c.shapes.confirmed)); i == 0 || finding.Severity.Level() > worst.Severity.Level() {
			worst = finding
		}
	}
	if len(all) > 1 {
		worst.Summary += fmt.Sprintf(" (and %d more, of other tables or hosts)", len(all)-1)
	}
	if len(all) > 0 {
		c.raise(worst)
	}
}

func (c *connector) describeMismatch(m schema.Mismatch, confirmed bool) model.Finding {
	finding := model.SchemaMismatch.About(c.Name, "%s", m)
	reads, repair := slices.Contains(c.sources(), m.Host), model.CommandFor(model.CommandMove, c.Name, "--repair")
	switch {
	case c.Policy.Mode == model.Repair:
		finding.NextStep = "cdcwatch rebuilds its schema history when it needs that and that is proved safe; restart_blocked or left_stopped says why if not."
	case reads && m.Master != nil && c.placement.Landing().Allowed():
		finding.NextStep = "Run: " + repair
	case reads && m.Master != nil:
		finding.NextStep = "Point its name at a host that has the master's shape. Then run: " + repair
	case reads:
		finding.NextStep = "While the master has the old shape, point its name there. Otherwise run: " + repair
	default:
		finding.NextStep = "When it is to read that host, run: " + repair
	}
	switch {
	case !confirmed:
		finding.Summary += "; the binlog cannot show whether that change was logged, so it is not known whether rows come out wrong"
		finding = finding.Then("If the connector is behind, let it catch up. If the change was not logged: " + finding.NextStep)
	case !reads && m.Master != nil:
		finding.Summary += "; it does not read that host, so no row comes out wrong, but the host itself loses such values as it replicates"
	case !reads:
		finding.Summary += "; it does not read that host, so no row comes out wrong"
	case !c.silent(m):
		finding.Summary += "; no row comes out wrong, because its task fails at the first of the new shape"
	default:
		finding.Summary += "; " + c.describeTaint()
	}
	switch {
	case reads && confirmed && (!c.Status.Value.Idle() || c.Move != nil):
		return finding.As(model.Critical)
	case reads || m.Host == c.view.Primary || slices.Contains(c.placement.Lead.Hosts, m.Host):
		return finding
	}
	return finding.As(model.Info)
}

func (c *connector) describeTaint() string {
	t := c.Taint
	switch {
	case t == nil || t.Rows.IsZero() && t.searched.IsZero():
		since := c.view.Now
		if t != nil {
			since = t.Since
		}
		return "any row of it that is read there comes out wrong, as of " + since.UTC().Format(time.RFC3339)
	case !t.From.Exists() && t.Rows.IsZero():
		return "the next row of it comes out wrong. None has since its last offset, but earlier ones may have, which only a new snapshot of the table repairs"
	case !t.From.Exists():
		return "rows have come out wrong since " + t.Rows.UTC().Format(time.RFC3339) + " or earlier, which only a new snapshot of the table repairs"
	case t.Rows.IsZero():
		return "no row has come out wrong yet, but the next one will"
	}
	return "rows have come out wrong since " + t.Rows.UTC().Format(time.RFC3339) + ", and a move sends them again"
}

// finding is for wrong values that outlast their mismatch.
func (t *taint) finding(subject string) model.Finding {
	ack := model.CommandFor(model.CommandAck, subject)
	return model.WrongValues.About(subject, "rows of %v came out wrong from %s or earlier, and have not been sent again", t.Tables, t.Rows.UTC().Format(time.RFC3339)).
		Then("Snapshot those tables again. Then run: " + ack)
}
