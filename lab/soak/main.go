// Command soak runs seeded random faults on real servers under cdcwatch, and then audits Kafka.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"cdcwatch/lab"
)

func main() {
	faults := flag.Int("faults", 200, "the number of faults in all")
	clusters := flag.Int("clusters", 4, "the number of clusters that take them, side by side on one worker")
	seed := flag.Uint64("seed", 1, "chooses the faults")
	gtid := flag.Bool("gtid", true, "with -gtid=false the hosts replicate by file and position, and cdcwatch is in repair mode")
	pair := flag.Bool("ha", true, "two daemons watch each cluster; with -ha=false one does")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	began := time.Now()
	err := run(ctx, *faults, max(*clusters, 1), *seed, *gtid, *pair)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "soak with -seed %d -gtid=%t -ha=%t: %v\n", *seed, *gtid, *pair, err)
		os.Exit(1)
	}
	fmt.Printf("%d faults with -seed %d -gtid=%t -ha=%t in %s: no row lost, no connector left stopped\n", *faults, *seed, *gtid, *pair, time.Since(began).Round(time.Second))
}

func run(ctx context.Context, faults, clusters int, seed uint64, gtid, pair bool) error {
	servers, err := lab.StartWithDaemon(ctx, os.Stdout)
	if err != nil {
		return err
	}
	defer servers.Close()
	group, ctx := errgroup.WithContext(ctx)
	for i := range clusters {
		s := &site{name: fmt.Sprintf("site%d", i+1), gtid: gtid, pair: pair, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		group.Go(func() error {
			err := s.run(ctx, servers, (faults+clusters-1-i)/clusters)
			if err != nil && ctx.Err() == nil {
				return fmt.Errorf("%s: %w\n%s", s.name, err, s.logTail())
			}
			return err
		})
	}
	return group.Wait()
}
