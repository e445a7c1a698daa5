package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"

	"cdcwatch/kafka/broker"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/doctor"
)

// Doctor takes one look, and lists all that it has tried and found.
func (m *Monitor) Doctor(ctx context.Context) (checks []model.Check) {
	report := m.Look(ctx)
	for _, c := range m.connects {
		checks = slices.Concat(checks, doctor.Workers(c.settings.Name, c.askEachWorker(ctx)), c.watch.checkup())
	}
	for _, c := range m.clusters {
		checks = append(checks, c.decision.Load().Checkup(c.hosts.login.User)...)
		checks = append(checks, doctor.Password(c.hosts.policy.Name, c.hosts.login.Password)...)
	}
	for _, w := range m.redis {
		checks = append(checks, w.checkup()...)
	}
	return doctor.WithFindings(append(checks, m.askHABrokers(ctx)...), report.Findings)
}

// askHABrokers only logs in. It joins no group, and creates no topic.
func (m *Monitor) askHABrokers(ctx context.Context) (checks []model.Check) {
	ha := m.config.HA
	if ha == nil {
		return nil
	}
	access, err := ha.Access()
	for _, address := range ha.Brokers {
		link := broker.NewLink(address, access)
		checks = append(checks, doctor.Broker("ha", "ha", address, timed(func() (model.Roster, error) {
			if err != nil {
				return model.Roster{}, err
			}
			return link.Roster(ctx)
		})))
		link.Close()
	}
	return checks
}

// askEachWorker goes further than a look, which stops at the first URL that answers.
func (c *connectCluster) askEachWorker(ctx context.Context) []doctor.Worker {
	clients := c.client.Apart()
	workers := make([]doctor.Worker, len(clients))
	var all sync.WaitGroup
	for i, client := range clients {
		all.Go(func() {
			connectors, err := client.List(ctx)
			if workers[i] = (doctor.Worker{URL: c.settings.URLs[i], Connectors: len(connectors), Fault: model.FaultOf(err)}); err == nil {
				versions, _ := client.Versions(ctx) // they are then shown as unknown
				workers[i].Version, workers[i].KafkaCluster = versions.Connect, versions.KafkaCluster
			}
		})
	}
	all.Wait()
	return workers
}

func (w *kafkaWatch) checkup() (checks []model.Check) {
	subject := w.policy.Connect + "/kafka"
	for _, address := range slices.Sorted(maps.Keys(w.pulses)) {
		checks = append(checks, doctor.Broker(subject, "kafka", address, w.pulses[address].latest()))
	}
	if report := w.decision.Load().Report; report.Topics > 0 {
		checks = append(checks, model.Fine.About(subject, "%d topics are watched", report.Topics))
	}
	return checks
}
