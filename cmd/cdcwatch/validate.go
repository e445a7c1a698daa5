package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"cdcwatch/configs"
	"cdcwatch/monitor"
	"cdcwatch/web"
)

func (a *app) validateCommand() *cobra.Command {
	var noSecrets bool
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check the config and the files that it names; opens no connection",
		Long:  "Check the config and the files that it names. It opens no connection.\n\nExit status: 0 valid, 3 not.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if noSecrets {
				if _, err := a.localConfig(); err != nil {
					return err
				}
				return say(cmd.OutOrStdout(), "%s is valid. Its secrets, certificates, programs and api.web_config were not checked.", a.configPath)
			}
			_, m, err := a.validated()
			if err != nil {
				return err
			}
			m.Close()
			return say(cmd.OutOrStdout(), "%s is valid.", a.configPath)
		},
	}
	cmd.Flags().BoolVar(&noSecrets, "no-secrets", false, "read only the config itself, as in CI")
	return cmd
}

// validated reads all that the daemon reads as it starts. The caller closes the monitor.
func (a *app) validated() (*configs.Config, *monitor.Monitor, error) {
	config, err := a.localConfig()
	if err != nil {
		return nil, nil, err
	}
	if err := web.Validate(config); err != nil {
		return nil, nil, fmt.Errorf("config: %w", err)
	}
	m, err := newMonitor(config, slog.New(slog.DiscardHandler))
	return config, m, err
}
