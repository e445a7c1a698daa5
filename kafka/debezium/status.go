package debezium

import (
	"cmp"
	"fmt"
	"strings"

	"cdcwatch/kafka/connect"
	"cdcwatch/monitor/model"
)

// Status interprets Connect's status of the connector that has this config.
func (c Config) Status(status connect.Status) model.Status {
	out := model.Status{Connector: model.State(status.Connector.State)}
	trace := status.Connector.Trace
	if len(status.Tasks) > 0 {
		task := status.Tasks[0]
		out.Task, out.Worker, trace = model.State(task.State), task.WorkerID, cmp.Or(task.Trace, trace)
	}
	if out.Failed() {
		out.Cause, out.Incurable = fmt.Sprintf("%.300s", c.Redact(cause(trace))), incurable(trace)
		out.BadHistory = out.Incurable == rebuildHistory
	}
	return out
}

// Version returns the Debezium version that the task runs, or failing that the worker's.
func (c Config) Version(status connect.Status, versions connect.Versions) model.Version {
	for _, task := range status.Tasks {
		if version := model.ParseVersion(task.Version); version.Known() {
			return version
		}
	}
	return model.ParseVersion(cmp.Or(status.Connector.Version, versions.Plugins[c.Class()]))
}

// cause is the first line of the innermost exception.
func cause(trace string) string {
	const marker = "\nCaused by: "
	if at := strings.LastIndex(trace, marker); at >= 0 {
		trace = trace[at+len(marker):]
	}
	line, _, _ := strings.Cut(trace, "\n")
	return cmp.Or(strings.TrimSpace(line), "Connect gives no trace")
}

const rebuildHistory = "Its schema history must be rebuilt."

// incurable returns what to do about a failure that another host would meet as well.
// "Access denied" and "internal schema size" are not among them: grants differ between hosts,
// and so do tables while an unlogged ALTER goes round.
func incurable(trace string) string {
	// An outage of Kafka or a schema registry comes wrapped in the errors below, and passes.
	if strings.Contains(trace, "Caused by: java.net.") || strings.Contains(trace, "No resolvable bootstrap urls") {
		return ""
	}
	for _, known := range []struct{ sign, step string }{
		{"The db history topic", rebuildHistory},
		{"schema isn't known", rebuildHistory},
		{"ParsingException", "Debezium cannot parse a DDL statement. Upgrade it, or skip that statement."},
		{"RecordTooLargeException", "Raise the producer's and the topic's size limits."},
		{"AuthorizationException", "Fix its Kafka ACLs."},
		{"ConfigException", "Fix its config."},
		{"Tolerance exceeded in error handler", "Fix its converter or transforms."},
	} {
		if strings.Contains(trace, known.sign) {
			return known.step
		}
	}
	return ""
}
