package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// parkedAfter outlasts the time from a switch's cutting of sessions to the move of the names.
const parkedAfter = 30 * time.Second

// followForeign learns what only its threads can tell of a reader that no Connect cluster runs.
func (c *connector) followForeign() {
	c.Arrival = nil // without its offset there is nothing to check
	switch h, last := c.answer.Host, c.view.Hosts[c.Host]; {
	case h != nil:
		c.Parked = false
		c.ByGTID = !slices.ContainsFunc(h.Server.Threads, func(t model.Thread) bool { return t.User == c.User && !t.ByGTID })
	case c.Move == nil && c.view.Primary != nil && c.view.Lasted(c.Lost, parkedAfter) && !c.leftBehind(last):
		c.Parked = true
	}
}

// leftBehind reports whether a failover or a switch explains why a reader is no longer on that host.
func (c *connector) leftBehind(last *topology.Host) bool {
	return last != nil && (last.Down || c.placement.Improves(last))
}

// foreignNeed is need for such a reader. One that vanishes for no reason may have been stopped by a person.
func (c *connector) foreignNeed() string {
	switch {
	case c.Policy.WatchOnly:
	case c.detached() && !c.Parked && c.leftBehind(c.view.Hosts[c.Host]):
		return "it had lost its host"
	case c.everyHost(c.placement.Improves):
		return "it had drifted to " + topology.List(c.answer.Hosts())
	}
	return ""
}

// foreignAdvice is empty where the advice for a connector fits.
func (c *connector) foreignAdvice(code model.Code) string {
	switch {
	case !c.ID.Foreign():
	case code == model.Detached && !c.leftBehind(c.view.Hosts[c.Host]) || c.Parked:
		return "No failover explains this, so cdcwatch leaves it alone. Read its log, and start it if it is meant to run."
	case c.Policy.WatchOnly:
		return "Check that " + c.Dials + " leads to a host that suits it, and that its stored position holds there. Then restart it."
	}
	return ""
}

// foreignRefusal says why an operator's order cannot be carried out, or is empty.
func (c *connector) foreignRefusal(asked *order) string {
	switch {
	case !c.ID.Foreign():
	case c.Policy.WatchOnly:
		return "the config gives no restart command for this reader"
	case asked.Repair || asked.Restore:
		return "cdcwatch sees neither the offset nor the schema history of this reader"
	}
	return ""
}
