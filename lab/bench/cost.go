package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

const (
	// window makes the full number of rounds a minute, which is the longest period of cdcwatch's looks.
	window = 4 * time.Second
	// warmUp keeps the cost of starting out of the samples.
	warmUp   = 5 * time.Second
	sessions = 1000
)

// usage has a sample for each window.
type usage struct{ percent, megabytes samples }

// sample reads the meters side by side.
func (b *bench) sample(ctx context.Context, window time.Duration, meters ...lab.Meter) ([]usage, error) {
	usages, before := make([]usage, len(meters)), make([]time.Duration, len(meters))
	var last time.Time
	for round, wait := 0, warmUp; round <= b.rounds; round, wait = round+1, window {
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
		now := time.Now()
		for i, meter := range meters {
			cpu, resident, err := meter.Read()
			if err != nil {
				return nil, err
			}
			if round > 0 {
				usages[i].percent = append(usages[i].percent, 100*(cpu-before[i]).Seconds()/now.Sub(last).Seconds())
				usages[i].megabytes = append(usages[i].megabytes, float64(resident)/1e6)
			}
			before[i] = cpu
		}
		last = now
	}
	return usages, nil
}

func (b *bench) ownCost(ctx context.Context) (result, error) {
	s, err := b.watchedSite(ctx, "observe")
	if err != nil {
		return result{}, err
	}
	defer s.Close()
	peer, err := s.StartPrometheus(ctx, s.connector, 1)
	if err != nil {
		return result{}, err
	}
	usages, err := b.sample(ctx, window, s.watch.Meter(), peer.Meter())
	if err != nil {
		return result{}, err
	}
	ours, theirs := usages[0], usages[1]
	return b.result("",
		ratioAtMost(0.25, "Prometheus", ours.percent.byMean(), theirs.percent.byMean()),
		ratioAtMost(0.25, "Prometheus", ours.megabytes.byMedian("MB"), theirs.megabytes.byMedian("MB")),
	), nil
}

// hostCost is the CPU of each mysqld with cdcwatch, less that without. Nothing writes, as that would drown it.
func (b *bench) hostCost(ctx context.Context) (result, error) {
	const limit = 0.2
	room := []string{fmt.Sprint("--max-connections=", 2*sessions)}
	s, err := b.newSite(ctx, lab.ClusterOptions{PerformanceSchema: true, Args: map[int][]string{0: room, 1: room}})
	if err != nil {
		return result{}, err
	}
	defer s.Close()
	for i := range sessions * len(s.Hosts) {
		release, err := s.Hosts[i/sessions].Hold(ctx)
		if err != nil {
			return result{}, err
		}
		defer release()
	}
	meters := []lab.Meter{s.Master().Meter(), s.replica().Meter()}
	alone, err := b.sample(ctx, window/4, meters...)
	if err != nil {
		return result{}, err
	}
	if err := s.startWatch(ctx, "observe"); err != nil {
		return result{}, err
	}
	// A new connector's first offset is a change, which cdcwatch follows with frequent looks.
	err = s.watch.WaitReport(ctx, "the first offset", func(report model.Report) error {
		if offset := lab.Find(report, s.connector).Offset; offset == "" || offset == (model.Offset{}).String() {
			return errors.New("it has none")
		}
		return nil
	})
	if err != nil {
		return result{}, err
	}
	watched, err := b.sample(ctx, window, meters...)
	if err != nil {
		return result{}, err
	}
	var comparisons []comparison
	for i, role := range []string{"master", "replica"} {
		fmt.Printf("host: the %s, watched, %.2f\n", role, watched[i].percent)
		with, without := watched[i].percent.byMean(), alone[i].percent.byMean()
		added := with.typical - without.typical
		comparisons = append(comparisons, comparison{
			"the " + role + " unwatched", with, without, fmt.Sprintf("%+.3f %%", added), fmt.Sprintf("under +%g %%", limit), added < limit,
		})
	}
	return b.result("The figures are those of the whole mysqld.", comparisons...), nil
}
