package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cdcwatch/monitor/model"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain NAME|CODE",
		Short: "Say why a connector is believed to be where it is, or what a finding means",
		Long: "With a connector's name, say why it is believed to be where it is, and give every gate's verdict on a move.\n" +
			"With a cluster's, or any other subject of a finding, show what is known of that.\n" +
			"It asks the daemon, and without one takes a single look.\n\n" +
			"With a finding's code, print its runbook entry. For a connector that is named like a code, give CONNECT/NAME.",
		Args: oneArgument("connector, cluster or finding"),
		RunE: func(cmd *cobra.Command, args []string) error {
			p := pageFor(cmd.OutOrStdout())
			if entry := model.Code(strings.ToLower(args[0])).Entry(); entry.Meaning != "" {
				p.marked(entry.Severity.Level(), string(entry.Code), "(%s)", entry.Kind())
				p.line("%s", entry.Meaning)
				p.line("Next step: %s", entry.NextStep)
				if redis := entry.Code.ForRedis(); redis != "" {
					p.line("For a Redis name: %s", redis)
				}
				return p.writeTo(cmd.OutOrStdout())
			}
			report, alone, err := a.askOrLook(cmd.Context())
			if err != nil {
				return fmt.Errorf("%q is no finding's code, and it cannot be looked up as a name: %w", args[0], err)
			}
			if err := p.explain(report, args[0]); err != nil {
				return err
			}
			if alone {
				p.line("")
				p.line("This was a single look, as no daemon answers. A daemon remembers, and may know more.")
			}
			return p.writeTo(cmd.OutOrStdout())
		},
	}
}

func (a *app) askOrLook(ctx context.Context) (report model.Report, alone bool, err error) {
	daemon, err := a.reader(ctx)
	if err != nil {
		return report, false, err
	}
	if report, err = daemon.Report(ctx); err == nil || a.url != "" {
		return report, false, err
	}
	m, err := a.looker()
	if err != nil {
		return report, true, err
	}
	defer m.Close()
	return m.Look(ctx), true, ctx.Err()
}

func (p *page) explain(report model.Report, name string) error {
	about := func(f model.Finding) bool { return f.Subject == name || f.Cluster == name }
	if at := slices.IndexFunc(report.Connectors, func(c model.ConnectorReport) bool { return c.Name == name || string(c.ID) == name }); at >= 0 {
		c := report.Connectors[at]
		about = func(f model.Finding) bool { return f.Subject == c.Name || f.Subject == c.Cluster }
		p.explainConnector(report, c)
	} else if at := slices.IndexFunc(report.Clusters, func(c model.ClusterReport) bool { return c.Name == name }); at >= 0 {
		p.hosts(report.Clusters[at : at+1])
		p.connectors(slices.DeleteFunc(report.Connectors, func(c model.ConnectorReport) bool { return c.Cluster != name }), report.Time)
		p.holds(report.Holds.Over(report.Time, name))
	} else if at := slices.IndexFunc(report.Redis, func(r model.RedisReport) bool { return r.Name == name }); at >= 0 {
		p.redis(report.Redis[at : at+1])
		p.holds(report.Holds.Over(report.Time, name))
	} else if !slices.ContainsFunc(report.Findings, about) {
		if meaning := gateMeaning(model.Gate(name)); meaning != "" {
			p.line("%s is a gate, which asks before each move: %s", name, meaning)
			return nil
		}
		hint := "cdcwatch status lists the names"
		if at := slices.IndexFunc(report.Findings, func(f model.Finding) bool { return f.Code == model.CannotObserve }); at >= 0 {
			hint = "it may be out of sight: " + report.Findings[at].Summary
		}
		return fmt.Errorf("%q is no known connector, cluster or finding's code; %s", name, hint)
	}
	p.findings(slices.DeleteFunc(report.Findings, func(f model.Finding) bool { return !about(f) }))
	return nil
}

func (p *page) explainConnector(report model.Report, c model.ConnectorReport) {
	if c.Cluster == "" {
		p.line("%s is %s and dials %s. It is not watched.", c.Name, c.State, c.Dials)
		p.line("")
		return
	}
	p.line("%s is %s, in the cluster %s, in mode %s.", c.Name, c.State, c.Cluster, c.Mode)
	p.line("")
	p.line("%s", whereabouts(c))
	if len(c.Landing) == 0 {
		p.line("It dials %s, which leads to no known host now.", c.Dials)
	} else {
		p.line("It dials %s, which now leads to %s. A move can send it only there.", c.Dials, withRoles(report, c.Landing))
	}
	p.line("Its policy is %s: it belongs on %s.", c.Policy, policyMeaning(c.Policy))
	if c.Offset != "" {
		p.line("Its committed offset is %s.", c.Offset)
	}
	if c.Lag != nil {
		p.line("Its lag is %s.", lag(c.Lag, report.Time))
	}
	if c.LastMove != nil {
		p.line("Its last move ended %s: %s.", ago(c.LastMove.Time, report.Time), c.LastMove.Summary)
	}
	if c.Move != "" {
		p.line("A move is under way: %s.", moveState(c))
	}
	p.line("")
	if len(c.Gates) > 0 {
		p.line("A move now: %s", verdictWord(c.Gates))
	}
	for _, v := range c.Gates {
		p.gate(v)
	}
	if c.Restraint != nil {
		p.line("However safe, a move would be kept back:")
		p.gate(*c.Restraint)
	}
	p.line("")
}

func (p *page) gate(v model.Verdict) {
	p.WriteString("  ")
	p.marked(verdictCode(model.Verdicts{v}), fmt.Sprintf("%-7s", v.Outcome), "%-15s  %s", v.Gate, cmp.Or(v.Evidence, gateMeaning(v.Gate)))
	if v.Outcome.Blocks() && v.NextStep != "" {
		p.line("%27snext: %s", "", v.NextStep)
	}
}

// withRoles reads "10.0.0.11:3306 (replica)".
func withRoles(report model.Report, addresses []string) string {
	var hosts []string
	for _, cluster := range report.Clusters {
		for _, h := range cluster.Hosts {
			if slices.Contains(addresses, h.Address) {
				hosts = append(hosts, fmt.Sprintf("%s (%s)", h.Address, h.Role))
			}
		}
	}
	return strings.Join(hosts, " and ")
}
