package rules_test

import (
	"maps"
	"time"

	"cdcwatch/monitor/model"
)

// commitLag is how far a catalog's Calm trails while a statement runs.
const commitLag = 15 * time.Second

// cataloguer checks one host's tables beside the looks, so that what a look gets is always a little old.
type cataloguer struct {
	fact, pending model.Fact[model.Catalog]
	last          model.Catalog
	next          model.Mark
	nextAt        time.Time
}

func (d *daemon) catalogs() map[model.HostID]model.Fact[model.Catalog] {
	facts := map[model.HostID]model.Fact[model.Catalog]{}
	for h, c := range d.cataloguers {
		if !c.pending.At.IsZero() && c.pending.Arrived().Before(d.w.now) {
			c.fact, c.pending = c.pending, model.Fact[model.Catalog]{}
		}
		facts[h.id] = c.fact
	}
	return facts
}

func (d *daemon) refreshCatalogs() {
	w := d.w
	for _, h := range w.hosts {
		if known := d.memory.Topology.Hosts[h.id]; known == nil || !known.Reachable() {
			continue
		}
		if d.cataloguers[h] == nil {
			d.cataloguers[h] = &cataloguer{}
		}
		if c := d.cataloguers[h]; c.pending.At.IsZero() && (d.decision.Hurry || w.now.Sub(c.fact.Arrived()) >= time.Second) {
			c.pending = answer(c.check(h), w.now.Add(3*instant), h.catalogFault)
			c.pending.Took = instant + w.catalogDelay()
		}
	}
}

func (c *cataloguer) check(h *host) model.Catalog {
	w, catalog := h.w, c.last
	mark := model.Mark{Host: h.id, Position: h.end, Executed: w.visible(h.executed)}
	catalog.Before, catalog.After, catalog.Altering = mark, mark, h.altering
	catalog.Grants = model.Grants{Binlog: !h.hidesBinlog, Columns: []model.GrantScope{{}}}
	captured := maps.Clone(h.tables)
	if delete(captured, uncaptured()); h.hidesColumns {
		captured, catalog.Grants.Columns = tables{}, nil
	}
	if catalog.Tables == nil || !maps.EqualFunc(captured, catalog.Tables, sameShape) {
		catalog.Tables, catalog.Edition, catalog.Digest = captured, w.now.UnixNano()+int64(h.serverID), model.DigestOf(captured)
	}
	if w.positional {
		catalog.Oldest = h.heads[0].File
	}
	if len(h.altering) == 0 || c.nextAt.IsZero() {
		catalog.Calm, c.next, c.nextAt = mark, mark, w.now
	} else if w.now.Sub(c.nextAt) > commitLag {
		catalog.Calm, c.next, c.nextAt = c.next, mark, w.now
	}
	c.last = catalog
	return catalog
}
