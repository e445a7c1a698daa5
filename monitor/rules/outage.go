package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// workerEvery paces the question to each worker while its tasks look well: a dump thread can outlive its client.
	workerEvery = 5 * time.Second
	// sweepGap is the longest between two looks at the topics.
	sweepGap = 6 * time.Second
)

func (c *connector) worker() model.Worker {
	return model.Worker{Connect: c.connect(), ID: c.Status.Value.Worker}
}

// findDeadWorkers lists those that have answered before and no longer do. A worker_id that never
// answered proves nothing: it may be an address that only the other workers can reach.
func (l *look) findDeadWorkers() {
	for _, c := range l.connectors {
		id := c.Status.Value.Worker
		if c.Worker.Fault == nil || c.Worker.Value != id || c.WorkerSeen != id || !c.Status.Value.Running() || slices.Contains(l.DeadWorkers, c.worker()) {
			continue
		}
		// Silence may be the network's between cdcwatch and that worker, which any record from there shows.
		if c.Worker.Fault.Kind == model.Refused || !slices.ContainsFunc(l.connectors, func(other *connector) bool {
			delivery := other.Delivery.Value
			return other.Status.Value.Worker == id && model.Later(delivery.Data, delivery.Heartbeat).After(c.Worker.At.Add(-sweepGap))
		}) {
			l.DeadWorkers = append(l.DeadWorkers, c.worker())
		}
	}
}

// outage names what keeps the task from running, where that has a finding of its own and no move can help.
func (c *connector) outage() string {
	switch {
	case c.Delivery.Value.Outage != "":
		return c.Delivery.Value.Outage
	case len(c.DeadWorkers) > 0 && c.Status.Value.Running() && slices.Contains(c.DeadWorkers, c.worker()):
		return "the task's worker " + c.Status.Value.Worker + " is down, although Connect still shows the task there"
	case c.Keep.Unlisted:
		return "Kafka has lost Connect's own records, so the worker runs no task"
	}
	return ""
}

// workerPending reports that it is too early to tell a lost stream from a lost worker.
func (c *connector) workerPending() bool {
	last := c.view.Hosts[c.Host]
	return c.WorkerSeen != "" && c.WorkerSeen == c.Status.Value.Worker && c.Worker.At.Before(c.Lost) && (last == nil || !last.Down)
}

func (c *connector) watchWorker() {
	worker := c.Status.Value.Worker
	if c.Worker.Known() {
		c.WorkerSeen = c.Worker.Value
	}
	if worker == "" {
		return
	}
	key := c.worker()
	age := c.view.Now.Sub(c.Worker.Arrived())
	troubled := c.stream == model.StreamDetached || c.Worker.Fault != nil && c.WorkerSeen == worker
	if c.Worker.Value != worker || troubled && (age >= time.Second || c.workerPending()) || !c.asked[key] && age >= workerEvery && c.WorkerSeen == worker {
		c.request(model.ProbeWorker)
	}
	c.asked[key] = true
}
