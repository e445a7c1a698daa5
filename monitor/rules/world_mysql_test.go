package rules_test

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

type hostState int

const (
	up hostState = iota
	dead
	frozen
)

type host struct {
	w        *world
	id       model.HostID
	serverID uint32
	address  string
	state    hostState
	started  time.Time
	// hidden cuts it off from cdcwatch alone.
	hidden              bool
	readOnly            bool
	watching, switching bool
	// errorLog and variables are the optional views that label dump threads.
	errorLog, variables bool
	// adjust changes what it says about its settings.
	adjust       func(*model.Server)
	catalogFault *model.Fault
	// hidesColumns and hidesBinlog take grants away from cdcwatch.
	hidesColumns, hidesBinlog bool

	tables tables
	// altering is what a running statement changes. The applier's ends at alteredAt.
	altering  []model.Table
	alteredAt time.Time

	log []entry
	// heads holds where each file's first transaction starts, and file is the number of the last.
	heads            []model.Position
	file             int
	end              model.Position
	executed, purged model.GTIDSet

	source   *host
	applying bool
	// held keeps replication connected, but behind.
	held     bool
	caughtUp time.Time
	pulled   int
	// applied is a position in its source's binlog.
	applied model.Position

	threads []*thread
	lastID  uint64
}

type thread struct {
	id     uint64
	host   *host
	client *connector
	began  time.Time
	// closed is when its client left. It lives on as a ghost until the second write to it.
	closed time.Time
	writes int
}

func (w *world) addHost() *host {
	n := len(w.hosts) + 1
	h := &host{
		w: w, id: model.HostID(fmt.Sprintf("%08d-0000-0000-0000-000000000000", n)), serverID: uint32(n),
		address: fmt.Sprintf("10.0.0.%d:3306", n), started: w.now.Add(-time.Hour), readOnly: true,
		tables: firstTables(), file: w.firstFiles[(n-1)%len(w.firstFiles)],
	}
	h.end = model.Position{File: binlogFile(h.file), Pos: uint64(header + 5000*(n-1))}
	if w.aligned {
		h.end.Pos = uint64(header + 20/n*transactionSize)
	}
	h.heads = []model.Position{h.end}
	if w.mariaDB {
		h.id = model.HostID(fmt.Sprint(n))
	}
	w.hosts, w.policy.Hosts = append(w.hosts, h), append(w.policy.Hosts, h.address)
	return h
}

func (h *host) String() string { return h.address }

func (w *world) parseGTIDs(text string) model.GTIDSet {
	set, err := model.ParseGTIDSet(text)
	if err != nil {
		w.t.Fatal(err)
	}
	return set
}

func (h *host) follow(source *host) {
	h.source, h.applying, h.readOnly, h.pulled, h.caughtUp = source, true, true, 0, h.w.now
	h.applied = model.Position{File: source.heads[0].File, Pos: model.FirstEvent}
}

func (w *world) replicate() {
	for _, h := range w.hosts {
		if h.state != up {
			for _, t := range h.threads {
				if !t.closed.IsZero() {
					t.closed = w.now // a ghost does not age while its host is frozen
				}
			}
			continue
		}
		if h.source != nil && h.source.state == up && h.applying && !h.held {
			h.pull()
		}
		h.threads = slices.DeleteFunc(h.threads, func(t *thread) bool {
			return !t.closed.IsZero() && (t.writes >= 2 || w.now.Sub(t.closed) >= 2*t.client.ServerHeartbeat)
		})
	}
}

func (h *host) pull() {
	for now := h.w.now; h.pulled < len(h.source.log); h.pulled++ {
		e := h.source.log[h.pulled]
		if h.executed.Contains(e.gtid) {
			continue
		}
		if s := e.statement; s != nil {
			if h.altering == nil {
				h.altering, h.alteredAt = s.touches, now.Add(s.takes)
			}
			if h.applied = e.start; now.Before(h.alteredAt) {
				return
			}
			h.altering = nil
		}
		h.append(e)
	}
	h.applied, h.caughtUp = h.source.end, h.w.now
}

