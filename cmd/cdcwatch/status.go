package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cdcwatch/web"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Ask the running daemon what it sees",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			daemon, config, err := a.daemon()
			if err != nil {
				return err
			}
			// Anybody may read the plain port, and only the daemon's group the socket.
			if config != nil && config.API.WebConfig == "" {
				daemon = web.Reader(config.Listen)
			}
			report, err := daemon.Report(cmd.Context())
			if err != nil {
				return fmt.Errorf("%w; cdcwatch check needs no daemon", err)
			}
			return printReport(cmd.OutOrStdout(), report, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status document as JSON")
	return cmd
}
