package rules_test

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	taskStart = time.Second
	keepalive = 90 * time.Second
	retryWait = 10 * time.Second
)

// connector is a Debezium connector, with its state in Connect and its topic in Kafka.
type connector struct {
	w *world
	model.Connector
	policy model.ConnectorPolicy
	// quiet is set while no write touches its tables.
	quiet        bool
	snapshotting bool
	// replaying is set while it reads its schema history, with its sessions idle.
	replaying bool
	// poison is an error at which every start fails.
	poison, incurable string
	history           []model.HistoryRecord
	// historyState is that of a sound topic unless it is set.
	historyState model.TopicState

	status model.Status
	// committed is the offset that Connect stores, and offset the one of the last record.
	committed, offset model.Offset
	flushed           time.Time
	// startAt is when its task connects, and goneAt when a stopped task leaves the status.
	startAt, goneAt time.Time

	thread  *thread
	session session
	heard   time.Time
	read    model.GTIDSet
	cursor  int
	skip    uint64

	// first is how much of a's log predates it.
	first int
	kafka []row
}

type session struct {
	host   *host
	id     uint64
	opened time.Time
}

type row struct {
	txn    *transaction
	number uint64
}

type option func(*connector)

func managed(c *connector)    { c.policy.Managed = true }
func sharedUser(c *connector) { c.User = "debezium" }
func heartbeats(c *connector) { c.Heartbeats = true }

func (w *world) addConnector(name, dials string, options ...option) *connector {
	c := &connector{
		w: w, first: len(w.a.log), flushed: w.now, read: w.a.executed,
		policy: model.ConnectorPolicy{Mode: w.mode, NameCache: w.worker.nameCache},
		Connector: model.Connector{
			ID: model.NewConnectorID("main", name), Name: name, Dials: dials, User: name, ServerID: uint32(5400 + len(w.connectors)),
			Debezium: model.Version{Major: 3, Minor: 7}, Connect: model.Version{Major: 4, Minor: 3}, Digest: "as created",
			MariaDB: w.mariaDB, SnapshotMode: "initial", ServerHeartbeat: 48 * time.Second, HistoryTopic: name + "-history",
		},
	}
	if slices.Contains(w.policy.Names(), dials) {
		c.Via = dials
	}
	for _, apply := range options {
		apply(c)
	}
	c.resume()
	w.connectors = append(w.connectors, c)
	return c
}

// host is where it truly streams from, or nil.
func (c *connector) host() *host {
	if t := c.thread; t != nil && t.host.state == up && slices.Contains(t.host.threads, t) {
		return t.host
	}
	return nil
}

func (c *connector) step() {
	now := c.w.now
	switch {
	case c.status.Connector == model.Stopped && !now.Before(c.goneAt):
		c.status.Task, c.status.Worker = "", ""
	case !c.status.Running() || c.w.worker.dead:
	case !c.startAt.IsZero():
		if !now.Before(c.startAt) {
			c.start()
		}
	case c.host() != nil:
		c.stream()
	case now.Sub(c.heard) >= keepalive:
		c.redial()
	}
	if now.Sub(c.flushed) >= c.w.worker.flushEvery {
		c.flush()
	}
}

// start checks the stored offset against the host, and then trusts its skip counts.
func (c *connector) start() {
	h := c.w.lookUp(c.Dials)
	if h.state == frozen {
		return
	}
	if h.state == up && c.session.host == nil {
		c.session = session{h, h.nextID(), c.w.now}
	}
	if c.committed.Exists() {
		c.read = c.committed.GTIDs
	}
	switch {
	case h.state == dead:
		c.fail("Communications link failure")
	case c.poison != "":
		c.fail(c.poison)
	case c.snapshotting || c.replaying:
	case !h.executed.Contains(c.read) || !c.read.Contains(h.purged):
		c.fail("The connector is trying to read change stream starting at " + c.read.String())
	default:
		c.startAt, c.skip = time.Time{}, c.committed.Rows
		c.attach(h)
	}
}

// redial is the keepalive: it goes on from memory, with no check and no skip counts.
func (c *connector) redial() {
	c.heard = c.w.now
	if h := c.w.lookUp(c.Dials); h.state == up && c.read.Contains(h.purged) {
		c.hangUp()
		c.attach(h)
	}
}

func (c *connector) attach(h *host) { c.thread, c.cursor, c.heard = h.dump(c), 0, c.w.now }

func (c *connector) hangUp() {
	if c.thread != nil {
		c.thread.closed, c.thread = c.w.now, nil
	}
}

func (c *connector) stream() {
	h := c.host()
	if h == nil {
		return
	}
	for c.heard = c.w.now; c.cursor < len(h.log); c.cursor++ {
		if txn := h.log[c.cursor]; !c.read.Contains(txn.gtid) {
			c.emit(txn, h)
		}
	}
}

func (c *connector) emit(txn *transaction, h *host) {
	if !c.quiet {
		for number := c.skip; number < rowsEach; number++ {
			c.kafka = append(c.kafka, row{txn, number})
		}
		// A commit makes no record, so the offset stays inside the transaction.
		c.offset = model.Offset{Position: h.position(c.cursor), GTIDs: c.read, Events: 2, Rows: rowsEach, ServerID: txn.origin.serverID, Time: txn.at.Truncate(time.Second)}
	}
	c.read, c.skip = c.read.Union(txn.gtid), 0
	if c.Heartbeats {
		c.offset = model.Offset{Position: h.position(c.cursor + 1), GTIDs: c.read, ServerID: txn.origin.serverID, Time: c.offset.Time}
	}
}

// retry is Debezium's answer to a TCP reset: a whole start from the stored offset, while Connect says RUNNING.
func (c *connector) retry() {
	c.flush()
	c.hangUp()
	c.session, c.startAt = session{}, c.w.now.Add(retryWait)
}

// lost counts the master's rows that Kafka lacks.
func (c *connector) lost() (count int) {
	delivered := make(map[row]bool, len(c.kafka))
	for _, r := range c.kafka {
		delivered[r] = true
	}
	for _, txn := range c.w.master.log[c.first:] {
		for number := range uint64(rowsEach) {
			if !delivered[row{txn, number}] {
				count++
			}
		}
	}
	return count
}
