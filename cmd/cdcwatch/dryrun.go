package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"cdcwatch/monitor/model"
)

// rehearse asks the daemon if it can, since that remembers what a single look cannot know.
func (a *app) rehearse(ctx context.Context, out io.Writer, command model.Command) error {
	daemon, config, err := a.daemon(ctx)
	if err != nil {
		return err
	}
	command.DryRun = true
	var c model.ConnectorReport
	look, alone := daemon.Report, false
	if _, err := daemon.Report(ctx); err != nil && config != nil {
		m, err := a.looker()
		if err != nil {
			return err
		}
		defer m.Close()
		m.Suppose(command)
		look, alone = func(ctx context.Context) (model.Report, error) { return m.Look(ctx), ctx.Err() }, true
	} else if c, err = awaitListed(ctx, daemon, command.Name); err != nil {
		return err
	} else if err := daemon.Command(ctx, command); err != nil {
		return err
	}
	earlier := cmp.Or(c.DryRun, &model.Rehearsal{}).Asked
	code, err := patiently(func() (int, error) {
		report, err := look(ctx)
		if err == nil {
			c, err = findConnector(report, command.Name)
		}
		if err == nil && (c.DryRun == nil || c.DryRun.Asked.Equal(earlier)) {
			err = errors.New("the daemon did not answer the dry run")
		}
		if err != nil {
			return 0, err
		}
		return verdictCode(c.DryRun.Gates), nil
	})
	if err != nil {
		return err
	}
	if c.State == model.Paused {
		return errors.Join(say(out, "NOT YET: %s is paused; resume it first, or stop it", c.Name), exitWith(1))
	}
	var p page
	p.line("%s: moving %s to %s", verdictWord(c.DryRun.Gates), c.Name, strings.Join(c.Landing, " or "))
	if p.verdicts(c.DryRun.Gates); c.DryRun.Repair != "" && code == 0 {
		p.line("  Its config would get a new history topic, because %s.", c.DryRun.Repair)
	}
	if alone && code != 0 {
		p.line("The daemon could not be asked. The move itself uses what that has stored, and may know more.")
	}
	return errors.Join(p.writeTo(out), exitWith(code))
}
