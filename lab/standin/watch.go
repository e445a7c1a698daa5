package standin

import (
	"fmt"
	"strings"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// Config is the least that has cdcwatch watch the fleet, for lab.NewWatch.
func (f *Fleet) Config() string {
	var config strings.Builder
	fmt.Fprintf(&config, "dns: {servers: [%q]}\nconnect: [{name: main, urls: [%q]}]\nclusters:\n", f.DNS.Address, f.Connect.URL)
	for _, c := range f.Clusters {
		fmt.Fprintf(&config, "  - {name: %s, master: \"%s:%s\", replica: %s, user: %s, password: %s}\n", c.Name, c.MasterName, c.Port, c.ReplicaName, lab.MonitorUser, lab.MonitorPassword)
	}
	return config.String()
}

// Amiss is nil when a status document shows all of the fleet at work: each connector on its host with
// its offset and its gates passed, each topic watched, and no finding.
func (f *Fleet) Amiss(report model.Report) error {
	if err := f.Err(); err != nil {
		return err
	} else if len(report.Findings) > 0 {
		return fmt.Errorf("there are %d findings, such as %+v", len(report.Findings), report.Findings[0])
	} else if len(report.Connectors) != len(f.connectors) {
		return fmt.Errorf("%d of %d connectors are shown", len(report.Connectors), len(f.connectors))
	} else if len(report.Kafka) != 1 || report.Kafka[0].Topics != len(f.broker.topics) || report.Kafka[0].Unwitnessed > 0 {
		return fmt.Errorf("not all of %d topics are watched: %+v", len(f.broker.topics), report.Kafka)
	}
	attached := map[string]string{}
	for _, c := range f.Clusters {
		c.change(func() {
			for _, k := range c.connectors {
				attached[k.name] = k.thread.host.port.address
			}
		})
	}
	for _, c := range report.Connectors {
		// An offset that arrives during a look can be newer than that look's reading of the host.
		blocker, blocked := c.Gates.Blocker()
		if blocker.Gate == model.GateLag && blocker.Outcome == model.Wait {
			blocked = false
		}
		if blocked || len(c.Gates) == 0 || c.Offset == "" || c.Attached == nil || *c.Attached != attached[c.Name] {
			return fmt.Errorf("%s reads %s, and is shown as %+v", c.Name, attached[c.Name], c)
		}
	}
	return nil
}
