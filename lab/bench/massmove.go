package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

const (
	massClusters, massConnectors = 2, 50
	// massRounds is small, because each round restarts every connector.
	massRounds = 3
)

// crowd is clusters whose connectors all run on one worker, under cdcwatch in heal mode.
type crowd struct {
	sites      []*site
	writers    []*lab.Writer
	worker     *lab.Worker
	connectors map[*lab.Connector]*site
	watch      *lab.Watch
}

// massMove crashes both masters at once. A connector is stopped when Connect records that its task has ended.
func (b *bench) massMove(ctx context.Context) (result, error) {
	dir, err := os.MkdirTemp("", "cdcwatch-crowd-*")
	if err != nil {
		return result{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	c := &crowd{connectors: map[*lab.Connector]*site{}}
	defer c.close()
	if err := c.start(ctx, b.lab, dir); err != nil {
		return result{}, err
	}
	var stopped, streaming, rebalances samples
	for range min(b.rounds, massRounds) {
		moved, err := c.failOver(ctx, b.promotionDelay())
		if err != nil {
			return result{}, err
		}
		last, err := c.awaitRows(ctx)
		if err != nil {
			return result{}, err
		}
		stop, generations, err := c.lastStop(ctx, moved.killed)
		if err != nil {
			return result{}, err
		}
		stopped, streaming = append(stopped, stop.Sub(moved.named).Seconds()), append(streaming, last.Sub(moved.named).Seconds())
		rebalances = append(rebalances, float64(generations))
		fmt.Printf("mass-move: the last stopped %.1f s and streamed %.1f s after the names moved, through %d rebalances\n", stop.Sub(moved.named).Seconds(), last.Sub(moved.named).Seconds(), generations)
		if err := c.restore(ctx); err != nil {
			return result{}, err
		}
	}
	owed, lost, err := c.audit(ctx)
	if err != nil {
		return result{}, err
	}
	compare := func(what string, times samples) comparison {
		return comparison{against: what, ours: times.byMedian("s"), found: fmt.Sprintf("%d of %d changes lost", lost, owed), target: "none lost", held: lost == 0}
	}
	note := fmt.Sprintf("The clock starts when the names move. A round took %.0f rebalances.", rebalances.median())
	return result{[]comparison{compare("the last is stopped", stopped), compare("the last streams", streaming)}, b.rounds >= massRounds, note}, nil
}

func (c *crowd) start(ctx context.Context, l *lab.Lab, dir string) (err error) {
	if c.worker, err = l.StartWorker(ctx, lab.WorkerOptions{}); err != nil {
		return err
	}
	config := fmt.Sprintf("mode: heal\nmoves: {budget: 100}\ndns: {servers: [%q]}\nconnect: [{name: main, urls: [%q], name_cache: 0s}]\nclusters:\n", l.DNS.Address, c.worker.URL)
	for range massClusters {
		cluster, err := l.NewCluster(ctx, lab.ClusterOptions{})
		if err != nil {
			return err
		}
		s := &site{Cluster: cluster, lab: l}
		c.sites = append(c.sites, s)
		config += fmt.Sprintf("  - {name: %s, master: \"%s:%d\", replica: %s, user: %s, password: %s}\n", s.Name, s.MasterName, s.Port, s.ReplicaName, lab.MonitorUser, lab.MonitorPassword)
		for range massConnectors / massClusters {
			connector, err := c.worker.NewConnector(ctx, cluster, lab.ConnectorOptions{})
			if err != nil {
				return err
			}
			c.connectors[connector] = s
		}
	}
	for connector, s := range c.connectors {
		if err := s.awaitReconnect(ctx, connector); err != nil {
			return err
		}
	}
	for _, s := range c.sites {
		c.writers = append(c.writers, s.startWriter())
	}
	if c.watch, err = lab.NewWatch(l.Binary, dir, config); err != nil {
		return err
	}
	if err := c.watch.Start(ctx); err != nil {
		return err
	}
	return c.settle(ctx)
}

// close kills the worker first, which saves deleting each connector.
func (c *crowd) close() {
	if c.watch != nil {
		c.watch.Close()
	}
	if c.worker != nil {
		c.worker.Kill()
	}
	for _, s := range c.sites {
		s.Close()
	}
}

// settle waits until every connector delivers, and cdcwatch has read an offset of each and is done with it.
func (c *crowd) settle(ctx context.Context) error {
	if _, err := c.awaitRows(ctx); err != nil {
		return err
	}
	return c.watch.WaitReport(ctx, "all to be settled", func(report model.Report) error {
		for connector, s := range c.connectors {
			shown := lab.Find(report, connector)
			if _, blocked := shown.Gates.Blocker(); blocked || shown.Move != "" || shown.Attached == nil || *shown.Attached != s.Master().Address() {
				return cmp.Or(sleep(ctx, time.Second), fmt.Errorf("%+v", shown))
			}
		}
		return nil
	})
}

// failover is when the masters were killed, and when their names moved.
type failover struct{ killed, named time.Time }

func (c *crowd) failOver(ctx context.Context, delay time.Duration) (at failover, err error) {
	at.killed = time.Now()
	for _, s := range c.sites {
		s.Master().Kill()
	}
	err = sleep(ctx, delay)
	for _, s := range c.sites {
		err = errors.Join(err, s.Promote(ctx, s.replica()))
	}
	at.named = time.Now()
	for _, s := range c.sites {
		err = errors.Join(err, s.PointMaster(s.Master()))
	}
	return at, err
}

// awaitRows writes a row on each master, and returns when the last connector was seen to have it in Kafka.
func (c *crowd) awaitRows(ctx context.Context) (time.Time, error) {
	rows := map[*site]int64{}
	for _, s := range c.sites {
		ids, err := s.Insert(ctx, s.Master(), 1)
		if err != nil {
			return time.Time{}, err
		}
		rows[s] = ids[0]
	}
	for connector, s := range c.connectors {
		if err := cmp.Or(s.awaitReconnect(ctx, connector), connector.WaitRow(ctx, rows[s])); err != nil {
			return time.Time{}, err
		}
	}
	return time.Now(), nil
}

// lastStop returns when the last task ended, and how many rebalances there have been since the kill.
func (c *crowd) lastStop(ctx context.Context, killed time.Time) (last time.Time, rebalances int, err error) {
	changes, err := c.worker.TaskChanges(ctx)
	if err != nil {
		return last, 0, err
	}
	since := slices.IndexFunc(changes, func(change lab.TaskChange) bool { return change.At.After(killed) })
	if since < 1 {
		return last, 0, errors.New("the status topic shows no change of a task")
	}
	for connector := range c.connectors {
		at := slices.IndexFunc(changes[since:], func(change lab.TaskChange) bool {
			return change.Connector == connector.Name && change.State == "UNASSIGNED"
		})
		if at < 0 {
			return last, 0, fmt.Errorf("%s was never stopped", connector.Name)
		}
		last = model.Later(last, changes[since+at].At)
	}
	return last, changes[len(changes)-1].Generation - changes[since-1].Generation, nil
}

func (c *crowd) restore(ctx context.Context) error {
	for _, s := range c.sites {
		if err := s.Restore(ctx, s.replica()); err != nil {
			return err
		}
		if _, err := s.moveNames(); err != nil {
			return err
		}
	}
	return c.settle(ctx)
}

// audit counts the changes that the connectors owe, and those of them that are lost or wrong in Kafka.
func (c *crowd) audit(ctx context.Context) (owed, lost int, err error) {
	for _, writer := range c.writers {
		writer.Stop()
	}
	if _, err := c.awaitRows(ctx); err != nil {
		return 0, 0, err
	}
	for connector := range c.connectors {
		audit, err := connector.Audit(ctx)
		if err != nil {
			return 0, 0, err
		}
		owed, lost = owed+audit.Written, lost+len(audit.Lost)+len(audit.Wrong)
	}
	return owed, lost, nil
}
