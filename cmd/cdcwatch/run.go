package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
	"cdcwatch/store"
	"cdcwatch/systemd"
	"cdcwatch/web"
)

func (a *app) runCommand() *cobra.Command {
	var reload bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long:  "Run the daemon.\n\nSIGHUP reloads the config; a bad one leaves the old in use. SIGTERM first lets moves under way finish.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if reload {
				if err := a.askToReload(cmd.Context()); err != nil {
					return err
				}
				return say(cmd.OutOrStdout(), "Reloaded.")
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			err := a.run(cmd.Context(), log)
			if err == nil || !systemd.Supervises() {
				return err
			}
			if systemd.Tell(log, systemd.Status(plain(err.Error()))); mayPass(err) {
				log.Error("not running", "error", err)
				return exitCode(systemd.ExitTryAgain)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&reload, "reload", false, "start no daemon: have the running one reload its config, and fail if it does not")
	return cmd
}

// mayPass reports trouble that can end with nobody's help, such as a port that is taken or a full disk.
func mayPass(err error) bool {
	_, unresolved := errors.AsType[*net.DNSError](err)
	passing := []error{store.ErrInUse, errNoShift, syscall.EADDRINUSE, syscall.EADDRNOTAVAIL, syscall.ENOSPC, syscall.EDQUOT, syscall.ENOMEM}
	return unresolved || slices.ContainsFunc(passing, func(cause error) bool { return errors.Is(err, cause) })
}

func (a *app) run(ctx context.Context, log *slog.Logger) error {
	debug.SetGCPercent(40) // a daemon at rest makes little garbage, so a tighter heap costs little
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	load := func() (*shift, error) {
		config, err := a.localConfig()
		if err == nil {
			err = web.Validate(config)
		}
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
	var fatal error
	err = serve(ctx, first, log, func(s *service) { fatal = s.attend(ctx, hangUps, load) })
	return errors.Join(fatal, err)
}

// attend keeps systemd informed and carries out reloads, until ctx ends.
func (s *service) attend(ctx context.Context, hangUps <-chan os.Signal, load func() (*shift, error)) error {
	announce := func(what string) {
		config := s.current.Load().config
		s.log.Info(what, "mode", config.Mode, "listen", config.Listen, "clusters", len(config.Clusters), "redis", len(config.Redis), "connectors", len(s.Report().Connectors))
	}
	announce("watching")
	time.AfterFunc(time.Second, debug.FreeOSMemory) // starting leaves garbage that a daemon at rest is slow to collect
	systemd.Tell(s.log, systemd.Ready+"\n"+systemd.Status(statusLine(s.Report())))
	go systemd.Attend(ctx, s.log, func() string { return statusLine(s.Report()) }, s.Alive)
	for {
		var asker chan<- error
		select {
		case <-hangUps:
		case asker = <-s.reloads:
		case <-ctx.Done():
			return nil
		}
		err := s.reload(ctx, load)
		if err != nil {
			s.log.Error("not reloaded", "error", err)
		} else {
			announce("reloaded")
		}
		if asker != nil {
			asker <- err
		}
		if errors.Is(err, errNoShift) {
			return err
		}
	}
}

// askToReload returns the outcome of a reload, which a signal cannot.
func (a *app) askToReload(ctx context.Context) error {
	daemon, _, err := a.daemon(ctx)
	if err == nil {
		_, err = daemon.Report(ctx)
	}
	if err != nil {
		// A config that is broken, or has another state_dir, does not lead to the daemon. It should alert all the same.
		err = errors.Join(err, systemd.HangUp())
	} else {
		err = daemon.Command(ctx, model.Command{Kind: commandReload})
	}
	if err != nil {
		return fmt.Errorf("not reloaded: %w", err)
	}
	return nil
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
