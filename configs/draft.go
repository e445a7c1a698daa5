package configs

import (
	"bytes"
	_ "embed" // for the template
	"errors"
	"strconv"
	"strings"
	"text/template"

	"cdcwatch/monitor/model"
)

//go:embed draft.tmpl
var draftTemplate string

// Draft is a first config. Its text names the files that hold secrets, and has none itself.
type Draft struct {
	// StateDir is empty for the default.
	Listen, StateDir string
	DNS              []string
	Connect          Connect
	// Login and TLS are those of every cluster.
	Login    Login
	TLS      *TLS
	Clusters []model.Proposal
	// Hidden are the connectors with placeholders, and Notes say what else was left out.
	Hidden []model.Connector
	Notes  []string
}

// Start checks what the operator has given, and returns a config without clusters, with its certificates loaded.
func (d *Draft) Start() (*Config, error) {
	var p problems
	d.Connect.check(&p, "connect")
	p.endpoints("dns", d.DNS, "53")
	config := &Config{Connect: []Connect{d.Connect}}
	config.DNS.Servers = d.DNS
	config.loadLogin(&p, "mysql", &Login{}, d.TLS)
	if len(p) > 0 {
		return nil, errors.Join(p...)
	}
	return config, config.LoadSecrets()
}

// Text returns the config, once it has been seen to load from that path.
func (d *Draft) Text(path string) ([]byte, error) {
	var text bytes.Buffer
	err := template.Must(template.New("").Funcs(template.FuncMap{
		// Go's escapes are YAML's too, and leave nothing that could end a comment's line.
		"quote":   strconv.Quote,
		"comment": func(text string) string { quoted := strconv.Quote(text); return quoted[1 : len(quoted)-1] },
		"literal": strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace,
	}).Parse(draftTemplate)).Execute(&text, d)
	if err == nil {
		_, err = fromText(text.Bytes(), path)
	}
	return text.Bytes(), err
}
