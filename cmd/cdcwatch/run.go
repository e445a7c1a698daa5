package main

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"cdcwatch/alert"
	"cdcwatch/configs"
	"cdcwatch/monitor"
	"cdcwatch/store"
	"cdcwatch/web"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := configs.Load(a.configPath)
			if err != nil {
				return err
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			m, err := newMonitor(config, log)
			if err != nil {
				return err
			}
			defer context.AfterFunc(cmd.Context(), func() { log.Info("stopping, once moves under way have finished") })()
			return serve(cmd.Context(), config, m, log, func() {
				log.Info("watching", "mode", config.Mode, "listen", config.Listen, "clusters", len(config.Clusters), "connectors", len(m.Report().Connectors))
				if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
					log.Warn("systemd cannot be told of the start", "error", err)
				}
			})
		},
	}
}

// serve runs the monitor with its state, receivers and API until ctx ends.
func serve(ctx context.Context, config *configs.Config, m *monitor.Monitor, log *slog.Logger, ready func()) (err error) {
	state, err := store.Open(config.StateDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	receivers := map[string]alert.Receiver{}
	for _, receiver := range config.Receivers {
		receivers[receiver.Name] = alert.NewWebhook(string(receiver.URL))
	}
	outbox, err := alert.Open(state, receivers, config.Retry, log)
	if err != nil {
		return err
	}
	if err := m.Restore(state, outbox); err != nil {
		return err
	}
	server, err := web.Listen(m, config.Listen, config.StateDir)
	if err != nil {
		return err
	}
	defer server.Close()

	// Alerts go on while the last moves finish.
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	var senders sync.WaitGroup
	senders.Go(func() { outbox.Run(sending) })
	m.Run(ctx, func() {
		server.Serve()
		ready()
	})
	outbox.Flush()
	stopSending()
	senders.Wait()
	return nil
}
