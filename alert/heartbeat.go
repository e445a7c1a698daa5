package alert

import (
	"context"
	"net/http"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

// heartbeat calls an outside monitor, which raises the alarm when the calls stop.
type heartbeat struct {
	to       endpoint
	interval time.Duration
	health   *health
}

func newHeartbeat(settings *configs.Heartbeat, dial dialer) *heartbeat {
	return &heartbeat{to: endpoint{url: string(settings.URL), timeout: 15 * time.Second, transport: dial(settings.TLS.Config())}, interval: settings.Interval}
}

func (h *heartbeat) beat(ctx context.Context) error {
	return h.to.call(ctx, http.MethodGet, nil, http.Header{})
}

// owe shows a beat as queued, so that a restart does not pass for a recovery.
func (h *heartbeat) owe(beats int, since time.Time) {
	h.health.update(func(r *model.ReceiverReport) { r.Queued, r.Oldest = beats, since })
}

func (h *heartbeat) run(ctx context.Context, watched Watched) {
	for ticks := time.Tick(h.interval); ; {
		h.owe(1, time.Now())
		attempts, giveUp := context.WithCancel(ctx)
		err := h.health.persist(attempts, 1, func() error {
			if err := watched.Alive(); err != nil {
				giveUp()
				return err
			}
			return h.beat(attempts)
		})
		if err != nil && attempts.Err() == nil {
			h.health.failing(err)
			h.health.update(func(r *model.ReceiverReport) { r.Dropped++ })
		}
		if attempts.Err() == nil {
			h.owe(0, time.Time{})
		}
		giveUp()
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
