package alert

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/time/rate"

	"cdcwatch/alert/render"
	"cdcwatch/alert/storm"
	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/program"
)

const (
	// lease is how long Alertmanager shows an alert that is not sent again. It outlasts a reboot of cdcwatch's host.
	lease   = 15 * time.Minute
	renewal = time.Minute
	// exitRefused is EX_DATAERR, by which a command turns one message down.
	exitRefused = 65
)

// receiver is one destination, and its service's ways.
type receiver struct {
	name, kind string
	policy     storm.Policy
	// send makes one attempt, with at most batch messages.
	send  func(ctx context.Context, messages []model.Message) error
	batch int
	pace  *rate.Limiter
}

func newReceiver(config *configs.Config, settings configs.Receiver, dial dialer) receiver {
	r := receiver{
		name: settings.Name, kind: settings.Type, batch: 1, pace: rate.NewLimiter(rate.Inf, 1),
		policy: storm.Policy{Style: storm.Changes, Covers: settings.Covers, Severity: settings.Severity, Wait: *settings.Wait, Remind: settings.Remind},
	}
	if settings.Grouped {
		r.policy.Style, r.pace = storm.Chat, rate.NewLimiter(rate.Every(3*time.Second), 1) // Telegram takes 20 a minute
	}
	to := endpoint{url: string(settings.URL), headers: settings.Headers, timeout: settings.Timeout, transport: dial(settings.TLS.Config())}
	post := func(body func(model.Message) []byte) {
		r.send = func(ctx context.Context, messages []model.Message) error {
			return to.call(ctx, http.MethodPost, body(messages[0]), http.Header{})
		}
	}
	switch settings.Type {
	case configs.Webhook:
		r.send = func(ctx context.Context, messages []model.Message) error {
			return postWebhook(ctx, to, settings, messages[0])
		}
	case configs.Exec:
		command := config.Program(settings.Command, settings.Timeout)
		r.send = func(ctx context.Context, messages []model.Message) error {
			return runCommand(ctx, command, messages[0])
		}
	case configs.Slack:
		r.pace = rate.NewLimiter(rate.Every(time.Second), 1)
		post(render.Slack)
	case configs.Teams:
		r.pace = rate.NewLimiter(rate.Every(15*time.Second), 4) // a flow takes 25 in 5 minutes
		post(render.Teams)
	case configs.PagerDuty:
		r.policy.Style, r.pace, to.throttled = storm.Pager, rate.NewLimiter(rate.Every(time.Second/2), 1), 30*time.Second
		post(func(m model.Message) []byte { return render.PagerDuty(m, string(settings.RoutingKey)) })
	case configs.Alertmanager:
		r.policy.Style, r.batch, to.url = storm.Alerts, 64, alertsURL(to.url)
		r.send = func(ctx context.Context, messages []model.Message) error {
			return to.call(ctx, http.MethodPost, render.Alertmanager(messages, time.Now().Add(lease)), http.Header{})
		}
	}
	return r
}

// alertsURL takes Alertmanager's address with or without the API's path.
func alertsURL(base string) string {
	const path = "/api/v2/alerts"
	parsed, err := url.Parse(base)
	if err != nil || strings.HasSuffix(parsed.Path, path) {
		return base
	}
	return parsed.JoinPath(path).String()
}

func postWebhook(ctx context.Context, to endpoint, settings configs.Receiver, message model.Message) (err error) {
	body, header := render.Plain(message), http.Header{}
	if template := settings.Template(); template != nil {
		if body, err = template.Body(message); err != nil {
			return refusal{err}
		}
	}
	header.Set(standardwebhooks.HeaderWebhookID, message.ID)
	if settings.Secret != "" {
		signer, err := standardwebhooks.NewWebhook(string(settings.Secret))
		if err != nil {
			return refusal{err}
		}
		now := time.Now()
		signature, err := signer.Sign(message.ID, now, body)
		if err != nil {
			return refusal{err}
		}
		header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	return to.call(ctx, http.MethodPost, body, header)
}

// runCommand leaves out what the command printed: tools such as curl quote their URL when they fail.
func runCommand(ctx context.Context, command program.Program, message model.Message) error {
	began := time.Now()
	err := command.Run(ctx, json.RawMessage(render.Plain(message)))
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case exited && exit.ExitCode() == exitRefused:
		return refusal{exit}
	case exited:
		return exit
	case err != nil && time.Since(began) >= command.Timeout:
		return errors.New("killed after " + command.Timeout.String())
	}
	return err
}
