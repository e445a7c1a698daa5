package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"cdcwatch/lab"
)

type fault struct {
	name   string
	weight int
	play   func(context.Context) error
}

func (s *site) pickFault() fault {
	faults := []fault{
		{"switch", 5, s.plannedSwitch},
		{"master crash", 4, func(ctx context.Context) error { return s.failOver(ctx, (*lab.Host).Kill) }},
		{"master crash, ahead", 3, s.crashAhead},
		{"master freeze", 1, func(ctx context.Context) error { return s.failOver(ctx, (*lab.Host).Freeze) }},
		{"replica crash", 2, s.crashReplica},
		{"name moves to lagging host", 3, s.lag},
		{"killed dump threads", 2, s.killThreads},
		{"cdcwatch killed or frozen", 2, s.killDaemon},
	}
	if !s.gtid {
		faults = append(faults, fault{"binlog rotation", 4, s.rotate})
	}
	var bag []fault
	for _, f := range faults {
		bag = append(bag, slices.Repeat([]fault{f}, f.weight)...)
	}
	return bag[s.random.IntN(len(bag))]
}

// others lists the live hosts apart from the given ones.
func (s *site) others(not ...*lab.Host) []*lab.Host {
	return slices.DeleteFunc(slices.Clone(s.Hosts), func(h *lab.Host) bool { return !h.Live() || slices.Contains(not, h) })
}

func (s *site) pick(hosts []*lab.Host) *lab.Host { return hosts[s.random.IntN(len(hosts))] }

// pointNames gives the master its name, and the replica name to a replica if it has lost one.
func (s *site) pointNames() error {
	if s.replica == s.Master() || !s.replica.Live() {
		s.replica = s.pick(s.others(s.Master()))
	}
	return errors.Join(s.PointMaster(s.Master()), s.PointReplica(s.replica))
}

func (s *site) plannedSwitch(ctx context.Context) error {
	if err := s.Switch(ctx, s.pick(s.others(s.Master()))); err != nil {
		return err
	}
	return s.pointNames()
}

func (s *site) failOver(ctx context.Context, end func(*lab.Host)) error {
	end(s.Master())
	if err := s.Promote(ctx, s.pick(s.others())); err != nil {
		return err
	}
	return s.pointNames()
}

// crashAhead lets the master write what no replica receives, so that transactions die with it.
func (s *site) crashAhead(ctx context.Context) error {
	for _, replica := range s.others(s.Master()) {
		if err := replica.StopReceiving(ctx); err != nil {
			return err
		}
	}
	time.Sleep(time.Duration(s.random.IntN(500)) * time.Millisecond)
	return s.failOver(ctx, (*lab.Host).Kill)
}

func (s *site) crashReplica(context.Context) error {
	s.replica.Kill()
	return s.pointNames()
}

func (s *site) lag(ctx context.Context) error {
	s.replica = s.pick(s.others(s.Master(), s.replica))
	if err := s.replica.Delay(ctx, time.Duration(1+s.random.IntN(6))*time.Second); err != nil {
		return err
	}
	time.Sleep(time.Second)
	if err := s.pointNames(); err != nil {
		return err
	}
	time.Sleep(time.Duration(s.random.IntN(4000)) * time.Millisecond)
	return s.replica.Delay(ctx, 0)
}

func (s *site) killThreads(ctx context.Context) error {
	victim := s.random.IntN(len(s.connectors))
	return []*lab.Host{s.Master(), s.replica}[victim%2].KillDumps(ctx, s.connectors[victim].User)
}

// rotate lets the hosts' file numbers drift apart, so that a move can lead to a lower one or a higher.
func (s *site) rotate(ctx context.Context) error {
	return s.pick(s.others()).Rotate(ctx, 1+s.random.IntN(4))
}

// restore brings the lost hosts back.
func (s *site) restore(ctx context.Context) error {
	for _, host := range s.Hosts {
		if host.Live() {
			continue
		}
		if err := s.Restore(ctx, host); err != nil {
			return err
		}
	}
	return s.Sync(ctx)
}
