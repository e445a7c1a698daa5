package rules

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/doctor"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/topology"
)

// longWeekend is how long a stopped connector may have to wait for someone.
const longWeekend = 72 * time.Hour

// Checkup lists what this look has tried in the cluster, and what would make its failovers safer. user is cdcwatch's login.
func (d Decision) Checkup(user string) []model.Check {
	l := d.look
	debezium := slices.DeleteFunc(slices.Clone(l.connectors), func(c *connector) bool { return c.ID.Foreign() })
	return slices.Concat(l.checkNames(), l.checkLogins(user), l.checkGrants(), l.checkConnectors(debezium), l.hostTips(), l.connectorTips(debezium))
}

func (l *look) checkNames() (checks []model.Check) {
	for _, name := range slices.Sorted(maps.Keys(l.facts.Names)) {
		if _, err := netip.ParseAddrPort(name); err != nil {
			checks = append(checks, doctor.Name(l.view.Policy.Name, name, l.facts.Names[name]))
		}
	}
	return checks
}

func (l *look) checkLogins(user string) (checks []model.Check) {
	cluster, failed := l.view.Policy.Name, map[string][]string{}
	mariaDB := slices.ContainsFunc(l.connectors, func(c *connector) bool { return c.MariaDB })
	for _, address := range slices.Sorted(maps.Keys(l.facts.Servers)) {
		if reading := l.facts.Servers[address]; reading.Fault != nil {
			failed[reading.Fault.Text] = append(failed[reading.Fault.Text], address)
		} else if h := l.view.Hosts[reading.Value.ID]; h != nil {
			mariaDB = h.Server.MariaDB
			check := model.Fine.About(cluster, "%s lets %s in: version %s, role %s", address, h.Server.Account, h.Server.Version, h.Role)
			if checks = append(checks, check); !h.Healthy() && l.view.Primary != nil && address == h.Address {
				checks = append(checks, model.Amiss.About(cluster, "no connector can be moved to %s: %s", h, h.Problem).
					Then("Have it replicate from the master, keep up, and log what it replicates (log_replica_updates, or log_slave_updates)."))
			}
		}
	}
	for _, text := range slices.Sorted(maps.Keys(failed)) {
		checks = append(checks, doctor.Login(cluster, failed[text], l.facts.Servers[failed[text][0]].Fault, user, mariaDB))
	}
	return checks
}

// needed grades the lack of something that only a move needs.
func (c *connector) needed() model.Grade {
	if c.Policy.Mode.Heals() {
		return model.Amiss
	}
	return model.Tip
}

func (l *look) checkGrants() (checks []model.Check) {
	cluster := l.view.Policy.Name
	if hosts := l.view.Ungranted(); len(hosts) > 0 {
		checks = append(checks, model.Amiss.About(cluster, "without PROCESS, the dump threads on %s cannot be seen", topology.List(hosts)).Then("Run on the master: "+hosts[0].Grant()))
	}
	var shape model.Check
	for _, c := range l.connectors {
		if h, lack := c.shapeGrantMissing(); h != nil && shape.Grade != model.Amiss {
			shape = c.needed().About(cluster, "on %s cdcwatch may not %s", h, lack).Then(gate.ShapeGrant(h))
		}
	}
	if shape.Grade != "" {
		return append(checks, shape)
	}
	// The grants come with the catalog, which is read only for a connector.
	for _, h := range l.view.Where((*topology.Host).Reachable) {
		if fault := l.tables.Catalog(h).Fault; fault != nil {
			checks = append(checks, model.Amiss.About(cluster, "the tables of %s cannot be listed: %s", h, fault).Then("Check that the account may have several connections, and read that server's log."))
		}
	}
	if hosts := l.view.Where(func(h *topology.Host) bool { return l.tables.Catalog(h).Known() }); len(hosts) > 0 && len(checks) == 0 {
		checks = append(checks, model.Fine.About(cluster, "the grants on %s are enough", topology.List(hosts)))
	}
	return checks
}

