package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"cdcwatch/monitor/model"
)

// silentReplica is the lag, in seconds, from which a master's replica no longer counts. A live one reports each second.
const silentReplica = 4

// silentMaster outlasts the default repl-ping-replica-period of 10 s. The link itself stays up for a minute.
const silentMaster = 13

// Read asks one connection for all of it, so that no answer comes from another run of the node.
func (c *Client) Read(ctx context.Context, query model.RedisQuery) (model.RedisNode, error) {
	if c.held == nil {
		c.held = c.dial()
	}
	conn := c.held.Conn()
	node, err := c.read(ctx, conn, query)
	if _ = conn.Close(); err != nil || query.Redial {
		c.Close()
	}
	return node, c.login.fault(err)
}

func (c *Client) read(ctx context.Context, conn *goredis.Conn, query model.RedisQuery) (model.RedisNode, error) {
	info, err := conn.InfoMap(ctx, "server", "replication", "stats", "commandstats").Result()
	if goredis.HasErrorPrefix(err, "syntax error") {
		return model.RedisNode{}, &model.Fault{Kind: model.Rejected, Text: "it is older than Redis 7"}
	} else if err != nil {
		return model.RedisNode{}, err
	}
	node := parseInfo(info)
	node.Publishes -= c.probes.Load()
	switch {
	case node.RunID == "" || node.Stream == "":
		return node, &model.Fault{Kind: model.Rejected, Text: "INFO shows no run_id or no replication: it is a Sentinel, or a proxy that hides its nodes"}
	case node.Clustered && !c.cluster:
		return node, &model.Fault{Kind: model.Rejected, Text: "it is in cluster mode: name it under the key cluster"}
	case c.cluster:
		text, err := conn.ClusterNodes(ctx).Result()
		if err != nil {
			return node, err
		}
		if node.Members, err = parseMembers(text); err != nil {
			return node, err
		}
	}
	if node.Counts, err = count(ctx, conn, query.Counts); err == nil && query.Census {
		channels := number(info["Stats"]["pubsub_channels"]) + number(info["Stats"]["pubsubshard_channels"])
		node.Census, err = takeCensus(ctx, conn, channels, node.Patterns, query.Readers)
	}
	return node, err
}

// number is 0 for a field that the node does not have.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// field returns the first value of a key in a list such as "ip=10.0.0.1,port=6379".
func field(list, separator, key string) string {
	for pair := range strings.SplitSeq(list, separator) {
		if name, value, _ := strings.Cut(pair, "="); name == key {
			return value
		}
	}
	return ""
}

func parseInfo(info map[string]map[string]string) model.RedisNode {
	server, replication := info["Server"], info["Replication"]
	node := model.RedisNode{
		RunID: server["run_id"], Version: "Redis " + server["redis_version"], Clustered: cmp.Or(server["server_mode"], server["redis_mode"]) == "cluster",
		Replication: model.Replication{
			LinkUp: replication["master_link_status"] == "up", Stream: replication["master_replid"], Before: replication["master_replid2"],
			Position: number(replication["master_repl_offset"]), LinkSilent: number(replication["master_last_io_seconds_ago"]) >= silentMaster,
		},
	}
	node.Patterns = int(number(info["Stats"]["pubsub_patterns"]))
	if version := server["valkey_version"]; version != "" {
		node.Version = "Valkey " + version
	}
	if replication["role"] != "master" {
		node.Source = model.Endpoint(replication["master_host"], replication["master_port"])
	}
	for i := 0; replication[fmt.Sprint("slave", i)] != ""; i++ {
		line := replication[fmt.Sprint("slave", i)]
		if field(line, ",", "state") == "online" && number(field(line, ",", "lag")) < silentReplica {
			node.Replicas = append(node.Replicas, model.Endpoint(field(line, ",", "ip"), field(line, ",", "port")))
		}
	}
	for name, line := range info["Commandstats"] {
		command, calls := strings.TrimPrefix(name, "cmdstat_"), number(field(line, ",", "calls"))
		if command == "publish" || command == "spublish" {
			node.Publishes += calls
		} else if IsRead(command) {
			node.Reads += calls
		}
	}
	return node
}

// IsRead reports whether the command reads the value of a key, so that a client may send it to a replica.
// Those that monitoring tools send to every node, such as SCAN, DBSIZE and MEMORY, do not count.
func IsRead(command string) bool {
	const reads = ` get mget getrange substr strlen lcs getbit bitcount bitpos bitfield_ro exists ttl pttl expiretime pexpiretime sort_ro ` +
		`hget hmget hgetall hkeys hvals hlen hexists hstrlen hrandfield hscan httl hpttl hexpiretime hpexpiretime lindex llen lrange lpos ` +
		`scard sismember smismember smembers srandmember sscan sdiff sinter sintercard sunion ` +
		`zcard zcount zlexcount zrange zrangebylex zrangebyscore zrevrange zrevrangebylex zrevrangebyscore zrank zrevrank zscore zmscore ` +
		`zrandmember zscan zdiff zinter zintercard zunion xlen xrange xrevrange xread ` +
		`geodist geohash geopos geosearch georadius_ro georadiusbymember_ro pfcount json.get json.mget `
	return strings.Contains(reads, " "+command+" ")
}

// parseMembers reads lines of "id ip:port@bus,hostname flags master ping pong epoch link slots...".
func parseMembers(text string) (members []model.Member, err error) {
	foundItself := false
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 8 {
			continue
		}
		flags := strings.Split(words[2], ",")
		if slices.Contains(flags, "handshake") {
			continue
		}
		address, rest, _ := strings.Cut(words[1], "@")
		member := model.Member{ID: words[0], MasterID: strings.Trim(words[3], "-"), Epoch: number(words[6])}
		member.Failing = slices.Contains(flags, "fail") || slices.Contains(flags, "fail?") || slices.Contains(flags, "noaddr")
		if host, port := model.SplitEndpoint(address); host != "" {
			member.Address = model.Endpoint(host, port)
		}
		if names := strings.Split(rest, ","); len(names) > 1 {
			member.Hostname = names[1]
		}
		for _, slots := range words[8:] {
			if !strings.HasPrefix(slots, "[") { // a slot on its way stays its owner's
				first, last, _ := strings.Cut(slots, "-")
				member.Slots = append(member.Slots, model.SlotRange{First: int(number(first)), Last: int(number(cmp.Or(last, first)))})
			}
		}
		if slices.Contains(flags, "myself") {
			members, foundItself = slices.Insert(members, 0, member), true
		} else {
			members = append(members, member)
		}
	}
	if !foundItself {
		return nil, &model.Fault{Kind: model.Rejected, Text: "CLUSTER NODES does not show the node itself"}
	}
	return members, nil
}
