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
	"cdcwatch/web"
)

// daemon returns a client for the daemon that --url names, with no config, or else for the config's control socket.
func (a *app) daemon() (*web.Client, *configs.Config, error) {
	if a.url == "" {
		config, err := configs.Load(a.configPath)
		if err != nil {
			return nil, nil, err
		}
		return web.Controller(config.StateDir), config, nil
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
	client, config, err := a.daemon()
	if err != nil {
		return err
	} else if config == nil {
		return work(client)
	}
	if _, err := client.Report(ctx); err == nil {
		return work(client)
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ECONNREFUSED) {
		return err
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
	return cmp.Or(err, outcome)
}

// operator names whoever runs the command, also under sudo.
func operator() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	return cmp.Or(os.Getenv("SUDO_USER"), name)
}
