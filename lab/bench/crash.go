package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"cdcwatch/lab"
)

// keepalive is Debezium's default. How long it stays silent depends on where in that interval the crash falls.
const keepalive = time.Minute

func (b *bench) crash(ctx context.Context) (result, error) {
	ours, err := b.crashesUnderCdcwatch(ctx)
	if err != nil {
		return result{}, err
	}
	alone, watched, note, err := b.crashesOfPeers(ctx)
	if err != nil {
		return result{}, err
	}
	return b.result(note,
		ratioAtMost(0.03, "Debezium alone", ours.byMedian("s"), alone.byMedian("s")),
		ratioAtMost(0.03, "kafka-connect-watcher", ours.byMedian("s"), watched.byMedian("s")),
	), nil
}

func (b *bench) crashesUnderCdcwatch(ctx context.Context) (times samples, err error) {
	s, err := b.watchedSite(ctx, "heal")
	if err != nil {
		return nil, err
	}
	defer s.Close()
	err = b.eachRound(ctx, func() error {
		moved, err := s.failOver(ctx, b.promotionDelay())
		if err != nil {
			return err
		}
		took, err := s.timeRow(ctx, moved, s.connector)
		if err != nil {
			return err
		}
		times = append(times, took)
		fmt.Printf("crash: cdcwatch %.3f s\n", took)
		if err := s.Restore(ctx, s.replica()); err != nil {
			return err
		}
		if _, err := s.moveNames(); err != nil {
			return err
		}
		return s.settle(ctx)
	})
	return times, err
}

// promotionDelay keeps the move of the name out of step with polls that the crash has set off.
func (b *bench) promotionDelay() time.Duration {
	return time.Duration(b.random.Int64N(int64(time.Second)))
}

// crashesOfPeers plays all rounds side by side, each on a cluster of its own with two connectors.
func (b *bench) crashesOfPeers(ctx context.Context) (alone, watched samples, note string, err error) {
	sites := make([]*site, b.rounds)
	for i := range sites {
		cluster, err := b.lab.NewCluster(ctx, lab.ClusterOptions{})
		if err != nil {
			return nil, nil, "", err
		}
		defer cluster.Close()
		sites[i] = &site{Cluster: cluster, lab: b.lab}
	}
	watcher, err := b.lab.Worker.StartConnectWatcher(ctx, "^watched-")
	if err != nil {
		return nil, nil, "", err
	}
	defer watcher.Close()
	alone, watched = make(samples, b.rounds), make(samples, b.rounds)
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range sites {
		// Each round has a slice of the interval, so that few rounds still cover it evenly.
		wait := time.Duration((float64(i) + b.random.Float64()) / float64(b.rounds) * float64(keepalive))
		delay := b.promotionDelay()
		group.Go(func() (err error) {
			alone[i], watched[i], err = s.crashUnaided(ctx, wait, delay)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, "", err
	}
	scans, restarts, err := watcher.Work()
	return alone, watched, fmt.Sprintf("The watcher looked %d times, and made %d restarts.", scans, restarts), err
}

func (s *site) crashUnaided(ctx context.Context, wait, delay time.Duration) (alone, watched float64, err error) {
	var connectors [2]*lab.Connector
	var starting errgroup.Group
	for i, kind := range []string{"alone-", "watched-"} {
		starting.Go(func() (err error) {
			connectors[i], err = s.addConnector(ctx, kind+s.Name)
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return 0, 0, err
	}
	s.startWriter()
	if err := sleep(ctx, wait); err != nil {
		return 0, 0, err
	}
	moved, err := s.failOver(ctx, delay)
	if err != nil {
		return 0, 0, err
	}
	var times [2]float64
	var waiting errgroup.Group
	for i, connector := range connectors {
		waiting.Go(func() (err error) {
			if err = s.awaitReconnect(ctx, connector); err == nil {
				times[i], err = s.timeRow(ctx, moved, connector)
			}
			return err
		})
	}
	if err := waiting.Wait(); err != nil {
		return 0, 0, err
	}
	fmt.Printf("crash: Debezium alone %.1f s, under the watcher %.1f s\n", times[0], times[1])
	return times[0], times[1], nil
}

// awaitReconnect polls slowly, so that dozens of waits do not load the machine.
func (s *site) awaitReconnect(ctx context.Context, connector *lab.Connector) error {
	return lab.Until(ctx, connector.Name+" to reconnect", func() (bool, error) {
		threads, err := s.Master().DumpThreads(ctx, connector.User)
		if len(threads) == 0 && err == nil {
			err = sleep(ctx, 200*time.Millisecond)
		}
		return len(threads) > 0, err
	})
}

// failOver kills the master, promotes the replica after a delay, and returns when it gave it the master name.
func (s *site) failOver(ctx context.Context, delay time.Duration) (time.Time, error) {
	s.Master().Kill()
	if err := sleep(ctx, delay); err != nil {
		return time.Time{}, err
	}
	if err := s.Promote(ctx, s.replica()); err != nil {
		return time.Time{}, err
	}
	moved := time.Now()
	return moved, s.PointMaster(s.Master())
}

// timeRow writes a row, and returns the seconds from began until the connector has put it into Kafka.
func (s *site) timeRow(ctx context.Context, began time.Time, connector *lab.Connector) (float64, error) {
	ids, err := s.Insert(ctx, s.Master(), 1)
	if err == nil {
		err = connector.WaitRow(ctx, ids[0])
	}
	return time.Since(began).Seconds(), err
}
