package monitor

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
	"cdcwatch/mysql"
)

const (
	catalogEvery = time.Second
	// catalogHurried is the pace while a move waits for a check, and catalogTimeout allows for many thousand tables.
	catalogHurried = 200 * time.Millisecond
	catalogTimeout = 2 * time.Minute
)

// catalogs follows the captured tables of each host of one cluster. No look waits for it.
type catalogs struct {
	hosts   *hosts
	readers map[model.HostID]*catalogReader
	// captures are the connectors' distinct filters, and scope is a text that changes with them.
	captures []model.Capture
	scope    string
	// tables are those that any host has shown last.
	tables map[model.Table]model.Shape
}

type catalogReader struct {
	*mysql.Cataloguer
	address string
	busy    bool
	fact    model.Fact[model.Catalog]
}

func (c *catalogs) follow(connectors []*model.ConnectorFacts) {
	distinct := make(map[string]*model.Capture, len(c.captures))
	for _, connector := range connectors {
		if !connector.ID.Foreign() {
			distinct[connector.CaptureKey] = &connector.Capture
		}
	}
	if scope := strings.Join(slices.Sorted(maps.Keys(distinct)), "\n"); scope != c.scope || len(distinct) != len(c.captures) {
		c.scope, c.captures = scope, nil
		for _, capture := range distinct {
			c.captures = append(c.captures, *capture)
		}
	}
}

// facts leaves out a catalog that was read for other connectors: a table that it lacks would pass for dropped.
func (c *catalogs) facts() map[model.HostID]model.Fact[model.Catalog] {
	facts := make(map[model.HostID]model.Fact[model.Catalog], len(c.readers))
	for id, reader := range c.readers {
		if reader.fact.Fault != nil || reader.fact.Value.Scope == c.scope {
			facts[id] = reader.fact
		}
	}
	return facts
}

// refreshCatalogs asks each host that answers and is due, or was last asked before wanted.
func (c *cluster) refreshCatalogs(ctx context.Context, every time.Duration, wanted time.Time) {
	known, scope, captures := c.memory.Topology.Hosts, c.catalogs.scope, c.catalogs.captures
	maps.DeleteFunc(c.catalogs.readers, func(id model.HostID, reader *catalogReader) bool {
		gone := !reader.busy && (known[id] == nil || known[id].Address != reader.address || len(captures) == 0)
		if gone {
			reader.Close()
		}
		return gone
	})
	for id, h := range known {
		if !h.Reachable() || len(captures) == 0 {
			continue
		}
		reader := c.catalogs.readerOf(h)
		if reader.busy || time.Since(reader.fact.Arrived()) < every && !reader.fact.At.Before(wanted) && (reader.fact.Fault != nil || reader.fact.Value.Scope == scope) {
			continue
		}
		reader.busy = true
		c.beside(ctx, func() func() {
			fact := timed(func() (model.Catalog, error) { return reader.read(ctx, id, scope, captures) })
			return func() { c.catalogs.take(reader, fact) }
		})
	}
}

// take keeps one copy of the shapes for all hosts that have the same.
func (c *catalogs) take(reader *catalogReader, fact model.Fact[model.Catalog]) {
	if fact.Known() && fact.Value.Edition != reader.fact.Value.Edition {
		if reader.Share(c.tables) {
			fact.Value.Tables = c.tables
		}
		c.tables = fact.Value.Tables
	}
	reader.fact, reader.busy = fact, false
}

func (c *catalogs) readerOf(h *topology.Host) *catalogReader {
	if c.readers[h.ID] == nil {
		c.readers[h.ID] = &catalogReader{Cataloguer: mysql.NewCataloguer(h.Address, c.hosts.loginAt(h.Address)), address: h.Address}
	}
	return c.readers[h.ID]
}

func (r *catalogReader) read(ctx context.Context, id model.HostID, scope string, captures []model.Capture) (model.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	catalog, err := r.Read(ctx, scope, captures)
	if err == nil && catalog.Before.Host != id {
		r.Close()
		return model.Catalog{}, &model.Fault{Kind: model.Rejected, Text: "another host now answers at its address"}
	}
	return catalog, err
}

func (c *catalogs) close() {
	for id, reader := range c.readers {
		if !reader.busy {
			reader.Close()
			delete(c.readers, id)
		}
	}
}
