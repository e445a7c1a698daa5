package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

// startUp is how long status waits for a daemon that has only just been started.
const startUp = 2 * time.Second

func (a *app) statusCommand() *cobra.Command {
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Ask the running daemon what it sees",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemon, err := a.reader(cmd.Context())
			if err != nil {
				return err
			} else if watch {
				return watchStatus(cmd.Context(), cmd.OutOrStdout(), daemon, time.Tick(time.Second))
			}
			report, err := daemon.Report(cmd.Context())
			for began := time.Now(); errors.Is(err, syscall.ECONNREFUSED) && time.Since(began) < startUp; {
				time.Sleep(100 * time.Millisecond)
				report, err = daemon.Report(cmd.Context())
			}
			if absent(err) {
				return fmt.Errorf("%w; cdcwatch run starts one, and cdcwatch check needs none", err)
			} else if err != nil {
				return err
			}
			return printReport(cmd.OutOrStdout(), report, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status document as JSON")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "ask every second, until interrupted")
	cmd.MarkFlagsMutuallyExclusive("json", "watch")
	return cmd
}

// reader returns a client that need only read. Anybody may read the plain port, and only the daemon's group the socket.
func (a *app) reader(ctx context.Context) (*web.Client, error) {
	daemon, config, err := a.daemon(ctx)
	if config != nil && config.API.WebConfig == "" {
		daemon = web.Reader(config.Listen)
	}
	return daemon, err
}

// watchStatus redraws a terminal at each tick. Anything else gets the status whenever more than the lags has changed.
func watchStatus(ctx context.Context, out io.Writer, daemon *web.Client, ticks <-chan time.Time) error {
	const clearScreen, patience = "\x1b[H\x1b[2J", 3 * time.Second
	for shown := ""; ; {
		asking, cancel := context.WithTimeout(ctx, patience)
		report, err := daemon.Report(asking)
		if cancel(); ctx.Err() != nil {
			return nil
		}
		p := pageFor(out)
		if redraws(out) {
			p.WriteString(clearScreen)
		}
		p.line("--- %s", time.Now().Format(time.DateTime))
		if err != nil {
			p.marked(2, "NO STATUS", "%s", err)
		} else {
			p.report(report)
		}
		if now := gist(report, err); redraws(out) || now != shown {
			if shown = now; p.writeTo(out) != nil {
				return errors.New("the output is closed")
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

// gist is a status without what changes all the time. It clears the report's lags.
func gist(report model.Report, err error) string {
	var p page
	for i := range report.Connectors {
		report.Connectors[i].Lag = nil
	}
	p.report(report)
	return fmt.Sprint(p.String(), err)
}
