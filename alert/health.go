package alert

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

// lossShown keeps a dropped message in view although the next one arrives.
const lossShown = time.Minute

// health counts the attempts to reach one destination, and says whether it is failing.
type health struct {
	retry retry.Policy
	log   *slog.Logger

	mu     sync.Mutex
	report model.ReceiverReport
	// loss says why a message was last dropped. It stands until lossUntil, and until another has arrived.
	loss      string
	lossUntil time.Time
	arrived   bool
}

func newHealth(name, kind string, policy retry.Policy, log *slog.Logger) *health {
	return &health{retry: policy, log: log.With("receiver", name), report: model.ReceiverReport{Name: name, Type: kind}}
}

func (h *health) update(change func(*model.ReceiverReport)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.report)
}

func (h *health) describe() model.ReceiverReport {
	h.mu.Lock()
	defer h.mu.Unlock()
	report := h.report
	if report.Problem == "" && (!h.arrived || time.Now().Before(h.lossUntil)) {
		report.Problem = h.loss
	}
	return report
}

func (h *health) lose(why string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.loss, h.lossUntil, h.arrived = why, time.Now().Add(lossShown), false
}

func (h *health) failing(err error) {
	h.update(func(r *model.ReceiverReport) {
		if r.Problem == "" {
			h.log.Warn("receiver is failing", "error", err)
		}
		r.Problem = err.Error()
	})
}

// persist repeats an attempt to deliver that many messages until it succeeds or is refused, or ctx ends.
func (h *health) persist(ctx context.Context, messages int, attempt func() error) error {
	var notBefore time.Time
	err := h.retry.Persist(ctx, func() error {
		if !sleep(ctx, time.Until(notBefore)) {
			return ctx.Err()
		}
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return err
		}
		h.update(func(r *model.ReceiverReport) {
			if r.Failures++; r.Problem != "" {
				r.Problem = err.Error()
			}
		})
		if _, refused := errors.AsType[refusal](err); refused {
			return retry.Permanent(err)
		}
		if answer, ok := errors.AsType[busy](err); ok {
			if notBefore = time.Now().Add(answer.pause); answer.pause > time.Minute {
				h.failing(err)
			}
		}
		return err
	}, h.failing)
	if err == nil {
		h.update(func(r *model.ReceiverReport) {
			if r.Problem != "" {
				h.log.Info("receiver has recovered")
			}
			r.Sent, r.Problem, h.arrived = r.Sent+uint64(messages), "", true
		})
	}
	return err
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
