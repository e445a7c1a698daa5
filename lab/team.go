package lab

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// BrokersYAML names the lab's brokers, as a key of a config.
func (l *Lab) BrokersYAML() string {
	return `brokers: ["` + strings.Join(l.brokerAddresses(), `", "`) + `"]`
}

// Team gives daemons the first one's webhook, and an ha section with those keys, in flow style.
func Team(keys string, daemons ...*Watch) error {
	for i, w := range daemons {
		config, err := os.ReadFile(w.Config)
		if err != nil {
			return err
		}
		text := strings.ReplaceAll(string(config), w.Webhook.URL, daemons[0].Webhook.URL)
		if w.Name = fmt.Sprintf("ops-%d", i+1); w.Webhook != daemons[0].Webhook {
			w.Webhook.Close()
			w.Webhook = daemons[0].Webhook
		}
		if err := os.WriteFile(w.Config, fmt.Appendf(nil, "%s\nha: {name: %s, %s}\n", text, w.Name, keys), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// WaitOwner waits until all the daemons are up, and agree on which of them owns a loop such as cluster/orders.
func WaitOwner(ctx context.Context, key string, daemons ...*Watch) (owner *Watch, err error) {
	err = Until(ctx, "an owner of "+key, func() (bool, error) {
		owner = nil
		for _, w := range daemons {
			report, err := w.Report(ctx)
			if err != nil {
				return false, err
			}
			at := slices.IndexFunc(daemons, func(other *Watch) bool {
				return slices.ContainsFunc(report.HA.Daemons, func(d model.DaemonReport) bool {
					return d.Name == other.Name && !d.Down && slices.Contains(d.Owns, key)
				})
			})
			if report.HA.Problem != "" || len(report.HA.Daemons) < len(daemons) || at < 0 || owner != nil && owner != daemons[at] {
				return false, fmt.Errorf("%s sees %+v", w.Name, *report.HA)
			}
			owner = daemons[at]
		}
		return true, nil
	})
	return owner, err
}
