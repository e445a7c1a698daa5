package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"cdcwatch/lab"
	"cdcwatch/lab/standin"
	"cdcwatch/monitor/model"
)

const (
	// fleetSize is the number of connectors that the targets are for.
	fleetSize   = 1000
	standInNote = "MySQL, Connect and Kafka are stand-ins that speak the real protocols."
)

// fleet is stand-ins under cdcwatch at its defaults.
type fleet struct {
	*standin.Fleet
	watch *lab.Watch
}

// withFleet calls measure once cdcwatch sees that all is well.
func (b *bench) withFleet(ctx context.Context, connectors int, measure func(fleet) error) error {
	dir, err := os.MkdirTemp("", "cdcwatch-fleet-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var f fleet
	if f.Fleet, err = standin.Start(dir, connectors/standin.ClusterSize); err != nil {
		return err
	}
	defer f.Close()
	if f.watch, err = lab.NewWatch(b.lab.Binary, dir, f.Config()); err != nil {
		return err
	}
	defer f.watch.Close()
	if err = f.watch.Start(ctx); err == nil {
		err = f.awaitWell(ctx)
	}
	if err == nil {
		err = measure(f)
	}
	if err = cmp.Or(f.Err(), err); err != nil {
		return fmt.Errorf("%d connectors: %w", connectors, err)
	}
	return nil
}

// awaitWell asks seldom, because the document of a large fleet takes megabytes.
func (f fleet) awaitWell(ctx context.Context) error {
	return lab.Until(ctx, "cdcwatch to see the whole fleet", func() (bool, error) {
		err := cmp.Or(sleep(ctx, time.Second+time.Duration(len(f.Clusters))*30*time.Millisecond), f.amiss(ctx))
		return err == nil || f.Err() != nil, err
	})
}

func (f fleet) amiss(ctx context.Context) error {
	report, err := f.watch.Report(ctx)
	if err != nil {
		return err
	}
	return f.Amiss(report)
}

func (b *bench) fleetCost(ctx context.Context) (result, error) {
	const step, percentLimit, megabyteLimit = 10, 10, 100
	var comparisons []comparison
	var smaller usage
	for _, connectors := range []int{fleetSize / step, fleetSize, fleetSize * step} {
		used, err := b.costOfFleet(ctx, connectors)
		if err != nil {
			return result{}, err
		}
		cpu, memory := used.percent.byMean(), used.megabytes.byMedian("MB")
		fmt.Printf("fleet-cost: %d connectors, %s, %s\n", connectors, cpu, memory)
		if connectors == fleetSize {
			comparisons = append(comparisons, under(percentLimit, connectors, cpu), under(megabyteLimit, connectors, memory))
		}
		if smaller.percent != nil {
			against := fmt.Sprintf("%d connectors, against %d", connectors, connectors/step)
			comparisons = append(comparisons, ratioAtMost(step, against, cpu, smaller.percent.byMean()), ratioAtMost(step, against, memory, smaller.megabytes.byMedian("MB")))
		}
		smaller = used
	}
	return b.result(standInNote, comparisons...), nil
}

func under(limit float64, connectors int, ours figure) comparison {
	return comparison{against: fmt.Sprint(connectors, " connectors"), ours: ours, found: "-", target: fmt.Sprintf("under %g %s", limit, ours.unit), held: ours.typical < limit}
}

// costOfFleet fails unless all was well throughout: a daemon that has fallen behind would look cheap.
func (b *bench) costOfFleet(ctx context.Context, connectors int) (used usage, err error) {
	err = b.withFleet(ctx, connectors, func(f fleet) error {
		before := len(f.watch.Webhook.Posts())
		usages, err := b.sample(ctx, window, f.watch.Meter())
		if err != nil {
			return err
		}
		if posts := f.watch.Webhook.Posts()[before:]; len(posts) > 0 {
			return fmt.Errorf("there were %d alerts, such as %s", len(posts), posts[0].Raw)
		}
		used = usages[0]
		return f.amiss(ctx)
	})
	return used, err
}

// delays are the seconds from each fault to its webhook.
type delays struct{ down, drift samples }

func (b *bench) fleetDetect(ctx context.Context) (result, error) {
	// Each delay falls anywhere within a pulse, so a ratio of two medians needs more rounds than the other rows.
	longer := *b
	longer.rounds *= 2
	var alone, among, beside delays
	err := b.withFleet(ctx, standin.ClusterSize, func(f fleet) (err error) {
		alone, err = longer.faults(ctx, f, f.Clusters)
		return err
	})
	if err != nil {
		return result{}, err
	}
	err = b.withFleet(ctx, fleetSize, func(f fleet) (err error) {
		if among, err = longer.faults(ctx, f, f.Clusters); err != nil {
			return err
		}
		frozen := 2 * len(f.Clusters) / 10
		if err := f.freeze(ctx, f.Clusters[:frozen]); err != nil {
			return err
		}
		beside, err = longer.faults(ctx, f, f.Clusters[frozen:])
		return err
	})
	if err != nil {
		return result{}, err
	}
	compare := func(what string, ours, theirs samples) comparison {
		return ratioAtMost(2, what+", against one cluster", ours.byMedian("s"), theirs.byMedian("s"))
	}
	return b.result(standInNote,
		compare("master_down", among.down, alone.down), compare("drift", among.drift, alone.drift),
		compare("master_down, a tenth frozen", beside.down, alone.down), compare("drift, a tenth frozen", beside.drift, alone.drift),
	), nil
}

// freeze stops one host of each cluster, masters and replicas by turns, and waits until cdcwatch has noticed them all.
func (f fleet) freeze(ctx context.Context, clusters []*standin.Cluster) error {
	for i, c := range clusters {
		[]*standin.Host{c.Master(), c.Replica()}[i%2].Freeze()
	}
	return f.watch.WaitReport(ctx, "the frozen hosts to be noticed", func(report model.Report) error {
		for _, c := range report.Clusters[:len(clusters)] {
			if c.Hosts[0].Reachable == c.Hosts[1].Reachable {
				return cmp.Or(sleep(ctx, time.Second), fmt.Errorf("%s has %+v", c.Name, c.Hosts))
			}
		}
		return nil
	})
}

// faults kills a master and then switches a cluster in each round, and takes the clusters in turn.
func (b *bench) faults(ctx context.Context, f fleet, clusters []*standin.Cluster) (found delays, err error) {
	err = b.eachRound(ctx, func() error {
		c := clusters[2*len(found.down)%len(clusters)]
		kill := func() error { c.Master().Kill(); return nil }
		down, err := f.timeAlarm(ctx, c, model.MasterDown, kill, c.Master().Start)
		if err = cmp.Or(err, b.pause(ctx)); err != nil {
			return err
		}
		c = clusters[(2*len(found.down)+1)%len(clusters)]
		drift, err := f.timeAlarm(ctx, c, model.Drift, c.Switch, func() error { return nil })
		found.down, found.drift = append(found.down, down), append(found.drift, drift)
		fmt.Printf("fleet-detect: of %d clusters, master_down %.3f s, drift %.3f s\n", len(clusters), down, drift)
		return err
	})
	return found, err
}

// timeAlarm returns the seconds from a fault to the cluster's first such alarm, once that has been mended and has ended.
func (f fleet) timeAlarm(ctx context.Context, c *standin.Cluster, code model.Code, fault, mend func() error) (float64, error) {
	began := time.Now()
	if err := fault(); err != nil {
		return 0, err
	}
	alarm, err := f.watch.Webhook.Wait(ctx, func(p lab.Post) bool {
		return p.Received.After(began) && p.Code == string(code) && p.Status == "firing" && strings.HasPrefix(p.Subject, c.Name)
	})
	if err != nil {
		return 0, fmt.Errorf("%s of %s: %w", code, c.Name, err)
	}
	if err := mend(); err != nil {
		return 0, err
	}
	c.Reconnect()
	err = lab.Until(ctx, fmt.Sprintf("%s of %s to end", code, c.Name), func() (bool, error) {
		open := map[string]bool{}
		for _, p := range f.watch.Webhook.Posts() {
			if p.Received.After(began) && p.Code == string(code) && strings.HasPrefix(p.Subject, c.Name) {
				open[p.Subject] = p.Status == "firing"
			}
		}
		return !slices.Contains(slices.Collect(maps.Values(open)), true), nil
	})
	return alarm.Received.Sub(began).Seconds(), err
}
