package redis

import (
	"context"
	"errors"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"cdcwatch/monitor/model"
)

// Cut closes the clients' connections, and returns how many it closed. It first reads the node and the
// clients again on the same connection, because ids start anew when a node restarts. It may run beside Read.
func (c *Client) Cut(ctx context.Context, cut model.Cut) (int, error) {
	client := c.dial()
	defer func() { _ = client.Close() }()
	closed, err := recheckAndCut(ctx, client.Conn(), cut)
	return closed, c.login.fault(err)
}

func recheckAndCut(ctx context.Context, conn *goredis.Conn, cut model.Cut) (closed int, err error) {
	info, err := conn.InfoMap(ctx, "server", "replication").Result()
	if err != nil {
		return 0, err
	}
	if now, was := parseInfo(info), cut.Node; now.RunID != was.RunID || now.Source != was.Source || now.LinkUp != was.LinkUp {
		return 0, errors.New("the node has just restarted or changed its role")
	}
	for _, client := range cut.Clients {
		lines, err := clientList(ctx, conn, "id", client.ID)
		if err != nil {
			return closed, err
		}
		if !slices.ContainsFunc(lines, func(line string) bool { return parseClient(line).Name == client.Name }) {
			continue
		}
		killed, err := conn.Do(ctx, "client", "kill", "id", client.ID, "addr", client.Address, "user", client.User, "type", "pubsub").Int()
		if closed += killed; err != nil {
			return closed, err
		}
	}
	return closed, nil
}
