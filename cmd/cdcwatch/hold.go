package main

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

func (a *app) holdCommand() *cobra.Command {
	command := &model.Command{Kind: model.CommandHold}
	cmd := a.steering(command, "hold {NAME | --all} --for 2h --reason TEXT", "Stop moves and resumes on a connector, a cluster or everything, for a time")
	cmd.Long = cmd.Short + ".\n\nFindings still show, and a connector that would lose rows by itself is still stopped. The hold outlasts restarts."
	cmd.Flags().StringVar(&command.For, "for", "", "how long, as a `duration` such as 30m or 2h")
	cmd.Flags().StringVar(&command.Reason, "reason", "", "why, for whoever finds the hold")
	cmd.Flags().BoolVar(&command.Silence, "silence", false, "also mute chat and pagers")
	cmd.Flags().BoolVar(&command.NoFences, "no-fences", false, "do not even stop a connector that would lose rows by itself")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if command.For == "" || command.Reason == "" {
			return errors.New("a hold needs --for and --reason, as in --for 2h --reason 'ALTER on db2'")
		}
		return nil
	}
	return cmd
}

func (a *app) releaseCommand() *cobra.Command {
	return a.steering(&model.Command{Kind: model.CommandRelease}, "release {NAME | --all}", "End a hold")
}

// steering makes a command that changes the holds.
func (a *app) steering(command *model.Command, use, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if command.All != (len(args) == 0) || len(args) > 1 {
				return errors.New("give either the name of one connector or cluster, or --all")
			} else if !command.All {
				command.Name = args[0]
			}
			return a.control(cmd.Context(), func(daemon *web.Client) error { return steer(cmd.Context(), cmd.OutOrStdout(), daemon, *command) })
		},
	}
	cmd.Flags().BoolVar(&command.All, "all", false, "the hold on everything, in place of a name")
	cmd.Flags().StringVar(&command.By, "by", operator(), "who asks")
	return cmd
}

// steer sends the command, and says which hold it ended and which are now in force.
func steer(ctx context.Context, out io.Writer, daemon *web.Client, command model.Command) error {
	before, err := daemon.Report(ctx)
	if err == nil {
		err = daemon.Command(ctx, command)
	}
	if err != nil {
		return err
	}
	after, err := daemon.Report(ctx)
	if err != nil {
		return err
	}
	var p page
	if at := slices.IndexFunc(before.Holds, func(h model.Hold) bool { return h.Name == command.Name }); at >= 0 {
		p.line("Ended: %s", before.Holds[at])
	}
	for _, hold := range after.Holds {
		p.line("In force: %s", hold)
	}
	if len(after.Holds) == 0 {
		p.line("No hold is in force.")
	}
	for _, c := range after.Connectors {
		if command.Kind == model.CommandHold && c.Move != "" && len(after.Holds.Over(after.Time, append(c.ID.Names(), c.Cluster)...)) > 0 {
			p.line("%s is in a move (%s). If that has stopped it and not yet resumed it, it stays stopped.", c.Name, c.Move)
		}
	}
	return p.writeTo(out)
}
