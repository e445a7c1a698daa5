package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
)

// complete teaches every command to complete what its usage line names, and the flag --waive.
func (a *app) complete(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.complete(child)
	}
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = a.completeArgument
	}
	if cmd.Flags().Lookup("waive") != nil {
		var gates []cobra.Completion
		for _, gate := range model.Gates() {
			gates = append(gates, cobra.CompletionWithDesc(string(gate), gateMeaning(gate)))
		}
		_ = cmd.RegisterFlagCompletionFunc("waive", cobra.FixedCompletions(gates, cobra.ShellCompDirectiveNoFileComp)) // the flag is there
	}
}

func (a *app) completeArgument(cmd *cobra.Command, args []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
	takes := func(kinds ...string) bool {
		return len(args) == 0 && slices.ContainsFunc(kinds, func(kind string) bool { return strings.Contains(cmd.Use, kind) })
	}
	if takes("NAME", "CONNECTOR", "CLUSTER", "SUBJECT") {
		report := a.quickReport(cmd.Context())
		for _, c := range report.Connectors {
			if takes("NAME", "CONNECTOR") {
				words = append(words, c.Name)
			}
		}
		for _, c := range report.Clusters {
			if takes("NAME", "CLUSTER") {
				words = append(words, c.Name)
			}
		}
		for _, r := range report.Redis {
			if takes("NAME") {
				words = append(words, r.Name)
			}
		}
		for _, f := range report.Findings {
			if takes("SUBJECT") && (f.Code.NeedsAck() || f.OffersAck()) {
				words = append(words, f.Subject)
			}
		}
		// Shells expand what they are offered.
		words = slices.DeleteFunc(words, func(word string) bool { return model.ShellWord(word) != word })
	}
	if takes("CODE") {
		for _, entry := range model.Catalogue() {
			words = append(words, string(entry.Code))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// quickReport is empty unless the daemon answers at once.
func (a *app) quickReport(ctx context.Context) (report model.Report) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if daemon, err := a.reader(ctx); err == nil {
		report, _ = daemon.Report(ctx)
	}
	return report
}
