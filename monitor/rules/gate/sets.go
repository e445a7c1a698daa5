package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

const (
	// catchUp is how far a landing host may trail the host that a connector streams from. It is the longest
	// that the connector then waits, stopped.
	catchUp = 3 * time.Second
	// curesShown bounds the empty transactions that a next step spells out.
	curesShown = 10
)

// floor returns transactions that the connector will not ask for again.
func (c Case) floor() (model.GTIDSet, bool) {
	switch {
	case !c.Offset.Known():
		return model.GTIDSet{}, false
	case c.Offset.Value.Exists():
		return c.Offset.Value.GTIDs, true
	case len(c.Sources) == 0:
		return model.GTIDSet{}, true
	}
	// Nothing is committed yet. A server neither serves nor purges past a client that needs the file.
	floor := c.Sources[0].Server.Purged
	for _, source := range c.Sources[1:] {
		floor = floor.Minus(floor.Minus(source.Server.Purged))
	}
	return floor, true
}

// Strays splits the transactions of a set that the master has not got, and will not get.
// Those of a master that was lost are phantoms; the rest were written on a replica, and are errant.
func Strays(view *topology.View, set model.GTIDSet) (phantom, errant model.GTIDSet) {
	master := view.Primary
	if master == nil || !master.Reachable() {
		return phantom, errant
	}
	// The master's own are missing only from a reading that is a moment older.
	strays := set.Minus(master.Received()).From(func(origin model.HostID) bool { return origin != master.ID })
	phantom = strays.From(func(origin model.HostID) bool {
		author := view.Hosts[origin]
		if author != nil && author.Died {
			return true
		}
		// Without having seen the failover: the master has that host's earlier transactions, and it is no replica now.
		return !master.Server.Executed.Of(origin).Empty() && (author == nil || author.Role != model.RoleReplica)
	})
	return phantom, strays.Minus(phantom)
}

// Phantoms returns what the connector emitted, by its offset, that died with a master.
// The master must have been read after the offset.
func Phantoms(view *topology.View, connector *model.ConnectorFacts, offset model.Offset) model.GTIDSet {
	emitted := offset.GTIDs
	if master := view.Primary; master != nil && (offset.Rows == 0 || offset.ServerID == master.Server.ServerID) && master.Server.Executed.Contains(emitted) {
		return model.GTIDSet{} // the usual case, at every look
	}
	if offset.Rows > 0 && !emitted.Empty() && view.Primary != nil {
		// The offset does not name its open transaction. If the master has nothing unread from that origin, it lacks it.
		if origin, known := originOf(view, connector, offset); known && view.Primary.Received().After(emitted).Of(origin).Empty() {
			emitted = emitted.Union(emitted.Next(origin))
		}
	}
	phantom, _ := Strays(view, Case{Connector: connector}.wanted(emitted))
	return phantom
}

// originOf finds the host that wrote the offset's open transaction.
func originOf(view *topology.View, connector *model.ConnectorFacts, offset model.Offset) (model.HostID, bool) {
	if connector.MariaDB {
		return model.HostID(fmt.Sprint(offset.ServerID)), offset.ServerID != 0
	}
	// A rebuilt host may have kept its server id. The offset shows which of the two has written.
	if authors := view.Authors(offset.ServerID); len(authors) > 0 {
		return authors[max(0, slices.IndexFunc(authors, func(id model.HostID) bool { return !offset.GTIDs.Of(id).Empty() }))], true
	}
	unread := slices.DeleteFunc(offset.GTIDs.Origins(), func(origin model.HostID) bool {
		return view.Hosts[origin] != nil && !view.Hosts[origin].ReadAt.IsZero()
	})
	if len(unread) == 1 {
		return unread[0], true
	}
	return "", false
}

// survivors is the offset without its skip counts, and without what died with a master.
func (c Case) survivors() model.Offset {
	phantom, _ := Strays(c.View, c.wanted(c.Offset.Value.GTIDs))
	return c.Offset.Value.Rewound(phantom)
}

// reach returns all that the offset may hold once the connector has stopped.
func (c Case) reach() model.GTIDSet {
	reach := c.Offset.Value.GTIDs
	if !c.Final && c.Sound {
		for _, source := range c.Sources {
			reach = reach.Union(source.ExecutedAt(c.View.Now.Add(-catchUp)).AsOffset())
		}
	}
	return c.wanted(reach)
}

