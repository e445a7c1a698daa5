// Package mysql reads one server's state. It only looks: no write, no lock, no KILL.
package mysql

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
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
	db       *sql.DB
	conn     *sql.Conn
	opened   time.Time
	identity model.Server
	dialect  dialect
	purged   purgedCache
}

// grantRecheck is how often a login without PROCESS is renewed: an open session never gains a grant.
const grantRecheck = 2 * time.Second

// Read takes one reading, in one round trip on a held connection. It lists the sessions of
// the given users, which must be sorted. A login older than maxAge is renewed: only a fresh one shows where a
// virtual IP or a proxy leads.
func (c *Client) Read(ctx context.Context, users []string, maxAge time.Duration) (model.Server, error) {
	if s := c.session; s != nil {
		if !s.identity.SeesThreads {
			maxAge = min(maxAge, grantRecheck)
		}
		if time.Since(s.opened) < maxAge {
			server, err := c.read(ctx, users)
			// A connection that was cut, as by MHA's hook, says nothing about the server.
			if err == nil || ctx.Err() != nil {
				return server, classify(err)
			}
		}
		c.Close()
	}
	var err error
	if c.session, err = open(ctx, c.address, c.login); err != nil {
		return model.Server{}, classify(err)
	}
	server, err := c.read(ctx, users)
	return server, classify(err)
}

func (c *Client) read(ctx context.Context, users []string) (model.Server, error) {
	server, err := c.session.read(ctx, users)
	if err != nil {
		c.Close()
		return model.Server{}, err
	}
	c.labels.apply(ctx, c.session, &server, users)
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
	config := driver.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.TLS = "tcp", address, login.User, login.Password, login.TLS
	config.MultiStatements, config.Logger = true, &driver.NopLogger{}
	config.ConnectionAttributes = "program_name:cdcwatch"
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s := &session{db: sql.OpenDB(connector), opened: time.Now()}
	if s.conn, err = s.db.Conn(ctx); err == nil {
		err = s.identify(ctx)
	}
	if err != nil {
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

// identify asks last for a table that needs PROCESS: without that grant the process list is merely short.
func (s *session) identify(ctx context.Context) error {
	results, err := s.query(ctx, "SELECT @@version AS version, CURRENT_USER() AS account; SHOW GLOBAL STATUS LIKE 'Uptime'; SELECT COUNT(*) FROM information_schema.INNODB_CMP")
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
