package alert

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"cdcwatch/alert/storm"
	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

// Trial is the outcome of a test message.
type Trial struct {
	Name, Type string
	Err        error
}

// Try sends a test message to the named receivers, or else to all and to the heartbeat URL.
// It makes one attempt, heeds no route and needs no state. The config's secrets must be loaded.
func Try(ctx context.Context, config *configs.Config, names []string) []Trial {
	trials := make([]Trial, 0, len(config.Receivers)+1)
	var running sync.WaitGroup
	try := func(name, kind string, attempt func(context.Context) error) {
		if len(names) == 0 || slices.Contains(names, name) {
			trials = append(trials, Trial{Name: name, Type: kind})
			trial := &trials[len(trials)-1]
			running.Go(func() { trial.Err = attempt(ctx) })
		}
	}
	for _, settings := range config.Receivers {
		try(settings.Name, settings.Type, newReceiver(config, settings, overNetwork).try)
	}
	if config.Heartbeat != nil {
		try(configs.HeartbeatName, configs.HeartbeatName, newHeartbeat(config.Heartbeat, overNetwork).beat)
	}
	running.Wait()
	return trials
}

func (r receiver) try(ctx context.Context) error {
	id := rand.Text()
	message := model.Message{Envelope: model.Envelope{Thread: id}, Notice: model.Notice{ID: id, Time: time.Now(), Status: model.Event, Finding: model.Finding{
		Code: "test", Severity: model.Info, Subject: r.name, Summary: "this is a test from cdcwatch notify --test", NextStep: "None.",
	}}}
	if err := r.send(ctx, []model.Message{message}); err != nil || r.policy.Style != storm.Pager {
		return err
	}
	message.Status = model.Resolved
	return r.send(context.WithoutCancel(ctx), []model.Message{message})
}
