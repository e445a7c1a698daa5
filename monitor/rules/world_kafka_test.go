package rules_test

import (
	"time"

	"cdcwatch/monitor/model"
)

// brokers is what a watch on Kafka's topics would publish.
type brokers struct {
	model.Delivery
	records map[*connector]int
	grew    map[*connector]time.Time
}

func (w *world) watchKafka() {
	w.brokers = &brokers{model.Delivery{Watched: w.now}, map[*connector]int{}, map[*connector]time.Time{}}
}

func (w *world) delivery(c *connector) model.Fact[model.Delivery] {
	b := w.brokers
	if b == nil {
		return model.Fact[model.Delivery]{}
	}
	if b.records[c] != len(c.kafka) {
		b.records[c], b.grew[c] = len(c.kafka), w.now
	}
	delivery := model.Fact[model.Delivery]{Value: b.Delivery, At: w.now}
	if delivery.Value.Data = b.grew[c]; c.Heartbeats && !c.stalled && c.host() != nil {
		delivery.Value.Heartbeat = w.now
	}
	if b.Outage != "" {
		delivery.Fault = timeout()
	}
	return delivery
}

func (d *daemon) search(query model.ScanQuery) {
	scan, fault := d.w.resolve(query.Address)[0].scan(query, func(table model.Table) bool {
		return table.Name != "" && d.w.connectors[0].captures(table)
	})
	for i := range scan.Runs {
		scan.Runs[i].Inserts = !d.w.updatesOnly
	}
	d.writes[query.From.Host] = answer(scan, d.w.now, fault)
}
