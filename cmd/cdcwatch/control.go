package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

// daemon returns a client for the config's control socket. The config is nil for the daemon that --url names,
// and for one that runs on although its config has since been spoilt.
func (a *app) daemon(ctx context.Context) (*web.Client, *configs.Config, error) {
	if a.url == "" {
		config, err := configs.Load(a.configPath)
		if err == nil {
			return web.Controller(config.StateDir), config, nil
		}
		if spoilt, ok := errors.AsType[*configs.Spoilt](err); ok {
			client := web.Controller(spoilt.StateDir)
			if _, silence := client.Report(ctx); silence == nil {
				a.warn("asking the daemon in %s, whose config is no longer valid: see cdcwatch validate", spoilt.StateDir)
				return client, nil, nil
			}
		}
		return nil, nil, err
	}
	token := os.Getenv("CDCWATCH_TOKEN")
	if a.tokenFile != "" {
		var err error
		if token, err = configs.ReadLine(a.tokenFile); err != nil {
			return nil, nil, fmt.Errorf("--token-file: %w", err)
		}
	}
	client, err := web.Remote(a.url, strings.TrimSpace(token))
	return client, nil, err
}

// control runs work against the daemon. When there is none on this host, it runs one for that long,
// which uses the same state and begins no move of its own.
func (a *app) control(ctx context.Context, work func(*web.Client) error) error {
	client, config, err := a.daemon(ctx)
	if err != nil {
		return err
	} else if config == nil {
		return work(client)
	}
	if _, err := client.Report(ctx); err == nil {
		return work(client)
	} else if !absent(err) {
		return err
	}
	if config.HA != nil {
		return errors.New("no daemon runs on this host, and with ha a command does not act by itself: start it, or ask another with --url")
	}
	quiet := slog.New(slog.DiscardHandler)
	config.Listen = ""
	only, err := newShift(config, quiet)
	if err != nil {
		return err
	}
	only.monitor.OrdersOnly()
	var outcome error
	err = serve(ctx, only, quiet, func(*service) { outcome = work(client) })
	if err != nil {
		return err
	}
	a.warn("no daemon is running, so nothing is being watched")
	for _, connector := range only.monitor.Stopped() {
		a.warn("a move has left %s stopped. It goes on when the daemon starts, or with: %s", connector.Name, model.CommandFor(model.CommandMove, connector.Name))
	}
	return outcome
}

// absent reports that no daemon is there, unlike one that is frozen or turns the request down.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// operator names whoever runs the command, also under sudo.
func operator() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	return cmp.Or(os.Getenv("SUDO_USER"), name)
}
