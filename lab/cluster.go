package lab

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
)

// The account for the daemon, which has only the privileges that it is documented to need.
const (
	MonitorUser     = "cdcwatch"
	MonitorPassword = "cdcwatch-secret"
)

// NoGrants is MySQL's word for none. As MonitorGrants it leaves the daemon only what it cannot do without.
const NoGrants = "USAGE"

const (
	rootUser, rootPassword               = "root", "root-secret"
	replicationUser, replicationPassword = "repl", "repl-secret"
	writerUser, writerPassword           = "writer", "writer-secret"
	unlogged                             = "SET sql_log_bin=0"
)

// ClusterOptions configure a cluster.
type ClusterOptions struct {
	// Name starts the cluster's DNS names, and must be unique in the lab. The default is made up.
	Name string
	// Hosts is the number of servers. The default is 2.
	Hosts int
	// NoGTID replicates by file and position.
	NoGTID bool
	// PerformanceSchema turns that on, for some 150 MB more per host.
	PerformanceSchema bool
	// MonitorGrants are the daemon's global privileges besides PROCESS and those for reading the status.
	// The default is "REPLICATION SLAVE, REFERENCES".
	MonitorGrants string
	// Args are extra mysqld arguments by host index.
	Args map[int][]string
}

// Cluster is a master with asynchronous replicas, and the two names that MHA sites keep for them.
type Cluster struct {
	Name string
	// Hosts keep their order. The first starts as the master.
	Hosts []*Host
	// MasterName starts on the first host, and ReplicaName on the second, if there is one.
	MasterName, ReplicaName string
	// Port is the same on all hosts.
	Port   int
	Ledger *Ledger
	// MHAHook is a command that MHA's scripts call with their arguments, from its next run on. No word of it may need quotes.
	MHAHook []string

	lab   *Lab
	dir   string
	gtid  bool
	parts closers

	mu         sync.Mutex
	master     *Host
	accounts   []account
	connectors []*Connector
}

// NewCluster starts a cluster whose database shop has the empty table ledger.
func (l *Lab) NewCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	serial := l.serial.Add(1)
	name := cmp.Or(options.Name, fmt.Sprintf("cluster%d", serial))
	optionalGrants := cmp.Or(options.MonitorGrants, "REPLICATION SLAVE, REFERENCES")
	c := &Cluster{
		Name:        name,
		MasterName:  name + "-master.lab.test",
		ReplicaName: name + "-replica.lab.test",
		Port:        mysqlPort,
		Ledger:      &Ledger{},
		lab:         l,
		dir:         filepath.Join(l.dir, fmt.Sprintf("cluster-%d", serial)),
		gtid:        !options.NoGTID,
		accounts: []account{
			{rootUser, rootPassword, "ALL"},
			{MonitorUser, MonitorPassword, "PROCESS, " + l.programs.server.statusPrivileges() + ", " + optionalGrants},
			{replicationUser, replicationPassword, "REPLICATION SLAVE"},
			{writerUser, writerPassword, "SELECT, INSERT, UPDATE, DELETE"},
		},
	}
	if err := c.start(ctx, options); err != nil {
		c.Close()
		return nil, fmt.Errorf("start cluster %s: %w", name, err)
	}
	l.parts.add(c.Close)
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options ClusterOptions) error {
	subnet, release, err := claimSubnet()
	if err != nil {
		return err
	}
	c.parts.add(release)
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return err
	}
	c.parts.add(func() { c.lab.remove(c.dir) })
	c.parts.add(c.deleteConnectors)
	for i := range cmp.Or(options.Hosts, 2) {
		ip := subnet + strconv.Itoa(i+1)
		host := &Host{
			IP: ip, ServerID: uint32(i + 1), cluster: c, dialect: c.lab.programs.server, dir: filepath.Join(c.dir, ip),
			args: append([]string{"--performance-schema=" + onOff(options.PerformanceSchema)}, options.Args[i]...),
		}
		c.Hosts = append(c.Hosts, host)
		c.parts.add(host.Kill)
	}
	c.master = c.Hosts[0]
	if err := each(ctx, c.Hosts, func(ctx context.Context, h *Host) error { return h.create(ctx) }); err != nil {
		return err
	}
	beginning, err := c.master.position(ctx)
	if err != nil {
		return err
	}
	if err := followAll(ctx, c.Hosts[1:], c.master, beginning); err != nil {
		return err
	}
	if err := c.master.Exec(ctx, ledgerSchema()...); err != nil {
		return err
	}
	if err := c.PointMaster(c.master); err != nil {
		return err
	}
	if err := c.PointReplica(c.Hosts[min(1, len(c.Hosts)-1)]); err != nil {
		return err
	}
	return c.Sync(ctx)
}

// each does something to several hosts in parallel.
func each(ctx context.Context, hosts []*Host, do func(context.Context, *Host) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, host := range hosts {
		group.Go(func() error { return do(ctx, host) })
	}
	return group.Wait()
}

// Close ends the cluster's writers and hosts, deletes its connectors and removes its files.
func (c *Cluster) Close() { c.parts.close() }

// Master returns the host that was last given the master role, even if it is down.
func (c *Cluster) Master() *Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.master
}

// setMaster records that the role has passed on.
func (c *Cluster) setMaster(successor *Host, at position) {
	c.Master().setHandover(&at)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.master = successor
}

func (c *Cluster) liveHosts() []*Host {
	return slices.DeleteFunc(slices.Clone(c.Hosts), func(h *Host) bool { return !h.Live() })
}

// PointMaster moves the master name. It changes no host's role.
func (c *Cluster) PointMaster(hosts ...*Host) error { return c.point(c.MasterName, hosts) }

// PointReplica moves the replica name. It changes no host's role.
func (c *Cluster) PointReplica(hosts ...*Host) error { return c.point(c.ReplicaName, hosts) }

func (c *Cluster) point(name string, hosts []*Host) error {
	var ips []string
	for _, host := range hosts {
		ips = append(ips, host.IP)
	}
	return c.lab.DNS.Set(name, ips...)
}

func (c *Cluster) accountStatements() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	statements := []string{unlogged}
	for _, a := range c.accounts {
		statements = append(statements, c.lab.programs.server.create(a)...)
	}
	return statements
}

// addAccount makes an account on the live hosts now, and on the others when they next start.
func (c *Cluster) addAccount(ctx context.Context, a account) error {
	c.mu.Lock()
	c.accounts = append(c.accounts, a)
	c.mu.Unlock()
	return each(ctx, c.liveHosts(), func(ctx context.Context, h *Host) error {
		return h.Unlogged(ctx, h.dialect.create(a)...)
	})
}
