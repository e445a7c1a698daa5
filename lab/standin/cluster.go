package standin

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"cdcwatch/lab"
)

const writeEvery = 200 * time.Millisecond

// Cluster is a master and its replica, with GTID. Half of its connectors dial each name.
type Cluster struct {
	Name string
	// MasterName and ReplicaName lack the Port.
	MasterName, ReplicaName, Port string

	fleet      *Fleet
	hosts      [2]*Host
	connectors []*connector

	// mu guards the rest, and the state of the hosts and connectors.
	mu     sync.Mutex
	master int
	// written counts the transactions of each host. The replica never lags.
	written  [2]int64
	writeDue time.Time
	threads  uint64
}

func newCluster(f *Fleet, number int) *Cluster {
	name := fmt.Sprintf("shop%03d", number)
	c := &Cluster{Name: name, MasterName: name + "-master.db.lab", ReplicaName: name + "-replica.db.lab", fleet: f, writeDue: f.began}
	for i := range c.hosts {
		c.hosts[i] = &Host{cluster: c, port: port{address: lab.FreeAddress()}, uuid: fmt.Sprintf("%08x-71ca-11e1-9e33-c80aa942956%d", number, i), serverID: 2*number + i + 1}
	}
	_, c.Port, _ = net.SplitHostPort(c.hosts[0].port.address)
	for i := range ClusterSize {
		c.connectors = append(c.connectors, newConnector(c, number*ClusterSize+i))
	}
	c.attach(f.began)
	return c
}

// Master returns the host that was last made master.
func (c *Cluster) Master() *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts[c.master]
}

// Replica returns the other host.
func (c *Cluster) Replica() *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts[1-c.master]
}

// Switch swaps the hosts' roles at once, and then moves the names. The connectors stay behind.
func (c *Cluster) Switch() error {
	c.change(func() { c.master = 1 - c.master })
	return c.pointNames()
}

// Reconnect gives every connector a new dump thread where its name leads.
func (c *Cluster) Reconnect() { c.change(func() { c.attach(time.Now()) }) }

func (c *Cluster) attach(now time.Time) {
	for _, k := range c.connectors {
		host := c.hosts[c.master]
		if k.dials == c.ReplicaName {
			host = c.hosts[1-c.master]
		}
		c.threads += 2 // and one for its session
		k.thread = thread{host, c.threads, now}
	}
}

func (c *Cluster) pointNames() error {
	return errors.Join(c.fleet.DNS.Set(c.MasterName, c.Master().ip()), c.fleet.DNS.Set(c.ReplicaName, c.Replica().ip()))
}

// change brings the writes up to date, and then calls do under the lock.
func (c *Cluster) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := time.Since(c.writeDue) / writeEvery
	if c.writeDue = c.writeDue.Add(due * writeEvery); c.hosts[c.master].serves() {
		c.written[c.master] += int64(due)
	}
	do()
}

func (c *Cluster) executed() string {
	var origins []string
	for i, h := range c.hosts {
		if c.written[i] > 0 {
			origins = append(origins, fmt.Sprintf("%s:1-%d", h.uuid, c.written[i]))
		}
	}
	return strings.Join(origins, ",\n")
}

func (c *Cluster) position() int64 { return positionAfter(c.written[0] + c.written[1]) }
