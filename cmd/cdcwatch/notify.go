package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cdcwatch/alert"
	"cdcwatch/configs"
)

func (a *app) notifyCommand() *cobra.Command {
	var test bool
	cmd := &cobra.Command{
		Use:   "notify --test [RECEIVER...]",
		Short: "Send each receiver a test message, and print the outcome",
		Long:  "Send each receiver a test message, and print the outcome.\n\nA pager gets a real incident, which is resolved at once. Exit status 1 means that a receiver failed.",
		RunE: func(cmd *cobra.Command, names []string) error {
			if !test {
				return errors.New("notify sends only test messages: give --test")
			}
			config, err := a.localConfig()
			if err != nil {
				return err
			}
			for _, name := range names {
				known := slices.ContainsFunc(config.Receivers, func(r configs.Receiver) bool { return r.Name == name })
				if !known && (name != configs.HeartbeatName || config.Heartbeat == nil) {
					return fmt.Errorf("the config has no receiver called %q", name)
				}
			}
			if err := config.LoadSecrets(); err != nil {
				return err
			}
			trials := alert.Try(cmd.Context(), config, names)
			if len(trials) == 0 {
				return errors.New("the config has no receivers")
			}
			rows, code := [][]string{{"RECEIVER", "TYPE", "OUTCOME"}}, 0
			for _, trial := range trials {
				outcome := "accepted"
				if trial.Err != nil {
					outcome, code = "failed: "+trial.Err.Error(), 1
				}
				rows = append(rows, []string{trial.Name, trial.Type, outcome})
			}
			var p page
			p.table(rows)
			if err := p.writeTo(cmd.OutOrStdout()); err != nil {
				return err
			}
			return exitWith(code)
		},
	}
	cmd.Flags().BoolVar(&test, "test", false, "send a test message")
	return cmd
}
