package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"

	"cdcwatch/lab"
)

func (s *site) startDaemons(ctx context.Context, servers *lab.Lab, mode string) (err error) {
	for len(s.daemons) == 0 || s.pair && len(s.daemons) < 2 {
		daemon, err := s.NewWatch(lab.WatchOptions{
			Binary: servers.Binary, Mode: mode, ListHosts: true, ConnectYAML: []string{"name_cache: 0s"},
			ExtraYAML: "moves: {budget: 100}", // faults come far faster than the default budget expects
		})
		if err != nil {
			return err
		}
		s.daemons = append(s.daemons, daemon)
	}
	if s.watch = s.daemons[0]; s.pair {
		err = lab.Team(servers.BrokersYAML()+", group: "+s.name, s.daemons...)
	}
	for _, daemon := range s.daemons {
		err = errors.Join(err, daemon.Start(ctx))
	}
	return err
}

func (s *site) owner(ctx context.Context, among ...*lab.Watch) (*lab.Watch, error) {
	return lab.WaitOwner(ctx, "cluster/"+s.name, among...)
}

// killDaemon ends the owner. The first of a pair is only frozen, so that one process lives through all faults.
func (s *site) killDaemon(ctx context.Context) (err error) {
	victim := s.watch
	if s.pair {
		if victim, err = s.owner(ctx, s.daemons...); err != nil {
			return err
		}
	}
	if s.pair && victim == s.watch {
		if err = victim.Signal(syscall.SIGSTOP); err == nil {
			_, err = s.owner(ctx, s.daemons[1])
		}
		return errors.Join(err, victim.Signal(syscall.SIGCONT))
	}
	victim.Kill()
	if s.logs += victim.Log() + "--- kill -9\n"; s.pair {
		_, err = s.owner(ctx, s.watch)
	}
	return errors.Join(err, victim.Start(ctx))
}

// footprint is what a daemon holds between two faults: resident MB, goroutines, and open files and connections.
type footprint [3]float64

// measure takes that of the daemon that is never killed, whenever it is the owner.
func (s *site) measure(ctx context.Context) error {
	if !s.pair {
		return nil
	}
	if owner, err := s.owner(ctx, s.daemons...); owner != s.watch {
		return err
	}
	text, err := s.watch.Get(ctx, "metrics")
	if err != nil {
		return err
	}
	parser := expfmt.NewTextParser(prometheus.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return err
	}
	value := func(name string) float64 { return families[name].GetMetric()[0].GetGauge().GetValue() }
	s.footprints = append(s.footprints, footprint{value("process_resident_memory_bytes") / 1e6, value("go_goroutines"), value("process_open_fds")})
	return nil
}

// flat compares the medians of the first and the last third.
func (s *site) flat() error {
	const least = 3
	third := len(s.footprints) / 3
	if !s.pair {
		return nil
	} else if third < least {
		fmt.Printf("%s: %d samples are too few to show a leak\n", s.name, len(s.footprints))
		return nil
	}
	median := func(samples []footprint, i int) float64 {
		var values []float64
		for _, f := range samples {
			values = append(values, f[i])
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	var err error
	for i, what := range []string{"MB", "goroutines", "files and connections"} {
		early, late := median(s.footprints[:third], i), median(s.footprints[len(s.footprints)-third:], i)
		if fmt.Printf("%s: %.0f %s at first, %.0f at last\n", s.name, early, what, late); late > early*1.15+2 {
			err = errors.Join(err, fmt.Errorf("%s grew from %.0f to %.0f", what, early, late))
		}
	}
	return err
}

func (s *site) logTail() (tail string) {
	last := func(text string) string {
		lines := strings.Split(text, "\n")
		return strings.Join(lines[max(0, len(lines)-80):], "\n")
	}
	for _, daemon := range s.daemons {
		if daemon.Daemon != nil {
			tail += "=== " + daemon.Name + "\n" + last(daemon.Log())
		}
	}
	return last(s.logs) + tail
}
