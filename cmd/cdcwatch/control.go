package main

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"syscall"

	"cdcwatch/configs"
	"cdcwatch/web"
)

// control runs work against the daemon. When there is none, it runs one for that long, which
// uses the same state and begins no move of its own.
func (a *app) control(ctx context.Context, work func(*web.Client) error) error {
	config, err := configs.Load(a.configPath)
	if err != nil {
		return err
	}
	client := web.Controller(config.StateDir)
	if _, err := client.Report(ctx); err == nil {
		return work(client)
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	quiet := slog.New(slog.DiscardHandler)
	m, err := newMonitor(config, quiet)
	if err != nil {
		return err
	}
	m.OrdersOnly()
	config.Listen = ""
	serving, stop := context.WithCancel(ctx)
	defer stop()
	outcome := make(chan error, 1)
	err = serve(serving, config, m, quiet, func() {
		go func() {
			outcome <- work(client)
			stop()
		}()
	})
	if err != nil {
		return err
	}
	return <-outcome
}
