package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
	"cdcwatch/systemd"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long:  "Run the daemon.\n\nSIGHUP reloads the config; a bad one leaves the old in use. SIGTERM first lets moves under way finish.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, log := cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			reloads := make(chan os.Signal, 1)
			signal.Notify(reloads, syscall.SIGHUP)
			defer signal.Stop(reloads)
			load := func() (*shift, error) {
				config, err := a.localConfig()
				if err != nil {
					return nil, err
				}
				return newShift(config, log)
			}
			first, err := load()
			if err != nil {
				return err
			}
			defer context.AfterFunc(ctx, func() {
				systemd.Tell(log, systemd.Stopping)
				log.Info("stopping, once moves under way have finished")
			})()
			return serve(ctx, first, log, func(s *service) {
				announce := func(what string) {
					config := s.current.Load().config
					log.Info(what, "mode", config.Mode, "listen", config.Listen, "clusters", len(config.Clusters), "connectors", len(s.Report().Connectors))
				}
				announce("watching")
				systemd.Tell(log, systemd.Ready)
				go systemd.Attend(ctx, log, func() string { return statusLine(s.Report()) }, s.Alive)
				for {
					select {
					case <-reloads:
					case <-ctx.Done():
						return
					}
					systemd.Tell(log, systemd.Reloading)
					if err := s.reload(ctx, load); err != nil {
						log.Error("not reloaded", "error", err)
					} else {
						announce("reloaded")
					}
					systemd.Tell(log, systemd.Ready)
				}
			})
		},
	}
}

// statusLine is what systemctl status shows.
func statusLine(report model.Report) string {
	var levels [3]int
	for _, f := range report.Findings {
		levels[f.Severity.Level()]++
	}
	line := fmt.Sprintf("clusters: %d, connectors: %d, critical: %d, warnings: %d, holds: %d", len(report.Clusters), len(report.Connectors), levels[2], levels[1], len(report.Holds))
	if report.Level() > 0 {
		line += fmt.Sprintf("; worst: %s %s", report.Findings[0].Code, plain(report.Findings[0].Subject))
	}
	return line
}
