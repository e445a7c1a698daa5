package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"text/template"
	"time"

	"cdcwatch/monitor/model"
)

// text prints as the inside of a JSON string, so no template can let outside text break out of one.
type text string

func (t text) String() string {
	quoted := encode(string(t))
	return string(quoted[1 : len(quoted)-1])
}

// fields are what a template can print.
type fields struct {
	ID, Time, Status, Code, Severity, Subject, Cluster, Connector, Summary, NextStep text
	// Text is the whole message for people, with Title as its first line.
	Incident, Title, Text text
}

func markdown(raw string) string {
	var out strings.Builder
	for _, c := range raw {
		if strings.ContainsRune("\\*_~`|<>[]()#-@:", c) {
			out.WriteByte('\\')
		}
		out.WriteRune(c)
	}
	return out.String()
}

// Template writes a webhook's JSON body.
type Template struct{ parsed *template.Template }

// ParseTemplate also tries the template on each kind of message, so that no alert is the first to meet a fault in it.
func ParseTemplate(source string) (*Template, error) {
	parsed, err := template.New("body").Funcs(template.FuncMap{
		"cut":      func(limit int, t text) text { return text(fit(string(t), limit, units)) },
		"markdown": func(limit int, t text) text { return text(escaped(string(t), limit, markdown)) },
		"html":     func(limit int, t text) text { return text(escaped(string(t), limit, entities)) },
	}).Parse(source)
	if err != nil {
		return nil, err
	}
	t := &Template{parsed}
	for _, status := range []model.NoticeStatus{model.Firing, model.Resolved, model.Event} {
		for _, severity := range []model.Severity{model.Info, model.Warning, model.Critical} {
			sample := model.Notice{ID: "id", Status: status, Finding: model.Drift.About(`a "name"`, "two\nlines").As(severity)}
			if _, err := t.Body(model.Message{Notice: sample}); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}

// Body fills the template in.
func (t *Template) Body(m model.Message) ([]byte, error) {
	title, lines := words(m)
	f := bounded(m.Finding)
	data := fields{
		ID: text(m.ID), Time: text(m.Time.UTC().Format(time.RFC3339)), Status: text(m.Status), Code: text(f.Code), Severity: text(f.Severity),
		Subject: text(f.Subject), Cluster: text(f.Cluster), Connector: text(f.Connector), Summary: text(f.Summary), NextStep: text(f.NextStep),
		Title: text(title), Text: text(title + "\n" + strings.Join(lines, "\n")),
	}
	if m.Title != "" {
		data.Incident = text(m.Thread)
	}
	var body bytes.Buffer
	if err := t.parsed.Execute(&body, data); err != nil {
		return nil, err
	}
	if !json.Valid(body.Bytes()) {
		return nil, errors.New(`the template does not give JSON: put each field between quotes, as in {"text": "{{.Text}}"}`)
	}
	return body.Bytes(), nil
}