// fresh reports whether h was read after the offset, so that what it lacks, it truly lacks.
func (c Case) fresh(h *topology.Host) bool { return h.Reachable() && !h.ReadAt.Before(c.Offset.At) }

// Fresh reports whether the master and every live landing host were read after the offset.
func (c Case) Fresh() bool {
	lead := c.Placement.Lead
	return !slices.ContainsFunc(c.View.All, func(h *topology.Host) bool {
		return h.Reachable() && !c.fresh(h) && (h == c.View.Primary || slices.Contains(lead.Hosts, h) || slices.Contains(lead.Cached, h))
	})
}

func (c Case) errant(h *topology.Host) model.Verdict {
	_, errant := Strays(c.View, c.reach())
	if errant = errant.Minus(h.Server.Executed); errant.Empty() {
		return pass()
	}
	evidence := fmt.Sprintf("the connector has read %s, which a replica wrote and neither the master nor %s has; a start there would fail", errant, h)
	if c.Connector.MariaDB {
		return refuse(evidence, "Rebuild that replica, and set the connector's offset to a position that the master has.")
	}
	var cure strings.Builder
	shown := 0
	for gtid := range errant.All() {
		if shown++; shown > curesShown {
			fmt.Fprintf(&cure, " -- and likewise for the other %d of %s", errant.Count()-curesShown, errant)
			break
		}
		fmt.Fprintf(&cure, " SET GTID_NEXT='%s'; BEGIN; COMMIT;", gtid)
		if shown == curesShown || int64(shown) == errant.Count() {
			cure.WriteString(" SET GTID_NEXT='AUTOMATIC';")
		}
	}
	return refuse(evidence, "First make the hosts agree on the rows that they changed, with sql_log_bin=0: an empty transaction hides a difference for good. Then commit them empty on the master:"+cure.String())
}

func (c Case) lag(h *topology.Host) model.Verdict {
	if !c.Offset.Known() {
		return unknown("without the offset, it is not known what the landing host must have", "")
	}
	reach := c.reach()
	phantom, errant := Strays(c.View, reach)
	missing := reach.Minus(phantom).Minus(errant).Minus(h.Server.Executed)
	if master := c.View.Primary; h == master {
		own := c.Offset.Value.GTIDs.Of(master.ID).Minus(master.Server.Executed)
		if !own.Empty() && c.fresh(master) {
			return refuse(fmt.Sprintf("the offset holds %s, which the master wrote and no longer has; it has been restored or has lost its binlog's end", own),
				"Those numbers will be used again. Set the connector's offset by hand, or take a new snapshot.")
		}
		missing = missing.Minus(missing.Of(master.ID)).Union(own)
	}
	if !missing.Empty() {
		return wait(fmt.Sprintf("%s has not yet applied %s, which the connector has read", h, missing), "Wait for it to catch up.")
	}
	return pass()
}

func (c Case) purged(h *topology.Host) model.Verdict {
	read, known := c.floor()
	if !known {
		return unknown("without the offset, it is not known which binlogs the connector needs", "")
	}
	if start := c.routeTo(h).start.Executed; !start.Empty() && c.Resend != nil {
		read = start
	}
	gone := c.wanted(h.Server.Purged.After(read))
	switch {
	case gone.Empty():
		return pass()
	case !c.Offset.Value.Exists():
		return wait(fmt.Sprintf("%s has purged %s, and the connector has yet to commit an offset that shows it does not need them", h, gone), "Wait for Connect's next offset flush.")
	}
	verdict := refuse(fmt.Sprintf("%s has purged %s, which a start from the stored offset needs", h, gone),
		"Point the connector's name at a host that still has those binlogs. If its tables are quiet, set heartbeat.interval.ms or write to one.")
	// These versions go on after a failed check, from the first unpurged transaction of an origin that is new to them.
	version := c.Connector.Debezium
	verdict.LosesRows = !version.Before(2, 6) && version.Before(3, 2) && !gone.From(func(origin model.HostID) bool { return read.Of(origin).Empty() }).Empty()
	return verdict
}
