// Command bench measures cdcwatch beside the tools that a site would use instead, and exits with 1 if it misses a target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"cdcwatch/lab"
)

// A run with less than these passes no target.
const (
	fullRounds = 15
	fullQuiet  = 30 * time.Minute
)

type options struct {
	rows   []string
	rounds int
	quiet  time.Duration
	seed   uint64
}

// bench is what the measurement of one row works with.
type bench struct {
	options
	lab    *lab.Lab
	random *rand.Rand
}

// row is one target.
type row struct {
	name, title string
	measure     func(*bench, context.Context) (result, error)
}

func allRows() []row {
	return []row{
		{"down", "Master killed, to master_down webhook", (*bench).masterDown},
		{"drift", "Old master turns read-only, to drift webhook", (*bench).drift},
		{"cost", "CPU and resident memory, 2 hosts", (*bench).ownCost},
		{"host", "Cost to each MySQL host, with 1,000 sessions", (*bench).hostCost},
		{"move", "A whole move, gates included", (*bench).move},
		{"crash", "Name moves after a crash, to rows flowing", (*bench).crash},
		{"fleet-cost", "CPU and resident memory, 100 to 10,000 connectors", (*bench).fleetCost},
		{"fleet-detect", "Fault to webhook, 1,000 connectors in 50 clusters", (*bench).fleetDetect},
		{"mass-move", "50 connectors of two clusters on one worker, after both masters crash", (*bench).massMove},
		{"quiet", "False alarms and needless moves, all cores busy", (*bench).quietSpell},
	}
}

func main() {
	var names []string
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	var o options
	rows := flag.String("rows", strings.Join(names, ","), "the rows to run")
	flag.IntVar(&o.rounds, "rounds", fullRounds, "the faults, or the samples of a cost, in each row")
	flag.DurationVar(&o.quiet, "quiet", fullQuiet, "how long the row quiet lasts")
	flag.Uint64Var(&o.seed, "seed", 1, "chooses the moments of the faults")
	flag.Parse()
	o.rows = strings.Split(*rows, ",")
	if err := o.check(names, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (o options) check(known, args []string) error {
	for _, name := range o.rows {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(known, ","))
		}
	}
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; rows are chosen with -rows", args[0])
	}
	if o.rounds < 1 || o.quiet <= 0 {
		return errors.New("-rounds and -quiet must be above zero")
	}
	return nil
}

func run(ctx context.Context, o options) error {
	// The daemon is built as it is shipped.
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		return err
	}
	fmt.Printf("-rows %s -rounds %d -quiet %s -seed %d, on %d cores, %s\n", strings.Join(o.rows, ","), o.rounds, o.quiet, o.seed, runtime.NumCPU(), load())
	servers, err := lab.StartWithDaemon(ctx, os.Stdout)
	if err != nil {
		return err
	}
	defer servers.Close()
	fmt.Printf("%+v\n", servers.Versions)
	var outcomes []outcome
	for i, r := range allRows() {
		next := outcome{row: r}
		if slices.Contains(o.rows, r.name) && ctx.Err() == nil {
			began := time.Now()
			next.result, next.err = r.measure(&bench{o, servers, rand.New(rand.NewPCG(o.seed, uint64(i)))}, ctx)
			fmt.Printf("%s: %s after %s, %s\n", r.name, next.verdict(), time.Since(began).Round(time.Second), load())
		}
		outcomes = append(outcomes, next)
	}
	return errors.Join(report(os.Stdout, outcomes), ctx.Err())
}

func load() string {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err.Error()
	}
	average, err := proc.LoadAvg()
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("load %.1f", average.Load1)
}
