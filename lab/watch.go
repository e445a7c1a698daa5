package lab

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

// WatchOptions configure the daemon for one cluster. The YAML fields are added to the config as they are.
type WatchOptions struct {
	Binary string
	Mode   string
	// Worker is the lab's by default.
	Worker *Worker
	// ListHosts puts the hosts in the config. Otherwise the daemon has to find them.
	ListHosts bool
	// ConnectYAML and ClusterYAML are further keys, and Overrides further entries of connectors, in flow style.
	ConnectYAML, ClusterYAML, Overrides []string
	// ExtraYAML holds further top-level keys.
	ExtraYAML string
}

// Watch is the real binary with a config and a webhook. That of a cluster also has a proxy that sees its requests to Connect.
type Watch struct {
	*Daemon
	Webhook *Webhook
	Proxy   *RESTProxy
	Config  string
	// URL is that of its page.
	URL string
	// Name is what its group knows it by.
	Name string

	binary string
	api    *web.Client
}

// NewWatch writes a config into dir. yaml holds all but the listener, the state folder and the receiver.
func NewWatch(binary, dir, yaml string) (w *Watch, err error) {
	listen := FreeAddress()
	w = &Watch{Config: filepath.Join(dir, "cdcwatch.yaml"), URL: "http://" + listen + "/", binary: binary, api: web.Reader(listen)}
	if w.Webhook, err = StartWebhook(); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("listen: %s\nstate_dir: state\nreceivers:\n  - {name: ops, type: webhook, url: %q}\n%s", listen, w.Webhook.URL, yaml)
	if err := os.WriteFile(w.Config, []byte(config), 0o600); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close ends the daemon and the webhook.
func (w *Watch) Close() {
	if w.Daemon != nil {
		w.Kill()
	}
	w.Webhook.Close()
}

// NewWatch writes a config. The daemon runs from Start.
func (c *Cluster) NewWatch(options WatchOptions) (*Watch, error) {
	proxy, err := StartRESTProxy(cmp.Or(options.Worker, c.lab.Worker).URL)
	if err != nil {
		return nil, err
	}
	c.parts.add(proxy.Close)
	dir, err := os.MkdirTemp(c.dir, "watch")
	if err != nil {
		return nil, err
	}
	cluster := options.ClusterYAML
	if options.ListHosts {
		var hosts []string
		for _, host := range c.Hosts {
			hosts = append(hosts, strconv.Quote(host.Address()))
		}
		cluster = append(cluster, "hosts: ["+strings.Join(hosts, ", ")+"]")
	}
	// The worker is shared, and other clusters' connectors are none of this daemon's business.
	overrides := slices.Concat(options.Overrides, []string{fmt.Sprintf(`{match: "%s-*", ignore: false}`, c.Name), `{match: "*", ignore: true}`})
	w, err := NewWatch(options.Binary, dir, fmt.Sprintf(`mode: %s
dns: {servers: [%q]}
connect:
  - {name: main, urls: [%q], %s}
clusters:
  - {name: %s, master: "%s:%d", replica: %q, user: %s, password: %s, %s}
connectors: [%s]
%s
`, options.Mode, c.lab.DNS.Address, proxy.URL, strings.Join(options.ConnectYAML, ", "),
		c.Name, c.MasterName, c.Port, c.ReplicaName, MonitorUser, MonitorPassword, strings.Join(cluster, ", "),
		strings.Join(overrides, ", "), options.ExtraYAML))
	if err != nil {
		return nil, err
	}
	w.Proxy = proxy
	c.parts.add(w.Close)
	return w, nil
}

// Start runs the daemon, anew if it has ended, and waits for its first look.
func (w *Watch) Start(ctx context.Context) (err error) {
	if w.Daemon, err = StartDaemon(ctx, w.binary, w.Config); err != nil {
		return err
	}
	return Until(ctx, "cdcwatch to start", func() (bool, error) {
		if w.Exited() {
			return true, errors.New("cdcwatch ended: " + w.Log())
		}
		_, err := w.Report(ctx)
		return err == nil, err
	})
}

// Report fetches the daemon's status document.
func (w *Watch) Report(ctx context.Context) (model.Report, error) { return w.api.Report(ctx) }

// Get fetches a path below URL.
func (w *Watch) Get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.URL+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET /%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// WaitReport waits until the status document passes a test, which says what is still amiss.
func (w *Watch) WaitReport(ctx context.Context, what string, amiss func(model.Report) error) error {
	return Until(ctx, what, func() (bool, error) {
		report, err := w.Report(ctx)
		if err == nil {
			err = amiss(report)
		}
		return err == nil, err
	})
}

// WaitSettled waits until the daemon shows the connector on host with no move under way, and the host agrees.
func (w *Watch) WaitSettled(ctx context.Context, connector *Connector, host *Host) error {
	err := w.WaitReport(ctx, fmt.Sprintf("%s to be shown on %s", connector.Name, host), func(report model.Report) error {
		c := Find(report, connector)
		if c.Attached == nil || *c.Attached != host.Address() || c.Move != "" || c.State != model.Running {
			return fmt.Errorf("it is %s, %s on %s %v, move %q, with the findings %v", c.State, c.Stream, *cmp.Or(c.Attached, new("no host")), c.Candidates, c.Move, report.Findings)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return connector.WaitStreaming(ctx, host)
}

// Find returns a connector's entry in a status document, which is empty if there is none.
func Find(report model.Report, connector *Connector) model.ConnectorReport {
	if at := slices.IndexFunc(report.Connectors, func(c model.ConnectorReport) bool { return c.Name == connector.Name }); at >= 0 {
		return report.Connectors[at]
	}
	return model.ConnectorReport{}
}

// Run runs one of the binary's commands with this config, and returns all that it printed and its exit code.
func (w *Watch) Run(ctx context.Context, args ...string) (output string, code int, err error) {
	var printed bytes.Buffer
	command := exec.CommandContext(ctx, w.binary, append(args, "--config", w.Config)...)
	command.Stdout, command.Stderr = &printed, &printed
	if err = command.Run(); command.ProcessState != nil && command.ProcessState.Exited() {
		err = nil
	}
	return printed.String(), command.ProcessState.ExitCode(), err
}
