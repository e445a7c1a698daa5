// Package mysql reads one server's state. It only looks: no write, no lock, no KILL.
package mysql

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"cdcwatch/monitor/model"
)

// Login is how to log in to a cluster's hosts.
type Login struct {
	User     string
	Password string
	TLS      *tls.Config
}

// Client reads the server at one address. It is not for concurrent use.
type Client struct {
	address string
	login   Login
	session *session
	labels  labels
}

// NewClient opens no connection yet.
func NewClient(address string, login Login) *Client { return &Client{address: address, login: login} }

// session is one login, and what cannot change while it lasts.
type session struct {
	db     *sql.DB
	conn   *sql.Conn
	socket net.Conn
	// confirmed is when a fresh login last led to this server.
	opened, confirmed time.Time
	identity          model.Server
	dialect           dialect
	purged            purgedCache
	lists             lists
	// signs are those of the last reading.
	signs signs
	// pulse is nil until it is prepared, and where that has failed.
	pulse    *sql.Stmt
	prepared bool
}

const (
	// grantRecheck is how often a login without PROCESS is renewed: an open session never gains a grant.
	grantRecheck = 2 * time.Second
	// holdLogin is how long any other is held.
	holdLogin = time.Hour
	// needsProcess fails without that grant, whereas the process list is merely short.
	needsProcess = "SELECT COUNT(*) FROM information_schema.INNODB_CMP"
)

// Question says how to take a reading.
type Question struct {
	// Users, which must be sorted, are those whose sessions are listed.
	Users []string
	// Relogin, unless zero, is how often a fresh login checks the address: only that shows where a virtual IP or a proxy leads.
	Relogin time.Duration
	// Routine is set when no change is expected. A cheaper list of sessions then serves, for as long as it shows none.
	Routine bool
}

// Read takes one reading, in one round trip on a held connection.
func (c *Client) Read(ctx context.Context, q Question) (model.Server, error) {
	if s := c.session; s != nil {
		maxAge := holdLogin
		if !s.identity.SeesThreads {
			maxAge = grantRecheck
		}
		if time.Since(s.opened) < maxAge {
			server, err := c.read(ctx, q)
			if err == nil && q.Relogin > 0 && time.Since(s.confirmed) >= q.Relogin {
				if err = c.confirm(ctx, server); err != nil && !errors.Is(err, errElsewhere) {
					c.Close()
					return model.Server{}, classify(err)
				}
			}
			if err == nil {
				return server, nil
			}
		}
		// A connection that was cut, as by MHA's hook, says nothing about the server.
		if c.Close(); ctx.Err() != nil {
			return model.Server{}, ctx.Err()
		}
	}
	var err error
	if c.session, err = open(ctx, c.address, c.login); err != nil {
		return model.Server{}, classify(err)
	}
	server, err := c.read(ctx, q)
	return server, classify(err)
}

var errElsewhere = errors.New("a fresh login finds another server, or other grants")

// confirm logs in beside the held connection. To replace that would cost more: the uptime is a status variable,
// and for those a server adds up every session's.
func (c *Client) confirm(ctx context.Context, held model.Server) error {
	fresh, err := dial(ctx, c.address, c.login)
	if err != nil {
		return err
	}
	defer fresh.close()
	answers, err := fresh.query(ctx, c.session.dialect.identifying+"; "+needsProcess)
	if model.HostID(answers.at(0).first().text("id")) != held.ID || held.SeesThreads != (err == nil) {
		return errElsewhere
	}
	c.session.confirmed = fresh.opened
	return nil
}

func (c *Client) read(ctx context.Context, q Question) (model.Server, error) {
	server, err := c.session.read(ctx, q)
	if err != nil {
		c.Close()
		return model.Server{}, err
	}
	c.labels.apply(ctx, c.session, &server, q.Users)
	return server, nil
}

// Close ends the login, if there is one.
func (c *Client) Close() {
	if c.session != nil {
		c.session.close()
		c.session = nil
	}
}

func open(ctx context.Context, address string, login Login) (*session, error) {
	s, err := dial(ctx, address, login)
	if err != nil {
		return nil, err
	}
	if err := s.identify(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func dial(ctx context.Context, address string, login Login) (*session, error) {
	now := time.Now()
	s, config := &session{opened: now, confirmed: now}, driver.NewConfig()
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		s.socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return s.socket, err
	}
	config.Net, config.Addr, config.User, config.Passwd, config.TLS = "tcp", address, login.User, login.Password, login.TLS
	config.MultiStatements, config.Logger = true, &driver.NopLogger{}
	config.ConnectionAttributes = "program_name:cdcwatch"
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s.db = sql.OpenDB(connector)
	if s.conn, err = s.db.Conn(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// close has nothing to do about an error: the connection is gone either way.
func (s *session) close() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	_ = s.db.Close()
}

// Error numbers of the server.
const (
	errShuttingDown = 1053
	errNeedsGrant   = 1227
)

func errorNumber(err error) uint16 {
	if answer, ok := errors.AsType[*driver.MySQLError](err); ok {
		return answer.Number
	}
	return 0
}

func (s *session) identify(ctx context.Context) error {
	results, err := s.query(ctx, "SELECT @@version AS version, CURRENT_USER() AS account; SHOW GLOBAL STATUS LIKE 'Uptime'; "+needsProcess)
	if err != nil && errorNumber(err) != errNeedsGrant {
		return err
	}
	who := results.at(0).first()
	s.dialect = dialectOf(who.text("version"))
	s.identity = model.Server{
		Version: who.text("version"), MariaDB: s.dialect.mariaDB, Account: quoteAccount(who.text("account")), SeesThreads: err == nil,
		Started: time.Now().Add(-results.at(1).first().seconds("Value")).Truncate(time.Second),
	}
	return nil
}

func quoteAccount(account string) string {
	at := max(strings.LastIndexByte(account, '@'), 0)
	quote := strings.NewReplacer(`\`, `\\`, "'", "''").Replace
	return fmt.Sprintf("'%s'@'%s'", quote(account[:at]), quote(strings.TrimPrefix(account[at:], "@")))
}

// classify marks the errors that only a live server gives.
func classify(err error) error {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	if number := errorNumber(err); number != 0 && number != errShuttingDown || badCertificate || errors.Is(err, driver.ErrNoTLS) {
		return &model.Fault{Kind: model.Rejected, Text: err.Error()}
	}
	return err
}
