package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/monitor"
	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

func (a *app) moveCommand() *cobra.Command {
	var dryRun bool
	command := model.Command{Kind: model.CommandMove}
	cmd := &cobra.Command{
		Use:   "move CONNECTOR",
		Short: "Move one connector to where its name leads now, through the gates, in any mode",
		Long: "Move one connector to where its name leads now, through the gates, in any mode. A stopped connector is resumed.\n\n" +
			"Exit status: 0 moved, 1 not moved, 3 could not ask. With --dry-run: 0 safe, 1 not yet, 2 unsafe.",
		Args: oneArgument("connector"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if command.Name = args[0]; dryRun {
				return a.rehearse(cmd.Context(), cmd.OutOrStdout(), command)
			}
			return a.control(cmd.Context(), func(daemon *web.Client) error { return move(cmd.Context(), cmd.OutOrStdout(), daemon, command) })
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only ask the gates")
	moveFlags(cmd, &command)
	return cmd
}

// moveFlags has the flags of any move fill the command in.
func moveFlags(cmd *cobra.Command, command *model.Command) {
	command.By = operator()
	cmd.Flags().BoolVar(&command.Repair, "repair", false, "also rebuild its schema history, which gives its config a new history topic")
	waived := cmd.Flags().StringSlice("waive", nil, "pass over this `gate` for this move, at the risk that it names")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		command.Waive = make([]model.Gate, len(*waived))
		for i, name := range *waived {
			if err := command.Waive[i].UnmarshalText([]byte(name)); err != nil {
				return fmt.Errorf("--waive: %w", err)
			}
		}
		return nil
	}
}

// awaitListed allows for the second or two that the daemon takes to list a connector that has just been created.
// An order for one that is not listed would run later, unseen.
// Its report is empty if it is not.
func awaitListed(ctx context.Context, daemon *web.Client, name string) (c model.ConnectorReport, err error) {
	_, err = patiently(func() (int, error) {
		report, err := daemon.Report(ctx)
		if c, _ = findConnector(report, name); c.Name == "" {
			return 1, err
		}
		return 0, err
	})
	return c, err
}

func findConnector(report model.Report, name string) (model.ConnectorReport, error) {
	at := slices.IndexFunc(report.Connectors, func(c model.ConnectorReport) bool { return c.Name == name && c.Cluster != "" })
	if at < 0 {
		return model.ConnectorReport{}, monitor.NoSuchConnector(name)
	}
	return report.Connectors[at], nil
}

// move gives the order and follows it until it ends, or until a gate holds the connector stopped.
func move(ctx context.Context, out io.Writer, daemon *web.Client, command model.Command) error {
	before, err := awaitListed(ctx, daemon, command.Name)
	if err != nil || before.Name == "" {
		return cmp.Or(err, monitor.NoSuchConnector(command.Name))
	}
	// The daemon's clock need not be this host's.
	earlier := cmp.Or(before.LastMove, &model.MoveResult{}).Time
	began, shown := time.Now(), map[string]bool{}
	if err := daemon.Command(ctx, command); err != nil {
		return err
	}
	for ticks := time.Tick(100 * time.Millisecond); ; <-ticks {
		report, err := daemon.Report(ctx)
		if ctx.Err() != nil {
			return errors.New("no longer following the move, which goes on; see cdcwatch status")
		} else if err != nil {
			return err
		}
		c, err := findConnector(report, command.Name)
		if err != nil {
			return err
		}
		if last := c.LastMove; last != nil && !last.Time.Equal(earlier) {
			if last.Changed != "" {
				_ = say(out, "%s: %s", c.Name, last.Changed) // the next line reports a broken output
			}
			if last.OK {
				return say(out, "%s: moved: %s", c.Name, last.Summary)
			}
			return errors.Join(say(out, "%s: %s", c.Name, last.Summary), exitWith(1))
		}
		stuck := slices.IndexFunc(report.Findings, func(f model.Finding) bool { return f.Code == model.LeftStopped && f.Subject == c.Name })
		if stuck >= 0 && c.Move == model.MoveHeld && (verdictCode(c.Gates) == 2 || c.Restraint != nil) && time.Since(began) > 3*time.Second {
			return errors.Join(say(out, "%s: %s. %s", c.Name, report.Findings[stuck].Summary, report.Findings[stuck].NextStep), exitWith(1))
		}
		step := c.Move
		if blocker, blocked := c.Gates.Blocker(); blocked && time.Since(began) > time.Second && c.Move != "verifying" {
			step += ", waiting for the gate " + string(blocker.Gate)
		}
		if !shown[step] && step != model.MoveHeld { // a gate often waits for a moment
			if shown[step] = true; say(out, "%s: %s", c.Name, step) != nil {
				out = io.Discard // the move matters more than its story
			}
		}
	}
}
