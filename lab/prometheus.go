package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"cdcwatch/lab/install"
)

const (
	prometheusConfig = `global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yml]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: mysql, static_configs: [{targets: [%s]}]}]
`
	prometheusRules = `  - name: copy%[1]d
    rules:
      - alert: master_down
        expr: mysql_up == 0 and on(instance) last_over_time(mysql_global_variables_read_only[1m]) == 0
        labels: {copy: "%[1]d"}
      - alert: drift
        expr: mysql_info_schema_processlist_processes_by_user{mysql_user=%[2]q} > 0 and on(instance) mysql_global_variables_read_only == 1
        labels: {copy: "%[1]d"}
`
	alertmanagerConfig = `route: {receiver: ops, group_by: [alertname, copy], group_wait: 0s, group_interval: 250ms}
receivers: [{name: ops, webhook_configs: [{url: %q}]}]
`
)

// Prometheus is the usual way to watch a cluster, tuned for speed: the server, an exporter for each host, and
// Alertmanager. It raises master_down and drift.
type Prometheus struct {
	// Webhook gets Alertmanager's posts.
	Webhook *Webhook

	cluster             *Cluster
	dir                 string
	alertmanagerAddress string
	alertmanager        *process
	others              Meter
}

// StartPrometheus watches the cluster and a connector on its master name, until the cluster is closed.
// Each copy of the rules has its number as the label "copy", and its own fixed delay after the scrape.
func (c *Cluster) StartPrometheus(ctx context.Context, connector *Connector, copies int) (p *Prometheus, err error) {
	p = &Prometheus{cluster: c, alertmanagerAddress: FreeAddress()}
	if p.dir, err = os.MkdirTemp(c.dir, "prometheus"); err != nil {
		return nil, err
	}
	if p.Webhook, err = StartWebhook(); err != nil {
		return nil, err
	}
	c.parts.add(p.Webhook.Close)
	var targets []string
	for _, host := range c.Hosts {
		address := FreeAddress()
		if err := p.startExporter(ctx, host, address); err != nil {
			return nil, err
		}
		targets = append(targets, fmt.Sprintf("%q", address))
	}
	rules := "groups:\n"
	for i := range copies {
		rules += fmt.Sprintf(prometheusRules, i, connector.User)
	}
	err = errors.Join(
		replaceFile(p.path("rules.yml"), rules),
		replaceFile(p.path("prometheus.yml"), fmt.Sprintf(prometheusConfig, p.alertmanagerAddress, strings.Join(targets, ", "))),
		replaceFile(p.path("alertmanager.yml"), fmt.Sprintf(alertmanagerConfig, p.Webhook.URL)),
	)
	if err != nil {
		return nil, err
	}
	if err := p.RenewAlertmanager(ctx); err != nil {
		return nil, err
	}
	return p, p.startServer(ctx)
}

func (p *Prometheus) path(name string) string { return filepath.Join(p.dir, name) }

// start runs a program that listens on address, and waits until it serves a path.
func (p *Prometheus) start(ctx context.Context, name, address, path string, program install.Program, args ...string) (*process, error) {
	started, err := startProcess(name, p.path(name+".log"), program, append(args, "--web.listen-address="+address)...)
	if err != nil {
		return nil, err
	}
	p.cluster.parts.add(started.kill)
	return started, started.waitReady(ctx, func() error {
		_, err := getText(ctx, address, path)
		return err
	})
}

func getText(ctx context.Context, address, path string) (string, error) {
	return (&Watch{URL: "http://" + address + "/"}).Get(ctx, path)
}

func (p *Prometheus) startExporter(ctx context.Context, host *Host, address string) error {
	program, err := p.cluster.lab.cache.MySQLExporter(ctx)
	if err != nil {
		return err
	}
	program.Env = []string{fmt.Sprintf("DATA_SOURCE_NAME=%s:%s@(%s)/", MonitorUser, MonitorPassword, host)}
	// That leaves the process list, the global variables and the replica status.
	started, err := p.start(ctx, "exporter-"+host.IP, address, "metrics", program,
		"--collect.info_schema.processlist", "--no-collect.global_status", "--no-collect.info_schema.innodb_cmp",
		"--no-collect.info_schema.innodb_cmpmem", "--no-collect.info_schema.query_response_time")
	p.others = append(p.others, started)
	return err
}

func (p *Prometheus) startServer(ctx context.Context) error {
	program, err := p.cluster.lab.cache.Prometheus(ctx)
	if err != nil {
		return err
	}
	address := FreeAddress()
	// A resolved alert that was sent again would undo RenewAlertmanager.
	server, err := p.start(ctx, "prometheus", address, "-/ready", program,
		"--config.file="+p.path("prometheus.yml"), "--storage.tsdb.path="+p.path("data"), "--rules.alert.resend-delay=1h")
	if err != nil {
		return err
	}
	p.others = append(p.others, server)
	return server.waitReady(ctx, func() error {
		hosts, hostsErr := getText(ctx, address, "api/v1/query?query=mysql_global_variables_read_only")
		managers, managersErr := getText(ctx, address, "api/v1/alertmanagers")
		if len(gjson.Get(hosts, "data.result").Array()) < len(p.cluster.Hosts) || !gjson.Get(managers, "data.activeAlertmanagers.0").Exists() {
			return errors.Join(errors.New("it has not found every host and Alertmanager"), hostsErr, managersErr)
		}
		return nil
	})
}

// RenewAlertmanager starts an Alertmanager that remembers nothing.
// One that has lately seen an alert holds its next firing back until group_interval is over.
func (p *Prometheus) RenewAlertmanager(ctx context.Context) error {
	if p.alertmanager != nil {
		p.alertmanager.kill()
	}
	program, home, err := p.cluster.lab.cache.Alertmanager(ctx)
	if err != nil {
		return err
	}
	p.alertmanager, err = p.start(ctx, "alertmanager", p.alertmanagerAddress, "-/ready", install.Program{Path: "env", Env: program.Env},
		"--chdir="+home, program.Path, "--config.file="+p.path("alertmanager.yml"),
		"--storage.path="+p.path(fmt.Sprint("alerts-", p.cluster.lab.serial.Add(1))), "--cluster.listen-address=")
	return err
}

// Meter measures all of its programs together.
func (p *Prometheus) Meter() Meter { return append(Meter{p.alertmanager}, p.others...) }
