package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Take one look, without the daemon; changes nothing",
		Long:  "Take one look, without the daemon. It changes nothing.\n\nExit status: 0 ok or info, 1 warning, 2 critical, 3 bad config or nothing answered.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := a.looker()
			if err != nil {
				return err
			}
			defer m.Close()
			report := m.Look(cmd.Context())
			if err := errors.Join(cmd.Context().Err(), printReport(cmd.OutOrStdout(), report, asJSON)); err != nil {
				return err
			}
			if !m.Answered() {
				return errors.New("nothing answered")
			}
			return exitWith(report.Level())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status document as JSON")
	return cmd
}
