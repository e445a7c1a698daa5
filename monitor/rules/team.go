package rules

import (
	"math"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/move"
)

const (
	maxSkewSeconds = 2
	// rollOut is how long configs may differ.
	rollOut = 5 * time.Minute
	// strayActs is how long after a takeover a stop is taken for the old owner's, and strayTold how long it is at least reported.
	strayActs = 10 * time.Minute
	strayTold = 24 * time.Hour
)

func reloadFailed(subject, why string) model.Finding {
	return model.ReloadFailed.About(subject, "the old config is still in use: %s", strings.ReplaceAll(why, "\n", "; "))
}

func teamFindings(team model.TeamReport) (findings []model.Finding) {
	if team.Problem != "" {
		return []model.Finding{model.HAUnavailable.About(team.Group, "no move is made while %s", team.Problem)}
	}
	for _, d := range team.Daemons {
		if d.Down {
			findings = append(findings, model.DaemonDown.About(d.Name, "this daemon has gone silent").
				Then("Start it again. If it is gone for good, run: "+model.CommandFor(model.CommandAck, d.Name)))
			continue
		}
		if finding, found := mismatch(d, team.Daemons); found {
			findings = append(findings, finding)
		}
		if d.Reload != "" {
			findings = append(findings, reloadFailed(d.Name, d.Reload))
		}
		if d.Unwritable != "" {
			findings = append(findings, model.StateUnwritable.About(d.Name, "this daemon cannot use %s", d.Unwritable))
		}
		if !d.Self && math.Abs(d.ClockBehindSeconds) > maxSkewSeconds {
			findings = append(findings, model.ClockSkew.About(d.Name, "its clock is off by %.0f s from that of the daemon that reports", math.Abs(d.ClockBehindSeconds)).After(waitPatience))
		}
	}
	return findings
}

func mismatch(d model.DaemonReport, all []model.DaemonReport) (model.Finding, bool) {
	switch {
	case d.Rivalry != "":
		return model.HAMismatch.About(d.Name, "it neither moves nor fences while %s", d.Rivalry).As(model.Critical).After(waitPatience), true
	case d.Twin:
		return model.HAMismatch.About(d.Name, "two daemons have this name, so the loss of one would go unnoticed").Then("Give each an ha.name of its own.").After(waitPatience), true
	}
	for _, other := range all {
		lacks := slices.DeleteFunc(slices.Clone(other.Config), func(item string) bool { return slices.Contains(d.Config, item) })
		if !other.Down && len(d.Config) > 0 && len(lacks) > 0 {
			return model.HAMismatch.About(d.Name, "its config lacks what that of %s has: %.300s", other.Name, strings.Join(lacks, ", ")).After(rollOut), true
		}
	}
	return model.Finding{}, false
}

// stray is a request that another daemon stored, and was not seen to get an answer to. Connect takes no
// fencing token, so it can still run: after its move has ended, and even after others.
type stray struct {
	Kind  model.RequestKind `json:"kind"`
	Since time.Time         `json:"since"`
	// Repeated is set once this daemon has sent a stop too, so that a stopped connector no longer shows whose it was.
	Repeated bool `json:"repeated,omitempty"`
	// Repair is what the edit would begin.
	Repair *move.Repair `json:"repair,omitempty"`
}

// Inherit is for a memory that another daemon may have been acting on until now.
func (m *Memory) Inherit(now time.Time) {
	for _, c := range m.Connectors {
		if c.Move == nil {
			continue
		}
		c.Move.Inherited = true
		// Connect refuses a late offset for a connector that runs, and a late task restart is as safe as the one that was planned.
		switch kind := c.Move.Unanswered(); {
		case kind == model.Stop:
			c.Stray = &stray{Kind: kind, Since: now, Repeated: c.Stray != nil && c.Stray.Kind == kind}
		case kind == model.Resume && c.Stray == nil:
			c.Stray = &stray{Kind: kind, Since: now}
		case kind == model.EditConfig && c.Move.Step == move.Configuring:
			c.Stray = &stray{Kind: kind, Since: now, Repair: new(*c.Move.Repair)}
		}
	}
}

func (c *connector) expects(kind model.RequestKind) bool {
	return c.Stray != nil && c.Stray.Kind == kind && !c.view.Lasted(c.Stray.Since, strayActs)
}

// catchStray looks at a connector again for what a stray request may have done to it.
func (c *connector) catchStray() {
	s, status := c.Stray, c.Status.Value
	if s == nil || !c.Status.Known() {
		return
	}
	free := c.Move == nil && c.facts.StoreFault == nil && !c.facts.Draining && c.Status.At.After(c.changed)
	edited := s.Kind == model.EditConfig && c.Settings == s.Repair.During && c.RestDigest == s.Repair.RestDigest
	switch {
	case c.view.Lasted(s.Since, strayTold):
	case s.Kind == model.Stop && !s.Repeated && status.Connector == model.Stopped:
	case s.Kind == model.Stop && free && status.Halted() && c.expects(model.Stop):
		c.begin(c.gateCase(), "a stop that its former daemon sent took effect late")
	case s.Kind == model.Stop && free && status.Halted():
		c.Abandoned, c.AbandonedAt = "moved it; it is now stopped again, perhaps by a late request of its former daemon", c.view.Now
	case edited && c.Move != nil && c.Move.Repair == nil:
		c.Move.SetBack(*s.Repair)
	case edited && free:
		c.begin(c.gateCase(), "an edit that its former daemon sent took effect late")
		c.Move.SetBack(*s.Repair)
	case s.Kind == model.EditConfig && c.Settings != s.Repair.During:
		s.Repair.Done = c.Settings.Topic == s.Repair.During.Topic
		return
	default:
		return
	}
	c.Stray, c.Store = nil, true
}
