package main

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"cdcwatch/lab"
	"cdcwatch/lab/install"
)

// quietSpell counts every alert of any severity, and every request that would change something in Connect.
func (b *bench) quietSpell(ctx context.Context) (result, error) {
	s, err := b.watchedSite(ctx, "heal")
	if err != nil {
		return result{}, err
	}
	defer s.Close()
	onReplica, err := b.lab.Worker.NewConnector(ctx, s.Cluster, lab.ConnectorOptions{Dial: s.ReplicaName})
	if err != nil {
		return result{}, err
	}
	if err := s.watch.WaitSettled(ctx, onReplica, s.replica()); err != nil {
		return result{}, err
	}
	began, earlier := time.Now(), len(s.watch.Proxy.Requests())
	if err := occupyCores(ctx, b.quiet); err != nil {
		return result{}, err
	}
	// A daemon that has died or hangs is quiet too.
	if _, err := s.watch.Report(ctx); err != nil {
		return result{}, err
	}
	var alarms, changes int
	for _, post := range s.watch.Webhook.Posts() {
		if post.Received.After(began) && post.Status != "resolved" {
			alarms++
			fmt.Printf("quiet: %s\n", post.Raw)
		}
	}
	requests := s.watch.Proxy.Requests()[earlier:]
	for _, request := range requests {
		if request.Method != http.MethodGet {
			changes++
			fmt.Printf("quiet: %s %s\n", request.Method, request.Path)
		}
	}
	return result{
		[]comparison{{against: "-", found: fmt.Sprintf("%d alerts, %d changes", alarms, changes), target: "0", held: alarms+changes == 0}},
		b.quiet >= fullQuiet,
		fmt.Sprintf("It lasted %s of %s, with %d requests to Connect.", b.quiet, fullQuiet, len(requests)),
	}, nil
}

// occupyCores runs an endless loop for each core.
func occupyCores(ctx context.Context, span time.Duration) error {
	busy, stop := context.WithTimeout(ctx, span)
	defer stop()
	var loops errgroup.Group
	for range runtime.NumCPU() {
		loops.Go(func() error {
			_, err := install.Program{Path: "sh"}.Run(busy, "", "-c", "while :; do :; done")
			if busy.Err() != nil {
				return ctx.Err()
			}
			stop()
			return fmt.Errorf("a busy loop ended early: %w", err)
		})
	}
	return loops.Wait()
}
