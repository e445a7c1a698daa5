package main

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"cdcwatch/alert"
	"cdcwatch/configs"
	"cdcwatch/monitor"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
	"cdcwatch/web"
)

// shift is the monitor and the receivers of one reading of the config.
type shift struct {
	config  *configs.Config
	monitor *monitor.Monitor
	// end stops it for a cause, and waits.
	end func(cause error)
}

func newShift(config *configs.Config, log *slog.Logger) (*shift, error) {
	m, err := newMonitor(config, log)
	return &shift{config: config, monitor: m}, err
}

// service is the daemon as its API sees it. Its state and listeners outlast a reload.
type service struct {
	state   *store.Store
	log     *slog.Logger
	current atomic.Pointer[shift]
	// changing holds commands back while one shift relieves another.
	changing sync.RWMutex
}

// serve runs the first shift with the state and the API, and calls work once it has taken its first look.
// It ends when work returns.
func serve(ctx context.Context, first *shift, log *slog.Logger, work func(*service)) (err error) {
	s := &service{log: log}
	if s.state, err = store.Open(first.config.StateDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.state.Close()) }()
	server, err := web.Listen(s, first.config, log)
	if err != nil {
		return err
	}
	defer server.Close()
	if err := s.begin(ctx, first); err != nil {
		return err
	}
	server.Serve()
	work(s)
	s.current.Load().end(nil)
	return nil
}

// begin returns after the shift's first look.
func (s *service) begin(ctx context.Context, next *shift) error {
	s.state.Retain(next.config.History.MaxAge, next.config.History.MaxMB<<20)
	outbox, err := alert.Open(s.state, next.config, s.log)
	if err != nil {
		return err
	}
	if err := next.monitor.Restore(s.state, outbox); err != nil {
		return err
	}
	// Alerts go on while the last moves finish.
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	watching, stopWatching := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	ready := make(chan struct{})
	running.Go(func() {
		next.monitor.Run(watching, func() { close(ready) })
		outbox.Flush()
		stopSending()
	})
	<-ready
	running.Go(func() { outbox.Run(sending, next.monitor) })
	next.end = func(cause error) {
		stopWatching(cause)
		running.Wait()
	}
	s.current.Store(next)
	return nil
}

// reload has a new shift relieve the present one, which stays if that is not possible.
func (s *service) reload(ctx context.Context, load func() (*shift, error)) error {
	old := s.current.Load()
	next, err := load()
	if err == nil {
		err = old.monitor.MakeWayFor(ctx, next.config)
	}
	if err == nil {
		s.changing.Lock()
		defer s.changing.Unlock()
		old.end(monitor.ErrReplaced)
		if err = s.begin(ctx, next); err != nil {
			return errors.Join(err, s.revive(ctx, old, err))
		}
		return nil
	}
	old.monitor.ReloadFailed(err)
	return err
}

// revive brings an ended shift's config back. If that fails too, no loop turns, and the watchdog restarts the daemon.
func (s *service) revive(ctx context.Context, old *shift, why error) error {
	m, err := monitor.New(old.config, s.log)
	if err == nil {
		err = s.begin(ctx, &shift{config: old.config, monitor: m})
	}
	if err == nil {
		m.ReloadFailed(why)
	}
	return err
}

func (s *service) monitor() *monitor.Monitor       { return s.current.Load().monitor }
func (s *service) Report() model.Report            { return s.monitor().Report() }
func (s *service) Kept() []model.Kept              { return s.monitor().Kept() }
func (s *service) Tallies() map[model.Tally]uint64 { return s.monitor().Tallies() }
func (s *service) Alive() error                    { return s.monitor().Alive() }
func (s *service) Token() string                   { return string(s.current.Load().config.API.Token) }

func (s *service) History(filter model.RecordFilter) ([]model.Record, error) {
	return s.state.History(filter)
}

func (s *service) Command(ctx context.Context, command model.Command) error {
	s.changing.RLock()
	defer s.changing.RUnlock()
	return s.monitor().Command(ctx, command)
}
