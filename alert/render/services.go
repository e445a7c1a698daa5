package render

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// object is a JSON object on its way out.
type object map[string]any

// bounded keeps a finding under the 20 KB that Standard Webhooks advises.
func bounded(f model.Finding) model.Finding {
	const name, prose = 1000, 8000
	f.Subject, f.Cluster = fit(f.Subject, name, encodedBytes), fit(f.Cluster, name, encodedBytes)
	f.Connector = model.ConnectorID(fit(string(f.Connector), name, encodedBytes))
	f.Summary, f.NextStep = fit(f.Summary, prose, encodedBytes), fit(f.NextStep, prose, encodedBytes)
	return f
}

// Plain is the body of a webhook without a template, and the input of a command.
func Plain(m model.Message) []byte {
	body := struct {
		model.Notice
		Incident string `json:"incident,omitempty"`
		Title    string `json:"title,omitempty"`
		Text     string `json:"text,omitempty"`
	}{Notice: m.Notice}
	if body.Finding = bounded(m.Finding); m.Title != "" {
		body.Summary, body.NextStep = fit(m.Summary, 2000, encodedBytes), fit(m.NextStep, 2000, encodedBytes)
		body.Incident, body.Title, body.Text = m.Thread, m.Title, fit(strings.Join(m.Lines, "\n"), 10000, encodedBytes)
	}
	return encode(body)
}

// Slack is for an incoming webhook. Plain text has no markup, and so no links and no mentions.
func Slack(m model.Message) []byte {
	title, lines := words(m)
	block := func(kind, text string, limit int) object {
		return object{"type": kind, "text": object{"type": "plain_text", "emoji": false, "text": escaped(text, limit, entities)}}
	}
	return encode(object{
		"text": escaped(title, 1000, entities), "mrkdwn": false,
		"blocks": []object{block("header", title, 150), block("section", strings.Join(lines, "\n"), 3000)},
	})
}

// Teams is for a Workflows webhook. Text runs, unlike text blocks, read no Markdown.
func Teams(m model.Message) []byte {
	const maxLine = 1300 // a digest's dozen lines then stay under 20 KB
	title, lines := words(m)
	var body []object
	for i, line := range append([]string{title}, lines...) {
		run := object{"type": "TextRun", "text": fit(line, maxLine, encodedBytes)}
		if i == 0 {
			run["weight"] = "Bolder"
		}
		body = append(body, object{"type": "RichTextBlock", "inlines": []object{run}})
	}
	return encode(object{"type": "message", "attachments": []object{{
		"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": nil,
		"content": object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": body},
	}}})
}

// PagerDuty is for the Events API v2.
func PagerDuty(m model.Message, routingKey string) []byte {
	event := object{"routing_key": routingKey, "dedup_key": "cdcwatch-" + fit(cmp.Or(m.Thread, m.Key()), 200, encodedBytes), "event_action": "resolve"}
	if m.Status != model.Resolved {
		title, lines := words(m)
		event["event_action"], event["client"] = "trigger", "cdcwatch"
		event["payload"] = object{
			"summary": fit(title+". "+lines[0], 1024, encodedBytes), "severity": m.Severity, "timestamp": m.Time,
			"source": Line(cmp.Or(m.Cluster, "cdcwatch"), 255), "component": Line(m.Subject, 255), "class": m.Code,
			"custom_details": object{"details": lines},
		}
	}
	return encode(event)
}

// Alertmanager is for its API v2. What fires does so until the given time, unless it is sent again.
func Alertmanager(messages []model.Message, until time.Time) []byte {
	var alerts []object
	for _, m := range messages {
		f, starts, ends := bounded(m.Finding), cmp.Or(m.Since, m.Time), until
		if m.Status == model.Resolved {
			ends = m.Time
		}
		if starts.After(ends) { // the clock was set back
			starts = ends
		}
		// Alertmanager drops the labels that are empty.
		labels := object{"alertname": f.Code, "service": "cdcwatch", "severity": f.Severity, "subject": f.Subject, "cluster": f.Cluster, "connector": f.Connector}
		if f.Episode > 0 {
			labels["episode"] = strconv.Itoa(f.Episode)
		}
		alerts = append(alerts, object{"labels": labels, "annotations": object{"summary": f.Summary, "next_step": f.NextStep}, "startsAt": starts, "endsAt": ends})
	}
	return encode(alerts)
}
