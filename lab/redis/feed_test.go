//go:build lab

package redis

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"cdcwatch/lab"
)

// feed publishes numbered messages on one node, the same on the channels orders and prices.eu and on the shard channel stock.
type feed struct {
	mu     sync.Mutex
	target *lab.Redis
	sent   int
	paused bool
	// subscribers counts the connections that the daemon should show.
	subscribers int
}

func (f *feed) master() *lab.Redis {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.target
}

func (f *feed) last() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sent
}

// pause returns once no message is on its way to the node. publishOn ends the pause.
func (f *feed) pause() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paused = true
}

func (s *stage) publishOn(node *lab.Redis) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.target == nil {
		go func() {
			for ; s.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				s.publish()
			}
		}()
	}
	s.target, s.paused = node, false
}

// publish gives a number to no message that the node did not take.
func (s *stage) publish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.paused && s.target.Publish(s.ctx, "orders", s.sent+1).Err() == nil {
		s.sent++
		s.target.Publish(s.ctx, "prices.eu", s.sent)
		s.target.SPublish(s.ctx, "stock", s.sent)
	}
}

// subscriber is a go-redis client at its defaults, which reads through Channel.
type subscriber struct {
	name  string
	mu    sync.Mutex
	got   []int
	other []string
}

func (r *subscriber) numbers() []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

// dial looks names up in the lab's DNS.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Resolver: &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, shared.DNS.Address)
	}}}).DialContext(ctx, network, address)
}

func (s *stage) client(name, address string) *goredis.Client {
	client := goredis.NewClient(&goredis.Options{Addr: address, ClientName: name, Dialer: dial})
	s.Cleanup(func() { _ = client.Close() })
	return client
}

// read returns once the subscriber has had a message.
func (s *stage) read(name string, subscription *goredis.PubSub) *subscriber {
	r := &subscriber{name: name}
	s.Cleanup(func() { _ = subscription.Close() })
	go func() {
		for message := range subscription.Channel() {
			r.mu.Lock()
			if number, err := strconv.Atoi(message.Payload); err == nil {
				r.got = append(r.got, number)
			} else {
				r.other = append(r.other, message.Channel)
			}
			r.mu.Unlock()
		}
	}()
	s.subscribers++
	s.receiving(r)
	return r
}

func (s *stage) subscribe(name, address string) *subscriber {
	return s.read(name, s.client(name, address).Subscribe(s.ctx, "orders"))
}

// eachKind subscribes to a channel, a pattern and a shard channel.
func (s *stage) eachKind(client goredis.UniversalClient) []*subscriber {
	return []*subscriber{
		s.read("channel", client.Subscribe(s.ctx, "orders")), s.read("pattern", client.PSubscribe(s.ctx, "prices.*")), s.read("shard", client.SSubscribe(s.ctx, "stock")),
	}
}

// receiving waits until each has had a message that is published from now on.
func (s *stage) receiving(subscribers ...*subscriber) {
	s.Helper()
	from := s.last()
	for _, r := range subscribers {
		s.until(r.name+" to get a message", func() (bool, error) {
			got := r.numbers()
			return len(got) > 0 && got[len(got)-1] > from, nil
		})
	}
}

// whole checks that each still gets messages, and has missed none since its first.
func (s *stage) whole(subscribers ...*subscriber) {
	s.Helper()
	s.receiving(subscribers...)
	for _, r := range subscribers {
		if got := r.numbers(); got[len(got)-1]-got[0]+1 != len(got) {
			s.Errorf("%s has missed messages: %v", r.name, got)
		}
	}
}

// losing checks that none of them gets any of the next twenty messages.
func (s *stage) losing(subscribers ...*subscriber) {
	s.Helper()
	from := s.last()
	s.until(fmt.Sprint("messages after ", from), func() (bool, error) { return s.last() > from+20, nil })
	for _, r := range subscribers {
		if got := r.numbers(); got[len(got)-1] > from {
			s.Errorf("%s was to lose messages, but got number %d of %d", r.name, got[len(got)-1], s.last())
		}
	}
}
