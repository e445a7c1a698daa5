package main

import (
	"cmp"
	"io"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

func (a *app) historyCommand() *cobra.Command {
	var asJSON bool
	var since time.Duration
	var filter model.RecordFilter
	cmd := &cobra.Command{
		Use:   "history [NAME]",
		Short: "List findings, events and every action, with its evidence and offsets",
		Long:  "List findings, events and every action, with its evidence and offsets, oldest first. NAME is a connector or a cluster.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				filter.Name = args[0]
			}
			if since != 0 {
				filter.Since = time.Now().Add(-since.Abs())
			}
			return a.control(cmd.Context(), func(daemon *web.Client) error {
				records, err := daemon.History(cmd.Context(), filter)
				if err != nil {
					return err
				} else if asJSON {
					return printJSON(cmd.OutOrStdout(), records)
				}
				return printHistory(cmd.OutOrStdout(), records, filter)
			})
		},
	}
	cmd.Flags().DurationVar(&since, "since", 0, "only what is at most this old, such as 2h")
	cmd.Flags().IntVar(&filter.Limit, "limit", 100, "only the newest `number` of records")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the records as JSON")
	return cmd
}

func printHistory(out io.Writer, records []model.Record, filter model.RecordFilter) error {
	var p page
	switch len(records) {
	case 0:
		p.line("No records of %s.", cmp.Or(filter.Name, "anything"))
	case filter.Limit:
		p.line("(There may be older records; --limit shows more.)")
	}
	for _, r := range records {
		p.line("%s %-8s %s %s: %s", r.Time.UTC().Format("2006-01-02 15:04:05.000Z"), r.Status, r.Code, r.Subject, r.Summary)
		passed := 0
		for _, v := range r.Gates {
			if v.Outcome == model.Pass {
				passed++
			} else {
				p.line("    gate %s, %s: %s", v.Gate, v.Outcome, v.Evidence)
			}
		}
		if passed > 0 {
			p.line("    gates passed: %d of %d", passed, len(r.Gates))
		}
		if r.OffsetBefore != "" {
			p.line("    offset before: %s", r.OffsetBefore)
		}
		if r.OffsetAfter != "" {
			p.line("    offset after:  %s", r.OffsetAfter)
		}
	}
	return p.writeTo(out)
}