// checkConnectors has a line for each thing that cannot be read, and one for all that can.
func (l *look) checkConnectors(connectors []*connector) (checks []model.Check) {
	readable := map[string][]string{}
	for _, c := range connectors {
		switch {
		case c.Offset.Fault != nil:
			checks = append(checks, c.needed().About(c.Name, "its offset cannot be read: %s", c.Offset.Fault).Then(gate.OffsetAccess(c.ConnectorFacts)))
		case c.HistoryState.Fault != nil && !slices.Contains(c.Policy.Waive, model.GateHistory):
			checks = append(checks, c.needed().About(c.Name, "its schema history cannot be read: %s", c.HistoryState.Fault).Then(gate.HistoryAccess(c.ConnectorFacts)))
		case c.Offset.Known() && c.HistoryState.Known() && c.HistoryState.Value.Damage() == "":
			readable[c.Debezium.String()] = append(readable[c.Debezium.String()], c.Name)
		}
	}
	for _, version := range slices.Sorted(maps.Keys(readable)) {
		checks = append(checks, model.Fine.About(l.view.Policy.Name, "the offset and schema history of %s can be read (Debezium %s)", model.List(readable[version]), version))
	}
	return checks
}

func (l *look) hostTips() (tips []model.Check) {
	cluster := l.view.Policy.Name
	if hosts := l.view.Where(func(h *topology.Host) bool { return h.Reachable() && !h.Server.GTID }); len(hosts) > 0 {
		tips = append(tips, model.Tip.About(cluster, "GTID is off on %s, so a move must search the binlogs for its place, and Debezium's own reconnect can lose rows", topology.List(hosts)).
			Then("On every host set enforce_gtid_consistency=ON, then take gtid_mode through OFF_PERMISSIVE and ON_PERMISSIVE to ON, as MySQL's manual describes."))
	}
	for _, h := range l.view.Where((*topology.Host).Reachable) {
		if expiry := h.Server.Binlog.Expiry; expiry > 0 && expiry < longWeekend {
			setting := "binlog_expire_logs_seconds = 604800"
			if h.Server.MariaDB || model.ParseVersion(h.Server.Version).Before(8, 0) {
				setting = "expire_logs_days = 7"
			}
			tips = append(tips, model.Tip.About(cluster, "%s keeps binlogs for %s, and a connector that is down for longer cannot go on", h, expiry).
				Then("Put it in my.cnf too, and run there: SET GLOBAL "+setting+";"))
		}
	}
	if len(l.connectors) == 0 && len(l.facts.Unlisted) == 0 {
		tips = append(tips, model.Tip.About(cluster, "no connector dials it, so the grants for moves were not checked").Then("Compare master and replica with the connectors' database.hostname."))
	}
	if len(l.view.All) == 1 && !l.view.Blind {
		tips = append(tips, model.Tip.About(cluster, "only one host is known, so no failover can be forecast").Then("Set the cluster's replica, and list its hosts under hosts."))
	}
	return tips
}

func (l *look) connectorTips(connectors []*connector) (tips []model.Check) {
	tip := func(applies func(*connector) bool, format, fix string) {
		var names []string
		for _, c := range connectors {
			if applies(c) {
				names = append(names, c.Name)
			}
		}
		if len(names) > 0 {
			tips = append(tips, model.Tip.About(l.view.Policy.Name, format, model.List(names)).Then(fix))
		}
	}
	tip(func(c *connector) bool { return !c.Heartbeats },
		"without heartbeats, the offset of %s stands still while the captured tables are quiet, and its binlog may expire", `Add to each connector's config: "heartbeat.interval.ms": "10000"`)
	tip(func(c *connector) bool { return len(l.byUser[c.User]) > 1 },
		"a MySQL user is shared by %s, so it can take a while to tell which reads where", "Give each connector a database.user of its own.")
	tip(func(c *connector) bool { return c.Via == "" && len(l.view.All) > 1 },
		"neither the master name nor the replica name is dialled by %s, so a move cannot lead away from a dead host", "Set database.hostname to one of the two names.")
	tip(func(c *connector) bool { return c.Policy.NameCache > 0 },
		"a move of %s may have to wait for the workers' name cache",
		"Add -Dsun.net.inetaddr.ttl=0 to the workers' KAFKA_OPTS, then set name_cache: 0s under connect. That speeds a move, but never causes one.")
	return tips
}
