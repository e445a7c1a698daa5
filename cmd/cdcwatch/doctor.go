package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

const thisHost = "this host"

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try every name, login, grant, version and endpoint, and print the fixes",
		Long: "Try every name, login, grant, version and endpoint, print the fixes, and say what would make failovers safer.\n" +
			"It needs no daemon, changes nothing, and sends nothing to receivers. Run it as the daemon's user.\n\n" +
			"Exit status: 0 nothing but tips, 1 something to fix, 3 bad config.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, m, err := a.validated()
			if err != nil {
				return err
			}
			defer m.Close()
			checks := append(checkThisHost(cmd.Context(), config), m.Doctor(cmd.Context())...)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), checks)
			} else {
				err = printChecks(cmd.OutOrStdout(), checks)
			}
			if err == nil && slices.ContainsFunc(checks, func(c model.Check) bool { return c.Grade == model.Amiss }) {
				return exitWith(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}

// printChecks puts the failures last, where a terminal still shows them.
func printChecks(out io.Writer, checks []model.Check) error {
	p, counts := pageFor(out), map[model.Grade]int{}
	for level, grade := range []model.Grade{model.Fine, model.Tip, model.Amiss} {
		for _, c := range checks {
			if c.Grade != grade {
				continue
			}
			counts[grade]++
			if p.marked(level, fmt.Sprintf("%-4s", strings.ToUpper(string(grade))), "%s: %s", c.Subject, c.Summary); c.Fix != "" {
				p.line("     fix: %s", c.Fix)
			}
		}
		if counts[grade] > 0 {
			p.line("")
		}
	}
	p.line("Passed: %d. Tips: %d. To fix: %d. Receivers are tried by cdcwatch notify --test.", counts[model.Fine], counts[model.Tip], counts[model.Amiss])
	return p.writeTo(out)
}

func checkThisHost(ctx context.Context, config *configs.Config) []model.Check {
	_, err := web.Controller(config.StateDir).Report(ctx)
	if errors.Is(err, fs.ErrPermission) {
		_, err = web.Reader(config.Listen).Report(ctx)
	}
	if err == nil {
		return []model.Check{model.Fine.About(thisHost, "the daemon runs, and holds %s", config.StateDir)}
	}
	if errors.Is(err, web.ErrStuck) {
		return []model.Check{model.Amiss.About(thisHost, "%s", err).Then("Read its log, and restart it. Its moves and holds are stored.")}
	}
	state, listen := model.Fine.About(thisHost, "state_dir %s can be written", config.StateDir), model.Fine.About(thisHost, "listen %s is free", config.Listen)
	if err := writable(filepath.Join(config.StateDir, "state.db")); err != nil {
		state = model.Amiss.About(thisHost, "state_dir cannot be written: %s", err).
			Then(`Run this as the daemon's user, set another state_dir, or run: sudo install -d -m 750 -o "$USER" ` + model.ShellWord(config.StateDir))
	}
	if err := listenable(ctx, config.Listen); err != nil {
		listen = model.Amiss.About(thisHost, "%s", err).Then("Set listen to a free port of an address that this host has.")
	}
	return []model.Check{state, listen}
}

// writable asks about the path or, if that is yet to be made, the nearest folder above it. It makes nothing.
func writable(path string) error {
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		return writable(filepath.Dir(path))
	}
	return os.NewSyscallError(path, err)
}

func listenable(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
