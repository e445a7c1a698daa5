package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

func (a *app) ackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ack SUBJECT",
		Short: "Close the findings about past loss of a connector, a topic, a broker or a Redis name, or forget a daemon that is gone",
		Args:  oneArgument("connector, topic, broker or Redis name"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.control(cmd.Context(), func(daemon *web.Client) error {
				report, err := daemon.Report(cmd.Context())
				if err != nil {
					return err
				}
				waiting := slices.DeleteFunc(report.Findings, func(f model.Finding) bool { return !f.Code.NeedsAck() && !f.OffersAck() })
				open := slices.DeleteFunc(slices.Clone(waiting), func(f model.Finding) bool { return f.Subject != args[0] })
				if len(open) == 0 && len(waiting) > 0 {
					return fmt.Errorf("%q has no finding that needs an ack. %q has; cdcwatch status lists all", args[0], waiting[0].Subject)
				} else if len(open) == 0 {
					return fmt.Errorf("%q has no finding that needs an ack, and neither has anything else", args[0])
				}
				if err := daemon.Command(cmd.Context(), model.Command{Kind: model.CommandAck, By: operator(), Name: args[0]}); err != nil {
					return err
				}
				var p page
				for _, f := range open {
					p.line("acknowledged %s %s: %s", f.Code, f.Subject, f.Summary)
				}
				return p.writeTo(cmd.OutOrStdout())
			})
		},
	}
}
