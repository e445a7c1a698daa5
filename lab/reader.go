package lab

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdcwatch/dns"
	"cdcwatch/monitor/model"
)

// Reader is a binlog reader of go-mysql's, which keeps its place by GTID as Maxwell or Canal can.
// It looks the master name up only when it starts, and never reconnects.
type Reader struct {
	User string
	// Trigger is a file. Whatever writes a line to it restarts the reader.
	Trigger string

	cluster *Cluster
	mu      sync.Mutex
	place   mysql.GTIDSet
	rows    map[int64]bool
}

const readerPassword = "reader-secret"

// StartReader starts one from the beginning of the binlog.
func (c *Cluster) StartReader(ctx context.Context, user string) (*Reader, error) {
	r := &Reader{User: user, Trigger: filepath.Join(c.dir, user+".restart"), cluster: c, rows: map[int64]bool{}}
	flavor := mysql.MySQLFlavor
	if c.lab.programs.server.MariaDB {
		flavor = mysql.MariaDBFlavor
	}
	var err error
	if r.place, err = mysql.ParseGTIDSet(flavor, ""); err == nil {
		err = c.addAccount(ctx, account{user, readerPassword, "REPLICATION SLAVE, REPLICATION CLIENT"})
	}
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { r.supervise(ctx, flavor) })
	c.parts.add(func() {
		stop()
		running.Wait()
	})
	return r, nil
}

func (r *Reader) supervise(ctx context.Context, flavor string) {
	for ctx.Err() == nil {
		run, stop := context.WithCancel(ctx)
		restarts := len(r.Restarts())
		var reading sync.WaitGroup
		reading.Go(func() { r.read(run, flavor) })
		// It ends only with ctx.
		_ = Until(ctx, "a restart", func() (bool, error) { return len(r.Restarts()) > restarts, nil })
		stop()
		reading.Wait()
	}
}

// read ends at any error, as a reader that has crashed.
func (r *Reader) read(ctx context.Context, flavor string) {
	found, err := dns.New([]string{r.cluster.lab.DNS.Address}).Resolve(ctx, model.Endpoint(r.cluster.MasterName, model.DefaultPort))
	if err != nil {
		return
	}
	ip, _ := model.SplitEndpoint(found.Addresses[0])
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 7700, Flavor: flavor, Host: ip, Port: uint16(r.cluster.Port), User: r.User, Password: readerPassword,
		HeartbeatPeriod: time.Second, DisableRetrySync: true, Logger: slog.New(slog.DiscardHandler),
	})
	defer syncer.Close()
	stream, err := syncer.StartSyncGTID(r.place.Clone())
	for err == nil {
		var event *replication.BinlogEvent
		if event, err = stream.GetEvent(ctx); err == nil {
			r.take(event.Event)
		}
	}
}

func (r *Reader) take(event replication.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := event.(type) {
	case *replication.XIDEvent:
		r.place = e.GSet
	case *replication.RowsEvent:
		if string(e.Table.Table) == "ledger" {
			for _, row := range e.Rows {
				r.rows[row[0].(int64)] = true
			}
		}
	}
}

// Restarts returns the lines of the trigger file.
func (r *Reader) Restarts() []string { return Lines(r.Trigger) }

// WaitRows waits until the reader has had every one of those rows.
func (r *Reader) WaitRows(ctx context.Context, ids []int64) error {
	return Until(ctx, "the reader's rows", func() (bool, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		missing := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return r.rows[id] })
		if len(missing) > 0 {
			return false, fmt.Errorf("it lacks %v", missing)
		}
		return true, nil
	})
}

// Lines returns the finished lines of a file, which may not exist yet.
func Lines(path string) []string {
	text, _ := os.ReadFile(path)
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}
