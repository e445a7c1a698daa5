// Package metrics shows the daemon's status to Prometheus. Everything is worked out at the scrape,
// so a series ends with what it describes. No label holds a message, an offset or a topic.
package metrics

import (
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"cdcwatch/monitor/model"
)

// Source is what the metrics describe.
type Source interface {
	Report() model.Report
	Tallies() map[model.Tally]uint64
	Alive() error
}

// Handler serves the metrics.
func Handler(source Source, log *slog.Logger) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{source}, collectors.NewBuildInfoCollector(), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// One bad series must not take the alerts on all others with it.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)})
}

type collector struct{ Source }

// Describe names nothing, which lets each metric be declared where it is filled.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s, report := scrape(out), c.Report()
	s.gauge("healthy", "Whether all of the daemon's loops turn, as /healthz says.")(flag(c.Alive() == nil))
	s.gauge("holds", "Holds in force.")(float64(len(report.Holds)))
	s.findings(report)
	s.tallies(report, c.Tallies())
	s.clusters(report.Clusters)
	s.connectors(report)
	s.kafka(report.Kafka)
	s.redis(report.Redis)
	s.receivers(report.Receivers)
	s.daemons(report.HA)
}

type scrape chan<- prometheus.Metric

// family adds one series to a metric.
type family func(value float64, labels ...string)

func (s scrape) gauge(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s scrape) counter(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, name, help, labels)
}

func (s scrape) family(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc("cdcwatch_"+name, help, labels, nil)
	return func(value float64, labels ...string) {
		for i, label := range labels {
			labels[i] = strings.ToValidUTF8(label, "\uFFFD")
		}
		s <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
