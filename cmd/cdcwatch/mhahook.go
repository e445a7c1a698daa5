package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
)

// mhaPatience keeps the whole process under the 2 s by which MHA may be delayed.
const mhaPatience = time.Second

func (a *app) mhaHookCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mha-hook [MHA's arguments]",
		Short: "Tell the daemon that MHA is at work; call it from MHA's scripts",
		Long: "Tell the daemon that MHA is at work, so that it looks at once and knows a switch from a failover.\n\n" +
			"Call it from master_ip_failover_script and master_ip_online_change_script with their arguments, or as report_script.\n" +
			"It moves no name itself. It always exits with 0, and within about a second.",
		// MHA's arguments hold passwords, which a flag parser's errors would quote.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || slices.Equal(args, []string{"--help"}) || slices.Equal(args, []string{"-h"}) {
				return cmd.Help()
			}
			options := mhaOptions(args)
			a.configPath, a.url, a.tokenFile = cmp.Or(options["config"], options["c"], a.configPath), options["url"], options["token-file"]
			ctx, cancel := context.WithTimeout(cmd.Context(), mhaPatience)
			defer cancel()
			// Reading a file cannot be cancelled, and may hang on a network mount.
			outcome := make(chan error, 1)
			go func() { outcome <- a.tellOfMHA(ctx, options) }()
			var err error
			select {
			case err = <-outcome:
			case <-ctx.Done():
				err = errors.New("no answer in time")
			}
			if err != nil {
				a.warn("the daemon was not told, and MHA goes on: %s", err)
			}
			return nil
		},
	}
}

// mhaOptions reads --key=value, and for cdcwatch's own flags also --key value.
func mhaOptions(args []string) map[string]string {
	options := map[string]string{}
	for i, arg := range args {
		key, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) && slices.Contains([]string{"--config", "-c", "--url", "--token-file"}, key) {
			value = args[i+1]
		}
		if name := strings.TrimLeft(key, "-"); name != key {
			// The first counts: an ssh option or a password that the shell has split comes later.
			options[name] = cmp.Or(options[name], value)
		}
	}
	return options
}

// mhaCall takes only the step and the hosts. Both scripts have the steps stop and start, but only the online one logs in to the old master.
func mhaCall(options map[string]string) (model.MHACall, error) {
	host := func(which string) string {
		if ip := options[which+"_master_ip"]; ip != "" {
			return model.Endpoint(ip, cmp.Or(options[which+"_master_port"], model.DefaultPort))
		}
		return options[which+"_master_host"]
	}
	call := model.MHACall{Kind: model.Failover, Step: options["command"], From: host("orig"), To: host("new")}
	_, online := options["orig_master_user"]
	switch {
	case call.From == "" || !slices.Contains([]string{"", "status", "stop", "stopssh", "start"}, call.Step):
		return call, errors.New("these are not the arguments of one of MHA's scripts: pass them on as they come")
	case call.Step == "":
		call.Step = "report"
	case call.Step == "status":
		call.Kind = ""
	case online:
		call.Kind = model.Switchover
	}
	return call, nil
}

func (a *app) tellOfMHA(ctx context.Context, options map[string]string) error {
	call, err := mhaCall(options)
	if err != nil {
		return err
	}
	daemon, _, err := a.daemon(ctx)
	if err != nil {
		return err
	}
	return daemon.Command(ctx, model.Command{Kind: model.CommandMHA, MHA: call})
}
