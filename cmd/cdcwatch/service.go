package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"cdcwatch/alert"
	"cdcwatch/configs"
	"cdcwatch/monitor"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
	"cdcwatch/team"
	"cdcwatch/web"
)

// commandReload is carried out by the service, and not by its monitor.
const commandReload model.CommandKind = "reload"

var (
	errStopping = errors.New("the daemon is stopping")
	// errNoShift ends the daemon, which would otherwise answer without watching.
	errNoShift = errors.New("neither the new config nor the old could be started")
)

// shift is the monitor and the receivers of one reading of the config.
type shift struct {
	config  *configs.Config
	monitor *monitor.Monitor
	outbox  voice
	// end stops it for a cause, and waits.
	end func(cause error)
}

// voice delivers a shift's alerts.
type voice interface {
	Run(context.Context, alert.Watched)
	Flush()
}

func newShift(config *configs.Config, log *slog.Logger) (*shift, error) {
	m, err := newMonitor(config, log)
	return &shift{config: config, monitor: m}, err
}

// service is the daemon as its API sees it. Its state and listeners outlast a reload.
type service struct {
	state *store.Store
	log   *slog.Logger
	// team is nil without ha. takePart starts it, once.
	team     *team.Team
	takePart func()
	current  atomic.Pointer[shift]
	// changing holds commands back while one shift relieves another.
	changing sync.RWMutex
	// reloads carries requests for a reload, each with the place for its outcome.
	reloads chan chan<- error
}

// serve runs the first shift with the state and the API, and calls work once it has taken its first look.
// It ends when work returns.
func serve(ctx context.Context, first *shift, log *slog.Logger, work func(*service)) (err error) {
	s := &service{log: log, reloads: make(chan chan<- error)}
	if s.state, err = store.Open(first.config.StateDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.state.Close()) }()
	leave, err := s.prepareTeam(ctx, first.config.HA)
	if err != nil {
		return err
	}
	defer leave()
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
	last := s.current.Load()
	last.end(nil)
	for _, connector := range last.monitor.Stopped() {
		log.Error("left stopped; its move goes on at the next start, and a resume by hand can lose rows", "connector", connector.Name)
	}
	return nil
}

// prepareTeam returns what ends this daemon's part in it, which is after its last move.
func (s *service) prepareTeam(ctx context.Context, settings *configs.HA) (leave func(), err error) {
	if settings == nil {
		return func() {}, team.Leave(s.state)
	}
	s.team, err = team.New(settings, s.state, s.log)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	s.takePart = sync.OnceFunc(func() { running.Go(func() { s.team.Run(ctx) }) })
	return func() {
		cancel()
		running.Wait()
	}, err
}

// restore gives a shift its memories, and returns what delivers its alerts.
func (s *service) restore(ctx context.Context, next *shift) (voice, error) {
	if s.team == nil {
		outbox, err := alert.Open(s.state, alert.Sole{}, next.config, s.log)
		stored, keysErr := s.state.Keys()
		if err = errors.Join(err, keysErr); err != nil {
			return nil, err
		}
		return outbox, next.monitor.Restore(s.state, stored, outbox)
	}
	if err := next.monitor.Join(s.team); err != nil {
		return nil, err
	}
	voice := s.team.NewShift(next.config, next.monitor)
	s.takePart()
	select {
	case <-s.team.Joined():
	case <-ctx.Done():
	}
	return voice, nil
}

// begin returns after the shift's first look.
func (s *service) begin(ctx context.Context, next *shift) error {
	s.state.Retain(next.config.History.MaxAge, next.config.History.MaxMB<<20)
	outbox, err := s.restore(ctx, next)
	if err != nil {
		return err
	}
	// Alerts go on while the last moves finish.
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	watching, stopWatching := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	ready := make(chan struct{})
	running.Go(func() {
		next.monitor.Run(watching, func() { close(ready) })
		if !errors.Is(context.Cause(watching), monitor.ErrReplaced) {
			outbox.Flush()
		}
		stopSending()
	})
	<-ready
	running.Go(func() { outbox.Run(sending, next.monitor) })
	next.outbox = outbox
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
		old.outbox.Flush() // here it holds up no look and no move
		err = old.monitor.MakeWayFor(ctx, next.config)
	}
	if ctx.Err() != nil {
		return errStopping
	} else if err == nil {
		err = s.relieve(ctx, old, next)
	}
	if err != nil && !errors.Is(err, errNoShift) {
		s.monitor().ReloadFailed(err)
	}
	return err
}

// relieve ends the old shift. If the next cannot begin, the old config is brought back.
func (s *service) relieve(ctx context.Context, old, next *shift) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	old.end(monitor.ErrReplaced)
	// A move may have begun in its last look.
	why := old.monitor.Abandons(next.config)
	if why == nil {
		next.monitor.CountOn(old.monitor)
		if why = s.begin(ctx, next); why == nil {
			return nil
		}
	}
	m, err := monitor.New(old.config, s.log)
	if err == nil {
		m.CountOn(old.monitor)
		err = s.begin(ctx, &shift{config: old.config, monitor: m})
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNoShift, err)
	}
	return why
}

func (s *service) monitor() *monitor.Monitor       { return s.current.Load().monitor }
func (s *service) Report() model.Report            { return s.monitor().Report() }
func (s *service) Kept() []model.Kept              { return s.monitor().Kept() }
func (s *service) Tallies() map[model.Tally]uint64 { return s.monitor().Tallies() }
func (s *service) Alive() error                    { return s.monitor().Alive() }
func (s *service) Token() string                   { return string(s.current.Load().config.API.Token) }

func (s *service) History(filter model.RecordFilter) ([]model.Record, error) {
	if s.team != nil {
		s.team.Save()
	}
	return s.state.History(filter)
}

func (s *service) Command(ctx context.Context, command model.Command) error {
	if command.Kind == commandReload {
		return s.askToReload(ctx)
	}
	s.changing.RLock()
	defer s.changing.RUnlock()
	return s.monitor().Command(ctx, command)
}

func (s *service) askToReload(ctx context.Context) error {
	outcome := make(chan error, 1)
	select {
	case s.reloads <- outcome:
		return <-outcome
	case <-ctx.Done():
		return ctx.Err()
	}
}
