// Package doctor words what a look has found as checks, each with its fix. It does no I/O.
package doctor

import (
	"fmt"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// WithFindings adds the findings to the checks, but for those that only sum up checks which did not pass.
func WithFindings(checks []model.Check, findings []model.Finding) []model.Check {
	summaries := []model.Code{model.CannotObserve, model.HostUnreachable, model.MissingGrant, model.HealUnavailable, model.TopicsUnwatched}
	failed := map[string]bool{}
	for _, c := range checks {
		failed[c.Subject] = failed[c.Subject] || c.Grade == model.Amiss
	}
	for _, f := range findings {
		grade := model.Amiss
		if f.Severity == model.Info {
			grade = model.Tip
		}
		told := failed[f.Subject] && f.Severity != model.Critical || slices.ContainsFunc(checks, func(c model.Check) bool { return c.Subject == f.Subject && c.Fix == f.NextStep })
		if !told || !slices.Contains(summaries, f.Code) {
			checks = append(checks, grade.About(f.Subject, "%s: %s", f.Code, f.Summary).Then(f.NextStep))
		}
	}
	return checks
}

// Name checks that a name of the config resolves.
func Name(subject, name string, answer model.Fact[model.Resolution]) model.Check {
	switch {
	case answer.Known():
		return model.Fine.About(subject, "%s leads to %s", name, strings.Join(answer.Value.Addresses, ", "))
	case answer.Fault != nil && answer.Fault.Alive():
		return model.Amiss.About(subject, "%s does not resolve: %s", name, answer.Why()).Then("Correct the name, or set dns.servers to the servers that the Connect workers use.")
	}
	return model.Amiss.About(subject, "no DNS server answers for %s: %s", name, answer.Why()).Then("Check dns.servers, or without that key this host's resolver.")
}

// cure is the fix for the faults whose text has any of the signs.
type cure struct {
	signs []string
	fix   string
}

func cureFor(fault *model.Fault, cures ...cure) string {
	for _, c := range cures {
		if slices.ContainsFunc(c.signs, func(sign string) bool { return strings.Contains(fault.Text, sign) }) {
			return c.fix
		}
	}
	switch fault.Kind {
	case model.Refused:
		return "Check the address and the port, and that the server runs."
	case model.Silent:
		return "Check that the server runs, and that the firewalls let this host reach its port."
	}
	return "Read that server's log."
}

func certificates(key string) cure {
	return cure{[]string{"certificate"}, fmt.Sprintf("Set %s.ca_file to the authority that signed the server's certificate, and server_name if that names another host. "+
		"If the server wants a certificate too, set cert_file and key_file.", key)}
}

// Account gives the statements that make cdcwatch's MySQL user.
func Account(user string, mariaDB bool) string {
	account, grants := "'"+strings.NewReplacer(`\`, `\\`, "'", "''").Replace(user)+"'@'%'", "PROCESS, REPLICATION CLIENT, REPLICATION SLAVE, REFERENCES"
	if mariaDB {
		grants += ", SLAVE MONITOR"
	}
	return fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '...'; GRANT %[2]s ON *.* TO %[1]s;", account, grants)
}

// Login says why MySQL servers cannot be read, and what cures that.
func Login(subject string, addresses []string, fault *model.Fault, user string, mariaDB bool) model.Check {
	text, grant, lacksGrant := strings.Cut(fault.Text, "; run on the master: ")
	check := model.Amiss.About(subject, "%s cannot be read: %s", strings.Join(addresses, ", "), text)
	if lacksGrant {
		return check.Then("Run on the master: " + grant + ";")
	}
	return check.Then(cureFor(fault, certificates("the cluster's tls"),
		cure{[]string{"Error 1045", "Error 1130", "Error 1698"}, "Check the cluster's user and password, and its tls if the account requires that. To make the account, run on the master: " + Account(user, mariaDB)},
		cure{[]string{"Error 3159"}, "Add tls to the cluster, with ca_file if the system does not trust its certificate."},
		cure{[]string{"does not support TLS"}, "Turn TLS on in that server, or take tls out of the cluster."},
		cure{[]string{"Error 1129"}, "Run there: mysqladmin flush-hosts"},
		cure{[]string{"Error 1040", "Error 1203", "Error 1226"}, "Raise max_connections, or the account's limit that the error names."},
		cure{[]string{"Error 1820", "Error 1862"}, "The password has expired. Set a new one with ALTER USER."},
		cure{[]string{"Error 3118", "Error 4151"}, "Unlock the account with ALTER USER and ACCOUNT UNLOCK."}))
}

// Password points out what nobody can see in a file, and is sent all the same.
func Password(subject, password string) []model.Check {
	if password == strings.TrimSpace(password) {
		return nil
	}
	return []model.Check{model.Tip.About(subject, "the password begins or ends with a space, which counts as part of it").Then("Take the space out, unless it is meant.")}
}

// WorkerFix says what to do when a Connect URL gives no list of connectors.
func WorkerFix(fault *model.Fault) string {
	return cureFor(fault, certificates("tls"),
		cure{[]string{"HTTP 401", "HTTP 403"}, "Set user and password_file, or token_file, to a login that may list connectors."},
		cure{[]string{"HTTP response to HTTPS"}, "Start the URL with http://."},
		cure{[]string{"malformed HTTP", "HTTP 400", "EOF"}, "If the worker uses TLS, start the URL with https://."},
		cure{[]string{"no such host"}, "Correct the URL. Its name goes to this host's resolver, not to dns.servers."},
		cure{[]string{"HTTP 30", "HTTP 404", "not the JSON"}, "Give the root of the worker's REST API, usually on port 8083. Redirects are not followed."})
}

// Worker is what one URL of a Connect cluster has answered.
type Worker struct {
	URL, Version, KafkaCluster string
	Connectors                 int
	Fault                      *model.Fault
}

// Workers checks each URL of a Connect cluster.
func Workers(subject string, workers []Worker) (checks []model.Check) {
	var first Worker
	for _, w := range workers {
		if first.KafkaCluster == "" {
			first = w
		}
		check := model.Fine.About(subject, "%s is Connect %s, and lists %d connectors", w.URL, model.ParseVersion(w.Version), w.Connectors)
		switch {
		case w.Fault != nil:
			check = model.Amiss.About(subject, "%s", w.Fault).Then(WorkerFix(w.Fault))
		case w.KafkaCluster != "" && w.KafkaCluster != first.KafkaCluster:
			check = model.Amiss.About(subject, "%s uses another Kafka cluster than %s", w.URL, first.URL).Then("Give each Connect cluster an entry of its own under connect.")
		case model.ParseVersion(w.Version).Before(3, 6):
			check = model.Tip.About(subject, "%s is Connect %s, which cannot edit offsets, so few moves can be made safe", w.URL, w.Version).Then("Upgrade Connect to 3.6 or later.")
		}
		checks = append(checks, check)
	}
	return checks
}

// Broker checks that a broker answers.
func Broker(subject, section, address string, pulse model.Fact[model.Roster]) model.Check {
	if pulse.Fault == nil {
		return model.Fine.About(subject, "the broker %s answers", address)
	}
	listener := fmt.Sprintf("Set %[1]s.brokers to a listener that this host can reach, with %[1]s.tls and %[1]s.sasl as that listener requires.", section)
	return model.Amiss.About(subject, "the broker %s does not answer: %s", address, pulse.Fault).Then(cureFor(pulse.Fault, certificates(section+".tls"),
		cure{[]string{"SASL", "sasl"}, fmt.Sprintf("Check %[1]s.sasl, %[1]s.user and the password.", section)}, cure{[]string{""}, listener}))
}
