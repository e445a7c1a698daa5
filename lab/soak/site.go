package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// recovery bounds one fault and its healing. A frozen master costs half a minute.
const recovery = 3 * time.Minute

// site is three hosts with one daemon or two, and four connectors: one with its own user
// and one with a shared user on each name.
type site struct {
	*lab.Cluster
	name       string
	gtid, pair bool
	random     *rand.Rand
	// watch is the first of daemons.
	watch      *lab.Watch
	daemons    []*lab.Watch
	footprints []footprint
	connectors []*lab.Connector
	// replica has the replica name.
	replica *lab.Host
	logs    string
}

func (s *site) run(ctx context.Context, servers *lab.Lab, faults int) error {
	if err := s.start(ctx, servers); err != nil {
		return err
	}
	writer := s.StartWriter(lab.WriterOptions{Mixed: true, Seed: s.random.Uint64(), Interval: 100 * time.Millisecond})
	for i := range faults {
		fault, began := s.pickFault(), time.Now()
		if err := s.suffer(ctx, fault); err != nil {
			return fmt.Errorf("fault %d, %s: %w", i+1, fault.name, err)
		}
		fmt.Printf("%s %3d %-28s healed in %.1f s\n", s.name, i+1, fault.name, time.Since(began).Seconds())
		if err := s.measure(ctx); err != nil {
			return err
		}
	}
	writer.Stop()
	for _, connector := range s.connectors {
		if err := s.audit(ctx, connector); err != nil {
			return fmt.Errorf("%s: %w", connector.Name, err)
		}
	}
	return s.flat()
}

func (s *site) start(ctx context.Context, servers *lab.Lab) (err error) {
	if s.Cluster, err = servers.NewCluster(ctx, lab.ClusterOptions{Name: s.name, Hosts: 3, NoGTID: !s.gtid}); err != nil {
		return err
	}
	s.replica = s.Hosts[1]
	mode := "heal"
	if !s.gtid {
		mode = "repair" // a move has to rewrite the offset
	}
	if err := s.startDaemons(ctx, servers, mode); err != nil {
		return err
	}
	for i := range 4 {
		options := lab.ConnectorOptions{Dial: []string{s.MasterName, s.ReplicaName}[i%2], User: []string{"", "debezium"}[i/2]}
		connector, err := servers.Worker.NewConnector(ctx, s.Cluster, options)
		if err != nil {
			return err
		}
		s.connectors = append(s.connectors, connector)
	}
	return s.healed(ctx)
}

// healed waits until every connector is where its name leads, and rows flow.
func (s *site) healed(ctx context.Context) error {
	ids, err := s.Insert(ctx, s.Master(), 1)
	for i, connector := range s.connectors {
		if err == nil {
			err = s.watch.WaitSettled(ctx, connector, []*lab.Host{s.Master(), s.replica}[i%2])
		}
		if err == nil {
			err = connector.WaitRow(ctx, ids[0])
		}
	}
	return err
}

// suffer plays a fault, and with some of them kills cdcwatch while it responds.
func (s *site) suffer(ctx context.Context, f fault) error {
	ctx, cancel := context.WithTimeout(ctx, recovery)
	defer cancel()
	if err := f.play(ctx); err != nil {
		return err
	}
	if s.random.IntN(4) == 0 {
		time.Sleep(time.Duration(s.random.IntN(1200)) * time.Millisecond)
		if err := s.killDaemon(ctx); err != nil {
			return err
		}
	}
	return errors.Join(s.healed(ctx), s.restore(ctx))
}

// audit checks that replaying the connector's topic gives the master's table, and that any phantom was reported.
func (s *site) audit(ctx context.Context, connector *lab.Connector) error {
	ctx, cancel := context.WithTimeout(ctx, recovery)
	defer cancel()
	audit, err := connector.WaitDelivered(ctx)
	status, statusErr := connector.Status(ctx)
	reported := slices.ContainsFunc(s.watch.Webhook.Posts(), func(p lab.Post) bool { return p.Code == "phantom_events" && p.Subject == connector.Name })
	// No fault here alters a table or touches Kafka.
	falseAlarm := slices.IndexFunc(s.watch.Webhook.Posts(), func(p lab.Post) bool {
		return slices.Contains([]model.Code{model.SchemaMismatch, model.WrongValues, model.OffsetLost, model.TopicReset, model.Stalled, model.StateUnwritable}, model.Code(p.Code))
	})
	fmt.Printf("%s: %s\n", connector.Name, audit)
	switch {
	case err != nil || statusErr != nil:
		return errors.Join(err, statusErr)
	case len(audit.Wrong) > 0:
		return fmt.Errorf("the rows %v differ from the master's", audit.Wrong)
	case len(audit.Phantom) > 0 && !reported:
		return errors.New("its phantom rows were never reported")
	case falseAlarm >= 0:
		return fmt.Errorf("false alarm: %s", s.watch.Webhook.Posts()[falseAlarm].Raw)
	case status.Task != model.Running:
		return fmt.Errorf("it ended as %+v", status)
	}
	return nil
}
