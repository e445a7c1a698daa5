package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/monitor"
	"cdcwatch/monitor/model"
)

type preflightOptions struct {
	newMaster, drained string
	restart, asJSON    bool
	timeout            time.Duration
}

func (a *app) preflightCommand() *cobra.Command {
	var o preflightOptions
	cmd := &cobra.Command{
		Use:   "preflight CLUSTER",
		Short: "Ask whether each connector would survive a switch, a failover or a restart now",
		Long: "Ask whether each connector would survive a switch, a failover or a restart now. It needs no daemon and changes nothing.\n\n" +
			"Exit status: 0 all safe, 1 not yet or cannot tell, 2 unsafe, 3 could not ask.",
		Args: oneArgument("cluster"),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := a.looker()
			if err != nil {
				return err
			}
			defer m.Close()
			if o.drained != "" {
				return o.awaitDrained(cmd.Context(), cmd.OutOrStdout(), m, args[0])
			}
			return o.forecast(cmd.Context(), cmd.OutOrStdout(), m, args[0])
		},
	}
	cmd.Flags().StringVar(&o.newMaster, "new-master", "", "the `host` that is to become master (default: each other host in turn)")
	cmd.Flags().BoolVar(&o.restart, "restart", false, "ask about a restart of the Connect workers")
	cmd.Flags().StringVar(&o.drained, "drained", "", "wait until no connector reads this `host`")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 10*time.Minute, "how long --drained waits")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print every gate's verdict as JSON")
	cmd.MarkFlagsMutuallyExclusive("new-master", "restart", "drained")
	cmd.MarkFlagsMutuallyExclusive("json", "drained")
	return cmd
}

func (o preflightOptions) ask(ctx context.Context, m *monitor.Monitor, cluster string) ([]model.Forecast, error) {
	m.Look(ctx)
	preflight, err := m.Preflight(cluster)
	switch {
	case err != nil:
		return nil, err
	case o.restart:
		return preflight.Restart(), nil
	}
	return preflight.Failover(ctx, o.newMaster)
}

func (o preflightOptions) forecast(ctx context.Context, out io.Writer, m *monitor.Monitor, cluster string) error {
	var forecasts []model.Forecast
	code, err := patiently(func() (code int, err error) {
		forecasts, err = o.ask(ctx, m, cluster)
		for _, f := range forecasts {
			code = max(code, verdictCode(f.Gates))
		}
		return code, err
	})
	if err != nil {
		return err
	}
	event := "a change of master to"
	if o.restart {
		event = "a restart onto"
	}
	var p page
	for _, f := range forecasts {
		p.line("%s: %s, %s %s", verdictWord(f.Gates), f.Connector, event, f.Host)
		p.verdicts(f.Gates)
	}
	if len(forecasts) == 0 {
		p.line("No connector reads %s.", cluster)
	}
	if o.asJSON {
		return errors.Join(printJSON(out, append([]model.Forecast{}, forecasts...)), exitWith(code))
	}
	return errors.Join(p.writeTo(out), exitWith(code))
}

func (o preflightOptions) awaitDrained(ctx context.Context, out io.Writer, m *monitor.Monitor, cluster string) error {
	var shown []string
	for deadline := time.Now().Add(o.timeout); ; {
		m.Look(ctx)
		preflight, err := m.Preflight(cluster)
		if err != nil {
			return err
		}
		readers, err := preflight.Readers(ctx, o.drained)
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case len(readers) == 0:
			return say(out, "No connector reads %s.", o.drained)
		case time.Now().After(deadline):
			return errors.Join(say(out, "NOT YET: after %s, %s is still read by %s", o.timeout, o.drained, strings.Join(readers, ", ")), exitWith(1))
		case !slices.Equal(readers, shown):
			shown = readers
			if err := say(out, "waiting for %s", strings.Join(readers, ", ")); err != nil {
				return err
			}
		}
		time.Sleep(500 * time.Millisecond)
	}
}
