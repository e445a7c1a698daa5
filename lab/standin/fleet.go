// Package standin plays a fleet that is too large for real servers: MySQL hosts, a Connect cluster and a
// broker, which speak the real protocols on loopback. A question that they do not know fails the fleet.
package standin

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/server"

	"cdcwatch/lab"
)

// ClusterSize is the number of connectors on each cluster of two hosts.
const ClusterSize = 20

// Fleet is clusters under steady writes, whose connectors all stream from where they belong.
type Fleet struct {
	Clusters []*Cluster
	DNS      *lab.DNS
	Connect  *Connect

	broker     *broker
	mysql      *server.Server
	accounts   *server.InMemoryAuthenticationHandler
	connectors []*connector
	// began is when the fleet is said to have been started, long before it was.
	began time.Time

	mu      sync.Mutex
	failure error
}

// Start needs a folder for its name server.
func Start(dir string, clusters int) (_ *Fleet, err error) {
	f := &Fleet{mysql: server.NewServer(mysqlVersion, mysql.DEFAULT_COLLATION_ID, mysql.AUTH_NATIVE_PASSWORD, nil, nil), began: time.Now().Add(-time.Hour)}
	f.accounts = server.NewInMemoryAuthenticationHandler(mysql.AUTH_NATIVE_PASSWORD)
	if err := f.accounts.AddUser(lab.MonitorUser, lab.MonitorPassword); err != nil {
		return nil, err
	}
	if f.DNS, err = lab.StartDNS(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	for i := range clusters {
		c := newCluster(f, i)
		f.Clusters, f.connectors = append(f.Clusters, c), append(f.connectors, c.connectors...)
		if err := errors.Join(c.Master().Start(), c.Replica().Start(), c.pointNames()); err != nil {
			return nil, err
		}
	}
	f.broker, f.Connect = newBroker(f), newConnect(f)
	return f, errors.Join(f.broker.start(), f.Connect.start())
}

// Close cuts every connection.
func (f *Fleet) Close() {
	for _, c := range f.Clusters {
		for _, h := range c.hosts {
			h.Kill()
		}
	}
	if f.broker != nil {
		f.broker.port.close()
		f.Connect.close()
	}
	f.DNS.Close()
}

// Err returns the first question that a stand-in did not know.
func (f *Fleet) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

func (f *Fleet) unknown(server string, question any) error {
	err := fmt.Errorf("the stand-in for %s does not know %.300q", server, fmt.Sprint(question))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil {
		f.failure = err
	}
	return err
}

// port is an address that can be closed with all its connections, and opened again.
type port struct {
	address string

	mu       sync.Mutex
	listener net.Listener
	conns    map[net.Conn]bool
}

func (p *port) open(serve func(net.Conn)) error {
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listener, p.conns = listener, map[net.Conn]bool{}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				if p.admit(listener, conn) {
					serve(conn)
				}
				p.drop(conn)
			}()
		}
	}()
	return nil
}

// admit refuses a connection that was accepted just before the port was closed.
func (p *port) admit(from net.Listener, conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = true
	return p.listener == from
}

func (p *port) drop(conn net.Conn) {
	_ = conn.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, conn)
}

func (p *port) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close()
	}
	p.listener = nil
	for conn := range p.conns {
		_ = conn.Close()
	}
}
