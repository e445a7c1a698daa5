package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// measureLag takes a figure when an offset has been read that says something: one that has just moved, or that
// should have. The offset of quiet tables stands still without heartbeats, however close the connector is.
func (c *connector) measureLag() {
	offset, master, previous := c.Offset.Value, c.view.Primary, c.lagRead
	if !c.Offset.Known() || !c.Offset.At.After(previous) || master == nil || !master.Reachable() || master.ReadAt.Before(c.Offset.At) {
		return
	}
	if c.lagRead = c.Offset.At; !offset.Exists() || offset.InSnapshot {
		c.lag = nil
		return
	}
	lag, level := c.lagOf(offset, master)
	moved := !previous.IsZero() && c.offsetMoved.After(previous) && !c.offsetMoved.Before(c.Offset.At)
	switch {
	case lag == nil:
	case moved && !level:
		lag.SlackSeconds, c.lag = c.Offset.At.Sub(previous).Round(time.Second).Seconds(), lag
	case level || c.stalled() || c.stream == model.StreamDetached || !c.Status.Value.Running():
		c.lag = lag
	}
}

// lagOf reports too whether the offset is at the end of what has been written.
func (c *connector) lagOf(offset model.Offset, master *topology.Host) (lag *model.Lag, level bool) {
	lag = &model.Lag{AsOf: c.Offset.At}
	// An offset inside a transaction does not name it.
	unread := func(executed model.GTIDSet) int64 {
		count := executed.After(offset.GTIDs).From(func(origin model.HostID) bool { return !c.Sources.Drops(string(origin)) }).Count()
		if offset.Skips() {
			count--
		}
		return max(count, 0)
	}
	host, behind, read := master, time.Duration(0), func(s topology.Sample) bool { return unread(s.Executed) == 0 }
	if offset.GTIDs.Empty() {
		if host = c.view.Hosts[offset.Host]; host == nil || !host.Reachable() || host.Role == model.RoleStale {
			return nil, false
		}
		behind, read = host.Lag(), func(s topology.Sample) bool { return s.Position.Compare(offset.Position) <= 0 }
	} else {
		lag.Transactions = new(unread(master.Server.Executed))
	}
	// The oldest transaction that it has not read was logged after the last sample that it has.
	since := offset.Time
	if at := slices.IndexFunc(host.Samples, func(s topology.Sample) bool { return !read(s) }); at > 0 {
		since = model.Later(since, host.Samples[at-1].At)
	} else if at < 0 && len(host.Samples) > 0 {
		since = host.Samples[len(host.Samples)-1].At
	}
	if level = behind == 0 && read(topology.Sample{Position: host.Server.Binlog.Position, Executed: host.Server.Executed}); level {
		since = lag.AsOf
	}
	if !since.IsZero() {
		lag.Seconds = new((max(lag.AsOf.Sub(since), 0) + behind).Round(time.Second).Seconds())
	}
	return lag, level
}
