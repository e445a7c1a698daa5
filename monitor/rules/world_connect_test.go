package rules_test

import (
	"cmp"
	"fmt"
	"time"

	"cdcwatch/monitor/model"
)

const workerID = "10.0.1.1:8083"

type worker struct {
	flushEvery time.Duration
	nameCache  time.Duration
	cache      map[string]cachedName
	// latency is how long the next request takes.
	latency func() time.Duration
	// dead kills the worker that runs the tasks. Another still answers, with their last status.
	dead bool
	// unroutable keeps cdcwatch from dialling the worker by its id.
	unroutable bool
	// cutOff drops what cdcwatch sends to that worker.
	cutOff bool
	// listFault, offsetFault and historyFault fail those reads.
	listFault, offsetFault, historyFault *model.Fault
	// intercept stands between cdcwatch and every write. Calling perform carries the write out.
	intercept func(request model.Request, perform func() *model.Fault) *model.Fault
}

type cachedName struct {
	host    *host
	expires time.Time
}

func conflict() *model.Fault {
	return &model.Fault{Kind: model.Busy, Text: "409: a rebalance is under way"}
}
func timeout() *model.Fault   { return &model.Fault{Kind: model.Silent, Text: "no answer in time"} }
func forbidden() *model.Fault { return &model.Fault{Kind: model.Rejected, Text: "403: forbidden"} }

func (w *world) lookUp(name string) *host {
	if entry := w.worker.cache[name]; w.now.Before(entry.expires) && (name != masterName || !w.floating) {
		return entry.host
	}
	h := w.resolve(name)[0]
	w.worker.cache[name] = cachedName{h, w.now.Add(w.worker.nameCache)}
	return h
}

func (w *world) flush() {
	for _, c := range w.connectors {
		c.flush()
	}
}

func (c *connector) flush() {
	if c.flushed = c.w.now; c.offset.Exists() {
		c.committed = c.offset
	}
}

func (c *connector) endTask() {
	c.flush()
	c.hangUp()
	c.offset, c.session, c.startAt = model.Offset{}, session{}, time.Time{}
}

func (c *connector) beginTask() {
	c.status = model.Status{Connector: model.Running, Task: model.Running, Worker: workerID}
	c.startAt = c.w.now.Add(taskStart)
}

func (c *connector) fail(cause string) {
	c.endTask()
	c.status.Task, c.status.Cause, c.status.Incurable = model.Failed, cause, c.incurable
}

func (c *connector) failForHistory(cause string) {
	c.fail(cause)
	c.status.Incurable, c.status.BadHistory = "Its schema history must be rebuilt.", true
}

// configure restarts a task that is meant to run, as any edit does.
func (c *connector) configure(settings model.HistorySettings) {
	c.Settings, c.HistoryTopic, c.SnapshotMode = settings, settings.Topic, cmp.Or(settings.SnapshotMode, "initial")
	if c.Digest = fmt.Sprint(c.RestDigest, settings); c.status.Connector == model.Running {
		c.restart()
	}
}

// edit changes some other key of its config.
func (c *connector) edit() {
	c.RestDigest += ", and edited"
	c.configure(c.Settings)
}

func (c *connector) stop() {
	c.endTask()
	c.status.Connector, c.goneAt = model.Stopped, c.w.now.Add(2*tick)
	c.halt = model.Halt{After: c.w.now.Add(-time.Second), By: c.goneAt.Add(time.Second)}
}

// haltListed is as vague as lists can be that are a second apart.
func (c *connector) haltListed() model.Halt {
	switch {
	case c.status.Connector != model.Stopped:
		return model.Halt{After: c.w.now}
	case c.halt.By.After(c.w.now):
		return model.Halt{After: c.halt.After}
	}
	return c.halt
}

// pause leaves the dump thread alive.
func (c *connector) pause() { c.status.Connector, c.status.Task = model.Paused, model.Paused }

func (c *connector) resume() {
	if c.status.Connector != model.Running {
		c.restart()
	}
}

func (c *connector) restart() {
	c.endTask()
	c.beginTask()
}

func (c *connector) perform(request model.Request) *model.Fault {
	switch {
	case request.Kind == model.Stop:
		c.stop()
	case request.Kind == model.Resume:
		c.resume()
	case request.Kind == model.WriteOffset && !c.status.Halted():
		return &model.Fault{Kind: model.Rejected, Text: "400: the connector is not stopped"}
	case request.Kind == model.WriteOffset:
		c.committed = request.Offset
	case request.Kind == model.EditConfig:
		c.configure(request.Settings)
	case c.status.Idle() || c.w.worker.dead:
		return conflict()
	default:
		c.restart()
	}
	return nil
}

// onWrite puts a handler in place of the next count writes of one kind.
func (w *world) onWrite(kind model.RequestKind, count int, handle func(perform func() *model.Fault) *model.Fault) {
	w.worker.intercept = func(request model.Request, perform func() *model.Fault) *model.Fault {
		if request.Kind != kind || count == 0 {
			return perform()
		}
		count--
		return handle(perform)
	}
}
