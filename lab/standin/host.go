package standin

import (
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/server"
)

const mysqlVersion = "8.0.33"

// Host stands in for a mysqld. It lets lab.MonitorUser in.
type Host struct {
	cluster  *Cluster
	port     port
	uuid     string
	serverID int

	// started is zero while it is down.
	started time.Time
	// thawed is set while it is frozen, and closed when that ends.
	thawed chan struct{}
}

// thread is a connector's dump thread.
type thread struct {
	host  *Host
	id    uint64
	began time.Time
}

func (h *Host) ip() string {
	ip, _, _ := net.SplitHostPort(h.port.address)
	return ip
}

func (h *Host) serves() bool { return !h.started.IsZero() && h.thawed == nil }

// Start opens its port. After Kill it has no dump threads.
func (h *Host) Start() error {
	h.cluster.change(func() {
		if h.started = h.cluster.fleet.began; h.port.conns != nil {
			h.started = time.Now()
		}
	})
	return h.port.open(h.serve)
}

// Kill cuts its connections and refuses new ones.
func (h *Host) Kill() {
	h.cluster.change(func() { h.started = time.Time{} })
	h.port.close()
	h.Thaw()
}

// Freeze leaves it as SIGSTOP would: connections are accepted, and nothing is answered.
func (h *Host) Freeze() { h.cluster.change(func() { h.thawed = make(chan struct{}) }) }

// Thaw undoes Freeze.
func (h *Host) Thaw() {
	h.cluster.change(func() {
		if h.thawed != nil {
			close(h.thawed)
		}
		h.thawed = nil
	})
}

func (h *Host) awaitThaw() {
	var thawed chan struct{}
	if h.cluster.change(func() { thawed = h.thawed }); thawed != nil {
		<-thawed
	}
}

func (h *Host) serve(conn net.Conn) {
	h.awaitThaw()
	s := &session{Host: h}
	var err error
	for s.client, err = h.cluster.fleet.mysql.NewCustomizedConn(conn, h.cluster.fleet.accounts, s); err == nil; {
		err = s.client.HandleCommand()
	}
}

// session answers one client.
type session struct {
	*Host
	server.EmptyHandler
	client *server.Conn
}

func (s *session) HandleMultiQuery(query string, more func(*mysql.Result) error) (*mysql.Result, error) {
	s.awaitThaw()
	statements := strings.Split(query, ";")
	for _, statement := range statements[:len(statements)-1] {
		result, err := s.result(statement, nil, false)
		if err == nil {
			err = more(result)
		}
		if err != nil {
			return nil, err
		}
	}
	return s.result(statements[len(statements)-1], nil, false)
}

func (s *session) HandleStmtPrepare(query string) (parameters, columns int, _ any, _ error) {
	return strings.Count(query, "?"), 0, nil, nil
}

func (s *session) HandleStmtExecute(_ any, query string, arguments []any) (*mysql.Result, error) {
	s.awaitThaw()
	return s.result(query, arguments, true)
}

func (s *session) HandleStmtClose(any) error { return nil }

func (s *session) HandleOtherCommand(command byte, request []byte) error {
	if command != mysql.COM_BINLOG_DUMP && command != mysql.COM_BINLOG_DUMP_GTID {
		return s.cluster.fleet.unknown("MySQL's commands", command)
	}
	wanted, err := wantedBy(command, request)
	if err != nil {
		return err
	}
	for _, packet := range s.dump(wanted) {
		if err := s.client.WritePacket(packet); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) result(statement string, arguments []any, binary bool) (*mysql.Result, error) {
	var answer table
	var err error
	if s.cluster.change(func() { answer, err = s.answer(strings.Join(strings.Fields(statement), " "), arguments) }); err != nil {
		return nil, err
	} else if answer.columns == nil {
		return nil, nil
	}
	set, err := mysql.BuildSimpleResultset(answer.columns, answer.rows, binary)
	return mysql.NewResult(set), err
}
