// Command cdcwatch watches which MySQL host each Debezium connector reads, and moves it when that is safe.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"cdcwatch/configs"
	"cdcwatch/monitor"
)

// exitTrouble is for a command that could not do its job: a bad config, or nothing answered.
const exitTrouble = 3

// exitCode is the outcome of a command that did its job, and has said all there is to say.
type exitCode int

func (e exitCode) Error() string { return "exit status " + strconv.Itoa(int(e)) }

func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return exitCode(code)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, newRoot()))
}

func execute(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	} else if err != nil {
		for line := range strings.SplitSeq("cdcwatch: "+err.Error(), "\n") {
			root.PrintErrln(plain(strings.ReplaceAll(line, "\t", "  ")))
		}
		return exitTrouble
	}
	return 0
}

// app holds what every subcommand shares.
type app struct {
	configPath, url, tokenFile string
	// warn prints a line on standard error.
	warn func(format string, args ...any)
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:          "cdcwatch",
		Short:        "Watch which MySQL host each Debezium connector reads, and move it when no row can be lost",
		Version:      version(),
		SilenceUsage: true, SilenceErrors: true,
	}
	a.warn = func(format string, args ...any) { root.PrintErrln(plain("cdcwatch: " + fmt.Sprintf(format, args...))) }
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", defaultConfig(), "the config `file`")
	root.PersistentFlags().StringVar(&a.url, "url", "", "ask the daemon at this `URL`, such as http://ops-1:9877, and read no config")
	root.PersistentFlags().StringVar(&a.tokenFile, "token-file", "", "the `file` with that daemon's api.token; by default $CDCWATCH_TOKEN")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(a.runCommand(), a.checkCommand(), a.statusCommand(), a.preflightCommand(), a.moveCommand(), a.ackCommand(), a.offsetsCommand())
	root.AddCommand(a.initCommand(), a.doctorCommand(), a.explainCommand(), a.validateCommand(), a.notifyCommand(), versionCommand())
	root.AddCommand(a.holdCommand(), a.releaseCommand(), a.historyCommand(), a.mhaHookCommand())
	a.complete(root)
	return root
}

// ownConfig is where init writes: the service's config for root, and otherwise the user's own.
func ownConfig() string {
	dir, err := os.UserConfigDir()
	if err != nil || os.Geteuid() == 0 {
		return configs.SystemPath
	}
	return filepath.Join(dir, "cdcwatch", "cdcwatch.yaml")
}

// defaultConfig is never in the working folder: a config names programs to run, and anybody may have left one there.
func defaultConfig() string {
	if _, err := os.Stat(ownConfig()); err == nil {
		return ownConfig()
	}
	return configs.SystemPath
}

func newMonitor(config *configs.Config, log *slog.Logger) (*monitor.Monitor, error) {
	if err := config.LoadSecrets(); err != nil {
		return nil, err
	}
	return monitor.New(config, log)
}

// looker returns a monitor for single looks. The caller closes it.
func (a *app) looker() (*monitor.Monitor, error) {
	config, err := a.localConfig()
	if err != nil {
		return nil, err
	}
	return newMonitor(config, slog.New(slog.DiscardHandler))
}

// localConfig is for the commands that work without a daemon.
func (a *app) localConfig() (*configs.Config, error) {
	if a.url != "" {
		return nil, errors.New("this command asks no daemon: give --config, not --url")
	}
	return configs.Load(a.configPath)
}

// oneArgument is cobra.ExactArgs(1) with a message that says what is missing.
func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes the name of one %s; see %s --help", cmd.Name(), what, cmd.CommandPath())
		}
		return nil
	}
}
