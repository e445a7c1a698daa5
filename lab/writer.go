package lab

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

// writeTimeout is how long a frozen master can hold a writer up.
const writeTimeout = 2 * time.Second

// WriterOptions configure a writer.
type WriterOptions struct {
	// Mixed adds updates and deletes to the inserts.
	Mixed bool
	// Seed chooses the sizes of the transactions and the rows that they change.
	Seed uint64
	// Interval is the time from one transaction to the next. The default is 20 ms.
	Interval time.Duration
}

// Writer is an application that keeps writing to whichever host is the master.
type Writer struct {
	cluster *Cluster
	mixed   bool
	random  *rand.Rand
	stop    context.CancelFunc
	done    chan struct{}

	host    *Host
	session *session
	rows    []int64 // inserted by this writer, and never offered for deletion
}

// StartWriter starts writing transactions of several rows. One that fails is not tried again.
func (c *Cluster) StartWriter(options WriterOptions) *Writer {
	running, stop := context.WithCancel(context.Background())
	w := &Writer{
		cluster: c, mixed: options.Mixed, random: rand.New(rand.NewPCG(options.Seed, 0)),
		stop: stop, done: make(chan struct{}),
	}
	go w.run(running, cmp.Or(options.Interval, 20*time.Millisecond))
	c.parts.add(w.Stop)
	return w
}

// Stop returns when the transaction under way has ended.
func (w *Writer) Stop() {
	w.stop()
	<-w.done
}

func (w *Writer) run(running context.Context, interval time.Duration) {
	defer close(w.done)
	defer w.disconnect()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for running.Err() == nil {
		if err := w.writeOne(); err != nil {
			w.disconnect() // expected while there is no writable master
		}
		select {
		case <-ticker.C:
		case <-running.Done():
		}
	}
}

func (w *Writer) disconnect() {
	if w.session != nil {
		w.session.close()
	}
	w.host, w.session = nil, nil
}

func (w *Writer) writeOne() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	master := w.cluster.Master()
	if !master.Live() {
		return nil
	}
	if master != w.host {
		w.disconnect()
		if w.session, err = master.connect(ctx, writerUser, writerPassword); err != nil {
			return err
		}
		w.host = master
	}
	edits := w.edits()
	inserts := w.cluster.Ledger.newInserts(2 + w.random.IntN(3))
	if err := w.cluster.Ledger.write(ctx, master, w.session, edits, inserts); err != nil {
		return err
	}
	w.rows = append(w.rows, rowsOf(inserts)...)
	return nil
}

// edits picks among the newest rows, so that one row often changes several times within a failover.
func (w *Writer) edits() []Change {
	const newest = 20
	var edits []Change
	for w.mixed && len(w.rows) > 0 && w.random.IntN(3) > 0 {
		i := len(w.rows) - 1 - w.random.IntN(min(newest, len(w.rows)))
		row, operation := w.rows[i], Update
		if w.random.IntN(3) == 0 {
			operation, w.rows = Delete, slices.Delete(w.rows, i, i+1)
		}
		edits = append(edits, w.cluster.Ledger.newChange(operation, row))
	}
	return edits
}