func (h *host) crash() { h.state, h.threads, h.watching = dead, nil, false }

// boot brings it back as mysqld does by itself: writable, and replicating from nobody.
func (h *host) boot() {
	h.state, h.started, h.lastID, h.readOnly, h.source = up, h.w.now, 0, false, nil
}

func (h *host) rejoin() {
	h.boot()
	h.follow(h.w.master)
}

func (h *host) nextID() uint64 {
	h.lastID++
	return h.lastID
}

// dump starts a dump thread, in place of any that has the same client id.
func (h *host) dump(client *connector) *thread {
	h.kill(client)
	t := &thread{id: h.nextID(), host: h, client: client, began: h.w.now}
	h.threads = append(h.threads, t)
	return t
}

func (h *host) kill(client *connector) {
	h.threads = slices.DeleteFunc(h.threads, func(t *thread) bool { return t.client == client })
}

func (h *host) read(at time.Time) model.Fact[model.Server] {
	switch {
	case h.hidden || h.state == frozen:
		return model.Fact[model.Server]{At: at, Fault: &model.Fault{Kind: model.Silent, Text: "no answer in time"}}
	case h.state == dead:
		return model.Fact[model.Server]{At: at, Fault: &model.Fault{Kind: model.Refused, Text: "connection refused"}}
	}
	server := model.Server{
		ID: h.id, ServerID: h.serverID, MariaDB: h.w.mariaDB, Started: h.started, ReadOnly: h.readOnly,
		Account: "'cdcwatch'@'%'", SeesThreads: true, GTID: !h.w.positional, Executed: h.w.visible(h.executed), Purged: h.purged,
		MHAWatching: h.watching, MHASwitching: h.switching, Threads: h.listThreads(), Sessions: h.listSessions(),
		Binlog: model.Binlog{
			Enabled: true, LogsReplicated: true, Format: "ROW", RowImage: "FULL", InOrder: true,
			Position: h.end, Layout: "plain", Expiry: 30 * 24 * time.Hour,
		},
	}
	if source := h.source; source != nil {
		// The replica of a frozen master goes on saying that it is connected.
		link := model.Link{Source: source.address, SourceID: source.id, Receiving: true, Connected: source.state != dead, Applying: h.applying}
		if link.Applied, link.Received = h.applied, h.applied; h.held || h.altering != nil {
			link.Lag = h.w.now.Sub(h.caughtUp)
		}
		server.Links = []model.Link{link}
	}
	if h.adjust != nil {
		h.adjust(&server)
	}
	return model.Fact[model.Server]{Value: server, At: at}
}

func (h *host) listThreads() (threads []model.Thread) {
	for _, t := range h.threads {
		listed := model.Thread{ID: t.id, User: t.client.User, ByGTID: !t.client.byPosition, Age: h.w.now.Truncate(time.Second).Sub(t.began.Truncate(time.Second))}
		if h.errorLog {
			listed.ClientID = t.client.ServerID
		}
		if h.variables {
			listed.Heartbeat = t.client.ServerHeartbeat
		}
		threads = append(threads, listed)
	}
	return threads
}

func (h *host) listSessions() (sessions []model.Session) {
	for _, c := range h.w.connectors {
		if s := c.session; s.host == h && s.opened.After(h.started) {
			sessions = append(sessions, model.Session{ID: s.id, User: c.User, Active: c.snapshotting, Idle: h.w.now.Sub(s.opened)})
		}
	}
	return sessions
}

func withoutProcess(s *model.Server) { s.SeesThreads, s.Threads, s.Sessions = false, nil, nil }
func withoutGTID(s *model.Server)    { s.GTID = false }
func notLogging(s *model.Server)     { s.Binlog.LogsReplicated = false }
func otherLayout(s *model.Server)    { s.Binlog.Layout = "with query text" }
