package monitor

import (
	"context"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// gatherReaders gives the config's other binlog readers the facts of a connector. Nothing says that they are not running.
func (c *cluster) gatherReaders() (readers []*model.ConnectorFacts) {
	for i := range c.readers {
		r := &c.readers[i]
		s := c.stateOf(model.NewConnectorID("", r.Name))
		var answer model.Resolution
		if name := c.hosts.names[r.Dials]; name != nil {
			answer = name.latest().Value
		}
		if s.reader = r; s.facts.Via == "" {
			_, s.facts.Via = rules.Match(r.Dials, answer, []rules.Territory{{Policy: c.hosts.policy}})
		}
		s.facts.Name, s.facts.User, s.facts.Dials = r.Name, r.User, r.Dials
		s.facts.Policy = model.ConnectorPolicy{Mode: r.Mode, Attach: r.Attach, Waive: r.Waive, NameCache: *r.NameCache, Managed: true, WatchOnly: len(r.Restart) == 0}
		s.facts.Status = model.Fact[model.Status]{Value: model.Status{Connector: model.Running, Task: model.Running}, At: time.Now()}
		readers = append(readers, &s.facts)
	}
	return readers
}

// runProgram runs a hook or a reader's restart command, and returns what records the outcome.
func (m *Monitor) runProgram(ctx context.Context, call model.HookCall, reader *configs.Reader) func(*connectorState) {
	args, timeout := m.config.Hooks.BeforeMove, m.config.Hooks.Timeout
	switch call.Event {
	case model.AfterMove:
		args = m.config.Hooks.AfterMove
	case model.RestartReader:
		args, timeout = reader.Restart, reader.Timeout
	}
	outcome := timed(func() (model.HookEvent, error) {
		if len(args) == 0 {
			return call.Event, &model.Fault{Kind: model.Rejected, Text: "the command has left the config"}
		} else if err := m.config.Program(args, timeout).Run(ctx, call); err != nil {
			return call.Event, &model.Fault{Kind: model.Rejected, Text: err.Error()}
		}
		return call.Event, nil
	})
	return func(s *connectorState) {
		switch {
		case ctx.Err() != nil: // it was cut short, and the next monitor takes it up
		case call.Event == model.RestartReader:
			s.facts.Reply, s.facts.Writing = model.Fact[struct{}]{At: outcome.At, Took: outcome.Took, Fault: outcome.Fault}, false
		default:
			s.facts.Hook = outcome
		}
	}
}
