package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// site is two hosts, with a connector on the master name.
type site struct {
	*lab.Cluster
	lab       *lab.Lab
	connector *lab.Connector
	watch     *lab.Watch
}

func (b *bench) newSite(ctx context.Context, options lab.ClusterOptions) (s *site, err error) {
	s = &site{lab: b.lab}
	if s.Cluster, err = b.lab.NewCluster(ctx, options); err != nil {
		return nil, err
	}
	if s.connector, err = s.addConnector(ctx, ""); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// watchedSite is a site under writes, and under cdcwatch.
func (b *bench) watchedSite(ctx context.Context, mode string) (*site, error) {
	s, err := b.newSite(ctx, lab.ClusterOptions{})
	if err != nil {
		return nil, err
	}
	s.startWriter()
	if err := s.startWatch(ctx, mode); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *site) startWriter() *lab.Writer {
	return s.StartWriter(lab.WriterOptions{Interval: 200 * time.Millisecond})
}

// addConnector returns a streaming connector. If it is given a name, cdcwatch ignores it.
func (s *site) addConnector(ctx context.Context, name string) (*lab.Connector, error) {
	connector, err := s.lab.Worker.NewConnector(ctx, s.Cluster, lab.ConnectorOptions{Name: name})
	if err != nil {
		return nil, err
	}
	return connector, connector.WaitStreaming(ctx, s.Master())
}

func (s *site) startWatch(ctx context.Context, mode string) (err error) {
	s.watch, err = s.NewWatch(lab.WatchOptions{
		Binary: s.lab.Binary, Mode: mode,
		ConnectYAML: []string{"name_cache: 0s"}, // as the worker has it
		ExtraYAML:   "moves: {budget: 100}",     // faults come far faster than the default budget expects
	})
	if err != nil {
		return err
	}
	if err := s.watch.Start(ctx); err != nil {
		return err
	}
	return s.settle(ctx)
}

// settle waits until the connector reads the master, and cdcwatch has no alarm open that a round could be taken for.
func (s *site) settle(ctx context.Context) error {
	if err := s.watch.WaitSettled(ctx, s.connector, s.Master()); err != nil {
		return err
	}
	return s.watch.WaitReport(ctx, "the alarms to end", func(report model.Report) error {
		if slices.ContainsFunc(report.Findings, func(f model.Finding) bool { return f.Code == model.MasterDown || f.Code == model.Drift }) {
			return fmt.Errorf("it has %v", report.Findings)
		}
		return nil
	})
}

// replica returns the host that is not the master.
func (s *site) replica() *lab.Host { return s.Hosts[1-slices.Index(s.Hosts, s.Master())] }

// moveNames points both names at their hosts' roles, and returns when it began.
func (s *site) moveNames() (time.Time, error) {
	began := time.Now()
	if err := s.PointMaster(s.Master()); err != nil {
		return began, err
	}
	return began, s.PointReplica(s.replica())
}

// pause lasts half a second and up to a second more, so that what follows is in step with nobody's polls.
func (b *bench) pause(ctx context.Context) error {
	return sleep(ctx, time.Second/2+time.Duration(b.random.Int64N(int64(time.Second))))
}

func sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// eachRound plays the rounds one after the other, each at a random moment.
func (b *bench) eachRound(ctx context.Context, play func() error) error {
	for i := range b.rounds {
		err := b.pause(ctx)
		if err == nil {
			err = play()
		}
		if err != nil {
			return fmt.Errorf("round %d: %w", i+1, err)
		}
	}
	return nil
}

func (b *bench) result(note string, comparisons ...comparison) result {
	return result{comparisons, b.rounds >= fullRounds, note}
}
