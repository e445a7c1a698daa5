package gate

import (
	"fmt"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

func (c Case) gtid(h *topology.Host) model.Verdict {
	connector, offset := c.Connector, c.Offset.Value
	foreign := func(evidence, nextStep string) model.Verdict {
		verdict := refuse(evidence+", so the offset is a position in one host's binlog and means nothing on another", nextStep)
		verdict.LosesRows = len(c.Sources) > 0 && !c.onlySource(h)
		return verdict
	}
	const byHand = " Until then, move it by hand: stop it, set its offset to a transaction's start on the new host, and resume it."
	switch {
	case c.Positional(h):
	case !h.Server.GTID:
		return foreign(fmt.Sprintf("GTID is off on %s, and not where the offset is from", h), "Set gtid_mode alike on every host."+byHand)
	case connector.IgnoresGTID:
		return foreign("gtid.ignore.on.recovery is true", "Remove gtid.ignore.on.recovery."+byHand)
	case offset.Exists() && offset.GTIDs.Empty():
		return foreign("the offset has no GTIDs", "Let the connector emit a row with GTID on."+byHand)
	case h.Server.Executed.Tagged() && !connector.Debezium.Known():
		return unknown(fmt.Sprintf("%s has tagged GTIDs, and the Debezium version is not known", h), "Debezium reads them from 3.6.")
	case h.Server.Executed.Tagged() && connector.Debezium.Before(3, 6):
		return refuse(fmt.Sprintf("%s has tagged GTIDs, at which Debezium %s fails to start", h, connector.Debezium), "Upgrade Debezium to 3.6 or later.")
	case connector.MariaDB && connector.Debezium.Before(3, 6) && !c.newOrigins(h).Empty():
		return refuse(fmt.Sprintf("Debezium %s can fail to place a MariaDB offset once another server writes", connector.Debezium), "Upgrade Debezium to 3.6 or later.")
	}
	return pass()
}

func (c Case) onlySource(h *topology.Host) bool { return slices.Equal(c.Sources, []*topology.Host{h}) }

func (c Case) binlogFormat(h *topology.Host) model.Verdict {
	binlog := h.Server.Binlog
	switch {
	case !binlog.Enabled:
		return refuse(fmt.Sprintf("%s has no binlog", h), "Start it with log_bin.")
	case binlog.Format != "ROW":
		return loss(fmt.Sprintf("%s has binlog_format=%s", h, binlog.Format), "Set binlog_format=ROW there.")
	case binlog.RowImage != "FULL":
		return loss(fmt.Sprintf("%s has binlog_row_image=%s", h, binlog.RowImage), "Set binlog_row_image=FULL there.")
	}
	return pass()
}

// replicates reports whether rows that the connector still needs reach h's binlog through replication.
func (c Case) replicates(h *topology.Host) bool {
	if h != c.View.Primary || c.Connector.ID.Foreign() && !c.onlySource(h) || c.Positional(h) && c.Offset.Value.Host != h.ID && len(h.Filters) > 0 {
		return true
	}
	read, known := c.floor()
	return known && !h.Server.Executed.After(read).From(func(origin model.HostID) bool { return origin != h.ID }).Empty()
}

func (c Case) logsReplicated(h *topology.Host) model.Verdict {
	if !h.Server.Binlog.LogsReplicated && c.replicates(h) {
		return loss(fmt.Sprintf("%s does not log what it replicates", h), "Send the connector to a host that does, or start this one with log_replica_updates=ON.")
	}
	return pass()
}

// filtersOf lists what keeps rows out of h's binlog.
func (c Case) filtersOf(h *topology.Host) (filters []model.Filter) {
	if c.replicates(h) {
		filters = slices.Clone(h.Filters)
	}
	if doDB := h.Server.Binlog.DoDB; len(doDB) > 0 {
		filters = append(filters, model.Filter{Rule: "Binlog_Do_DB", Value: strings.Join(doDB, ",")})
	}
	for _, database := range h.Server.Binlog.IgnoreDB {
		filters = append(filters, model.Filter{Rule: "Binlog_Ignore_DB", Value: database})
	}
	return filters
}

func (c Case) filters(h *topology.Host) model.Verdict {
	for _, filter := range c.filtersOf(h) {
		// A filter that its present host has too takes nothing away.
		shared := len(c.Sources) > 0 && !slices.ContainsFunc(c.Sources, func(source *topology.Host) bool {
			return source != h && !slices.Contains(c.filtersOf(source), filter)
		})
		if !shared && !c.harmless(filter) {
			return loss(fmt.Sprintf("%s has the filter %s, so its binlog may lack captured rows", h, filter),
				"Send the connector to a host without the filter. If it touches no captured table, waive this gate.")
		}
	}
	return pass()
}

// harmless reports whether a filter provably spares every captured table.
func (c Case) harmless(filter model.Filter) bool {
	skipsDatabase := func(name string) bool { return !c.Connector.ReadsDatabase(name) }
	database, _, _ := strings.Cut(filter.Value, ".")
	switch filter.Rule {
	case "Replicate_Ignore_DB", "Binlog_Ignore_DB":
		return skipsDatabase(filter.Value)
	case "Replicate_Ignore_Table":
		return skipsDatabase(database) || c.Connector.Tables.Drops(filter.Value)
	case "Replicate_Wild_Ignore_Table":
		return !strings.ContainsAny(database, `%_\`) && skipsDatabase(database)
	}
	return false
}

// writer is the host whose new transactions the connector must read.
func (c Case) writer() *topology.Host {
	if c.successor != nil {
		return c.successor
	}
	return c.View.Primary
}

// wanted leaves out what the connector's source filter does.
func (c Case) wanted(set model.GTIDSet) model.GTIDSet {
	return set.From(func(origin model.HostID) bool { return !c.Connector.Sources.Drops(string(origin)) })
}

// newOrigins returns a transaction of each host that the connector will read from and its offset does not name.
func (c Case) newOrigins(h *topology.Host) model.GTIDSet {
	read, known := c.floor()
	if !known || !c.Offset.Value.Exists() {
		return model.GTIDSet{}
	}
	pending := h.Server.Executed.After(read)
	if writer := c.writer(); writer != nil {
		pending = pending.Union(read.Next(writer.ID))
	}
	return pending.From(func(origin model.HostID) bool { return read.Of(origin).Empty() })
}

// SourceFilter reports whether the connector's own filter drops the master's rows, wherever it reads.
func (c Case) SourceFilter() model.Verdicts {
	if c.Connector.Sources.Key == "" {
		return nil
	}
	return c.ask([]moveGate{{model.GateSourceFilter, Case.dropsWriter}}, nil, nil)
}

func (c Case) dropsWriter() model.Verdict {
	filter, writer := c.Connector.Sources, c.writer()
	switch {
	case filter.Key == "":
		return pass()
	case filter.Opaque:
		return unknown(filter.Key+" cannot be evaluated", "Remove it, or waive this gate if it lets every master's transactions through.")
	case writer != nil && filter.Drops(string(writer.ID)):
		return loss(fmt.Sprintf("%s drops every row that %s (%s) writes", filter.Key, writer, writer.ID), "Remove "+filter.Key+" from the connector.")
	}
	return pass()
}

func (c Case) sourceFilter(h *topology.Host) model.Verdict {
	if verdict := c.dropsWriter(); verdict.Outcome.Blocks() {
		return verdict
	}
	if c.Connector.SkipsNewSources && !c.newOrigins(h).Empty() {
		return loss("gtid.new.channel.position=latest skips what a new master has written before the start", "Set gtid.new.channel.position=earliest.")
	}
	return pass()
}
