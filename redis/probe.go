package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"cdcwatch/monitor/model"
)

// flight is how long a probe's message may take. It needs under a millisecond between idle nodes.
const flight = time.Second

// Probe publishes one message on the channel, and says for each of the listeners, by address, whether
// it arrived there. Each probe has new connections, so none is left on a frozen node. It may run beside Read.
func (c *Client) Probe(ctx context.Context, channel model.Channel, listeners []*Client) map[string]model.Fact[bool] {
	channel.Name += ":" + rand.Text()
	began, arrivals := time.Now(), make([]model.Fact[bool], len(listeners))
	var subscribed, done sync.WaitGroup
	subscribed.Add(len(listeners))
	publish := sync.OnceValue(func() error {
		subscribed.Wait()
		return c.publish(ctx, channel)
	})
	for i, listener := range listeners {
		done.Go(func() {
			arrived, err := listener.listen(ctx, channel, subscribed.Done, publish)
			arrivals[i] = model.Fact[bool]{Value: arrived, At: began, Fault: model.FaultOf(listener.login.fault(err))}
		})
	}
	done.Wait()
	byAddress := map[string]model.Fact[bool]{}
	for i, listener := range listeners {
		byAddress[listener.address] = arrivals[i]
	}
	return byAddress
}

func (c *Client) publish(ctx context.Context, channel model.Channel) error {
	client := c.dial()
	defer func() { _ = client.Close() }()
	publish := client.Publish
	if channel.Kind == model.ShardChannel {
		publish = client.SPublish
	}
	// Counted first: a reading in between may then show one publish too few, but never one too many.
	c.probes.Add(1)
	err := publish(ctx, channel.Name, "probe").Err()
	if err != nil {
		c.probes.Add(-1)
	}
	return err
}

func (c *Client) listen(ctx context.Context, channel model.Channel, subscribed func(), publish func() error) (arrived bool, err error) {
	client := c.dial()
	defer func() { _ = client.Close() }()
	subscribe := client.Subscribe
	if channel.Kind == model.ShardChannel {
		subscribe = client.SSubscribe
	}
	subscription := subscribe(ctx, channel.Name)
	defer func() { _ = subscription.Close() }()
	_, err = subscription.ReceiveTimeout(ctx, flight)
	if subscribed(); err != nil {
		return false, err
	}
	if err := publish(); err != nil {
		return false, err
	}
	answer, err := subscription.ReceiveTimeout(ctx, flight)
	if _, arrived = answer.(*goredis.Message); errors.Is(err, os.ErrDeadlineExceeded) && ctx.Err() == nil {
		return false, nil
	}
	return arrived, err
}
