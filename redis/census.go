package redis

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode/utf8"

	goredis "github.com/redis/go-redis/v9"

	"cdcwatch/monitor/model"
)

const (
	// mostChannels is the most that a node is asked to list. It serves nobody while it does.
	mostChannels = 20000
	longestName  = 200
)

func count(ctx context.Context, conn *goredis.Conn, channels []model.Channel) (map[model.Channel]int, error) {
	names, counts := map[model.ChannelKind][]string{}, make(map[model.Channel]int, len(channels))
	for _, channel := range channels {
		names[channel.Kind] = append(names[channel.Kind], channel.Name)
	}
	for kind, names := range names {
		ask := conn.PubSubNumSub
		if kind == model.ShardChannel {
			ask = conn.PubSubShardNumSub
		}
		answer, err := ask(ctx, names...).Result()
		if err != nil {
			return nil, err
		}
		for name, subscribers := range answer {
			counts[model.Channel{Kind: kind, Name: name}] = int(subscribers)
		}
	}
	return counts, nil
}

func takeCensus(ctx context.Context, conn *goredis.Conn, channels int64, patterns int, withReaders bool) (census *model.Census, err error) {
	census = &model.Census{Unlisted: channels > mostChannels}
	if !census.Unlisted {
		if census.Subscriptions, err = subscriptions(ctx, conn); err != nil {
			return nil, err
		}
	}
	if patterns > 0 {
		census.Subscriptions = append(census.Subscriptions, model.Subscription{Channel: model.Channel{Kind: model.Patterns}, Count: patterns})
	}
	lines, err := clientList(ctx, conn, "type", "pubsub")
	if err != nil {
		return nil, err
	}
	census.Size = len(census.Subscriptions) + len(lines)
	for _, line := range lines {
		client := parseClient(line)
		if client.Name != clientName && (!strings.HasPrefix(client.Name, "sentinel-") || !strings.HasSuffix(client.Name, "-pubsub")) {
			census.Subscribers = append(census.Subscribers, client)
		}
	}
	if !withReaders {
		return census, nil
	}
	lines, err = clientList(ctx, conn, "type", "normal")
	census.Size += len(lines)
	for _, line := range lines {
		if IsRead(field(line, " ", "cmd")) && number(field(line, " ", "idle")) <= 5 {
			census.Readers = append(census.Readers, parseClient(line))
		}
	}
	return census, err
}

func subscriptions(ctx context.Context, conn *goredis.Conn) (found []model.Subscription, err error) {
	var channels []model.Channel
	for kind, list := range map[model.ChannelKind]func(context.Context, string) *goredis.StringSliceCmd{
		model.PlainChannel: conn.PubSubChannels, model.ShardChannel: conn.PubSubShardChannels,
	} {
		names, err := list(ctx, "*").Result()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if name != "__sentinel__:hello" && !strings.HasPrefix(name, model.ProbePrefix) {
				channels = append(channels, model.Channel{Kind: kind, Name: name})
			}
		}
	}
	counts, err := count(ctx, conn, channels)
	for channel, subscribers := range counts {
		if subscribers > 0 {
			found = append(found, model.Subscription{Channel: model.Channel{Kind: channel.Kind, Name: storable(channel.Name)}, Count: subscribers, Slot: model.SlotOf(channel.Name)})
		}
	}
	slices.SortFunc(found, func(a, b model.Subscription) int { return a.Compare(b.Channel) })
	return found, err
}

// storable gives a name that is long or no text a stand-in that JSON keeps as it is.
func storable(name string) string {
	if len(name) <= longestName && utf8.ValidString(name) {
		return name
	}
	return fmt.Sprintf("%s#%08x", strings.ToValidUTF8(name[:min(len(name), longestName)], "?"), crc32.ChecksumIEEE([]byte(name)))
}

func clientList(ctx context.Context, conn *goredis.Conn, filter ...any) ([]string, error) {
	text, err := conn.Do(ctx, append([]any{"client", "list"}, filter...)...).Text()
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\r' || c == '\n' }), err
}

// parseClient copies what it keeps, so that the rest of a list of megabytes can go.
func parseClient(line string) model.RedisClient {
	text := func(key string) string { return strings.Clone(field(line, " ", key)) }
	return model.RedisClient{ID: number(text("id")), Address: text("addr"), Name: text("name"), User: text("user"), Backlog: number(text("omem"))}
}
