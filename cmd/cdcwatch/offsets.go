package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/kafka/connect"
	"cdcwatch/kafka/debezium"
	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

func (a *app) offsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offsets",
		Short: "Show, export or restore the offsets and configs that cdcwatch has kept",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("offsets takes show, export or restore; see cdcwatch offsets --help")
		},
	}
	list := func(use, short string, write func(io.Writer, []model.Kept) error) *cobra.Command {
		return &cobra.Command{Use: use + " [CONNECTOR...]", Short: short, RunE: func(cmd *cobra.Command, names []string) error {
			return a.control(cmd.Context(), func(daemon *web.Client) error {
				kept, err := keptOf(cmd.Context(), daemon, names)
				if err != nil {
					return err
				}
				return write(cmd.OutOrStdout(), kept)
			})
		}}
	}
	command := model.Command{Kind: model.CommandRestore}
	restore := &cobra.Command{
		Use:   "restore CONNECTOR",
		Short: "Stop a connector, give it the offset that was kept, and resume it, through the gates",
		Long: "Stop a connector, give it the offset that was kept, and resume it, through the gates.\n\n" +
			"Exit status: 0 restored, 1 not restored, 3 could not ask.",
		Args: oneArgument("connector"),
		RunE: func(cmd *cobra.Command, args []string) error {
			command.Name = args[0]
			return a.control(cmd.Context(), func(daemon *web.Client) error {
				return restoreOffset(cmd.Context(), cmd.OutOrStdout(), daemon, command)
			})
		},
	}
	moveFlags(restore, &command)
	cmd.AddCommand(list("show", "List the kept offsets", showOffsets), list("export", "Print the kept offsets and configs as JSON, without secrets", exportOffsets), restore)
	return cmd
}

func keptOf(ctx context.Context, daemon *web.Client, names []string) ([]model.Kept, error) {
	all, err := daemon.Kept(ctx)
	if err != nil || len(names) == 0 {
		return all, err
	}
	var chosen []model.Kept
	for _, name := range names {
		at := slices.IndexFunc(all, func(k model.Kept) bool { return k.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("nothing is kept of a connector called %q; cdcwatch offsets show lists what is", name)
		}
		chosen = append(chosen, all[at])
	}
	return chosen, nil
}

func showOffsets(out io.Writer, kept []model.Kept) error {
	rows := [][]string{{"CONNECTOR", "READ AT", "OFFSET", "PROBLEM"}}
	for _, k := range kept {
		read, problem := "", k.Lost
		if k.Offset.Exists() {
			read = k.ReadAt.UTC().Format(time.RFC3339)
		}
		if k.Gone {
			problem = "Connect no longer has the connector"
		}
		rows = append(rows, []string{k.Name, read, k.Offset.String(), problem})
	}
	var p page
	p.table(rows)
	return p.writeTo(out)
}

// exported holds the bodies of Connect's POST /connectors and PATCH /connectors/NAME/offsets.
type exported struct {
	Connect   string `json:"connect"`
	Connector struct {
		Name         string            `json:"name"`
		Config       map[string]string `json:"config"`
		InitialState model.State       `json:"initial_state"`
	} `json:"connector"`
	Offsets []connect.Offset `json:"offsets"`
	ReadAt  time.Time        `json:"read_at,omitzero"`
}

func exportOffsets(out io.Writer, kept []model.Kept) error {
	all := make([]exported, len(kept))
	for i, k := range kept {
		e := &all[i]
		e.Connect, e.Connector.Name = k.ID.Split()
		e.Connector.Config, e.Connector.InitialState, e.Offsets = k.Config, model.Stopped, []connect.Offset{}
		if k.Offset.Exists() {
			offset, err := debezium.EncodeOffset(k.Offset)
			if err != nil {
				return fmt.Errorf("%s: %w", k.Name, err)
			}
			e.Offsets, e.ReadAt = append(e.Offsets, offset), k.ReadAt
		}
	}
	return printJSON(out, all)
}

func restoreOffset(ctx context.Context, out io.Writer, daemon *web.Client, command model.Command) error {
	kept, err := keptOf(ctx, daemon, []string{command.Name})
	switch {
	case err != nil:
		return err
	case !kept[0].Offset.Exists():
		return fmt.Errorf("no offset of %q has been kept", command.Name)
	}
	if listed, err := awaitListed(ctx, daemon, command.Name); err != nil {
		return err
	} else if listed.Name == "" {
		return fmt.Errorf("%q is not in Connect: first create it, stopped, from what cdcwatch offsets export prints", command.Name)
	}
	if err := say(out, "%s: going back to %s, of %s", command.Name, kept[0].Offset, kept[0].ReadAt.UTC().Format(time.RFC3339)); err != nil {
		return err
	}
	return move(ctx, out, daemon, command)
}
