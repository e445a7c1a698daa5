package rules_test

import (
	"fmt"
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
	// byPosition only changes what its thread shows.
	byPosition bool
	// stalled keeps it connected, but behind.
	stalled bool
	// replaying is set while it reads its schema history, with its sessions idle.
	replaying bool
	// poison is an error at which every start fails.
	poison, incurable string
	topics            map[string]*topic
	// tables is its idea of them, by which it names the values of a row.
	tables tables
	// dropsQueue is how many more failures lose what was read just before them.
	dropsQueue int

	status model.Status
	// committed is the offset that Connect stores, and offset the one of the last record.
	committed, offset model.Offset
	flushed           time.Time
	// startAt is when its task connects, and goneAt when a stopped task leaves the status.
	startAt, goneAt time.Time
	halt            model.Halt

	thread  *thread
	session session
	heard   time.Time
	read    model.GTIDSet
	cursor  int
	// reached is the end of the last transaction that it read.
	reached model.Position
	skip    uint64

	// first is how much of a's log predates it.
	first int
	kafka []record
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

type record struct {
	row
	right bool
}

type option func(*connector)

func managed(c *connector)    { c.policy.Managed = true }
func sharedUser(c *connector) { c.User = "debezium" }
func heartbeats(c *connector) { c.Heartbeats = true }

func (w *world) addConnector(name, dials string, options ...option) *connector {
	c := &connector{
		w: w, first: len(w.a.log), flushed: w.now, read: w.a.executed, topics: map[string]*topic{},
		policy: model.ConnectorPolicy{Mode: w.mode, NameCache: w.worker.nameCache},
		Connector: model.Connector{
			ID: model.NewConnectorID("main", name), Name: name, Dials: dials, User: name, ServerID: uint32(5400 + len(w.connectors)),
			Debezium: model.Version{Major: 3, Minor: 7}, Connect: model.Version{Major: 4, Minor: 3}, RestDigest: "as created",
			MariaDB: w.mariaDB, ServerHeartbeat: 48 * time.Second, Redial: 10 * time.Second, HistoryKey: "schema.history.internal.kafka.topic",
		},
	}
	c.configure(model.HistorySettings{Topic: name + "-history"})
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
	case !c.committed.Exists():
		c.startAfresh(h)
	case c.recovers():
		if c.Settings.LockingMode != "none" {
			c.w.fatalf("%s has taken a global read lock", c.Name)
		}
		c.recordLive(h, c.committed.Position)
		c.startFromOffset(h)
	case c.history().missing || c.history().cut == len(c.history().records):
		c.failForHistory("The db history topic is missing")
	default:
		c.replay()
		c.startFromOffset(h)
	}
}

// startAfresh stands in for a snapshot: it reads on from what it has read.
func (c *connector) startAfresh(h *host) {
	if !h.executed.Contains(c.read) || !c.read.Contains(h.purged) {
		c.fail("The connector is trying to read change stream starting at " + c.read.String())
		return
	}
	from := h.end
	if at := slices.IndexFunc(h.log, func(e entry) bool { return !c.read.Contains(e.gtid) }); at >= 0 {
		from = h.log[at].start
	}
	c.recordLive(h, from)
	c.startAt, c.skip = time.Time{}, 0
	c.attach(h, from)
}

func (c *connector) startFromOffset(h *host) {
	if !h.executed.Contains(c.read) || !c.read.Contains(h.purged) {
		c.fail("The connector is trying to read change stream starting at " + c.read.String())
		return
	}
	c.startAt, c.skip = time.Time{}, c.committed.Rows
	c.attach(h, c.committed.Position)
}

// redial is the keepalive: it goes on from memory, with no check and no skip counts.
func (c *connector) redial() {
	c.heard = c.w.now
	if h := c.w.lookUp(c.Dials); h.state == up && c.read.Contains(h.purged) {
		c.hangUp()
		c.attach(h, c.reached)
	}
}

// attach takes any position at which an event starts, whichever host it came from. With GTID it ignores it.
func (c *connector) attach(h *host, from model.Position) {
	index, boundary := h.seek(from)
	if !c.w.positional {
		index = 0
	} else if !boundary {
		c.fail("error 1236 at " + from.String())
		return
	}
	c.thread, c.cursor, c.reached, c.heard = h.dump(c), index, from, c.w.now
}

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
	sent, offset := len(c.kafka), c.offset
	for c.heard = c.w.now; c.cursor < len(h.log) && !c.stalled; c.cursor++ {
		e := h.log[c.cursor]
		switch known := c.tables[e.table]; {
		case !c.w.positional && c.read.Contains(e.gtid):
		case !c.captures(e.table) || c.skip == rowsEach:
			c.emit(e)
		case known == nil:
			c.failForHistory("Encountered change event for table " + e.table.String() + " whose schema isn't known")
			return
		case len(known) != len(e.shape) && !c.Debezium.Before(2, 5):
			if c.dropsQueue > 0 {
				c.dropsQueue, c.kafka, c.offset = c.dropsQueue-1, c.kafka[:sent], offset
			}
			c.fail(fmt.Sprintf("internal schema size %d, but row size %d", len(known), len(e.shape)))
			return
		default:
			c.emit(e)
		}
	}
}

func (c *connector) captures(table model.Table) bool {
	return !c.quiet && table.Name != "" && c.Captures(table)
}

func (c *connector) emit(e entry) {
	offset := model.Offset{Position: e.end, GTIDs: c.w.visible(c.read), ServerID: e.origin.serverID, Time: e.at.Truncate(time.Second)}
	switch {
	case e.statement != nil:
		c.record(*e.statement, model.HistoryRecord{Position: offset.Position, GTIDs: offset.GTIDs, Streamed: true}, e.at)
		c.offset = offset
	case c.captures(e.table):
		right := e.readsRight(c.tables[e.table])
		for number := c.skip; number < rowsEach; number++ {
			c.kafka = append(c.kafka, record{row{e.transaction, number}, right})
		}
		// A commit makes no record, so the offset stays inside the transaction.
		offset.Position, offset.Events, offset.Rows = e.start, rowsEvent, rowsEach
		c.offset = offset
	}
	c.read, c.reached, c.skip = c.read.Union(e.gtid), e.end, 0
	if c.Heartbeats {
		c.offset = model.Offset{Position: e.end, GTIDs: c.w.visible(c.read), ServerID: e.origin.serverID, Time: c.offset.Time}
	}
}

// retry is Debezium's answer to a TCP reset: a whole start from the stored offset, while Connect says RUNNING.
func (c *connector) retry() {
	c.flush()
	c.hangUp()
	c.session, c.startAt = session{}, c.w.now.Add(retryWait)
}

// audit counts the master's rows that Kafka lacks, and those whose last record there has wrong values.
func (c *connector) audit() (lost, wrong int) {
	last := make(map[row]bool, len(c.kafka))
	for _, r := range c.kafka {
		last[r.row] = r.right
	}
	for _, e := range c.w.master.log[c.first:] {
		for number := range uint64(rowsEach) {
			switch right, found := last[row{e.transaction, number}]; {
			case e.statement != nil || !c.Captures(e.table):
			case !found:
				lost++
			case !right:
				wrong++
			}
		}
	}
	return lost, wrong
}

func (c *connector) lost() int {
	lost, _ := c.audit()
	return lost
}

func (c *connector) wrong() int {
	_, wrong := c.audit()
	return wrong
}
