package standin

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"slices"
	"sort"
	"strconv"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
	"github.com/segmentio/kafka-go/protocol/fetch"
	"github.com/segmentio/kafka-go/protocol/listgroups"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"cdcwatch/lab"
)

const (
	kafkaClusterID = "stand-in"
	brokerID       = 1
	fetchVersion   = 10
)

// broker stands in for a Kafka cluster of one broker, without consumer groups.
type broker struct {
	fleet  *Fleet
	port   port
	topics map[string]topic
	names  []string
}

func newBroker(f *Fleet) *broker {
	topics := f.makeTopics()
	return &broker{fleet: f, port: port{address: lab.FreeAddress()}, topics: topics, names: slices.Sorted(maps.Keys(topics))}
}

func (b *broker) start() error {
	return b.port.open(func(conn net.Conn) {
		for requests := bufio.NewReader(conn); ; {
			if b.exchange(requests, conn) != nil {
				return
			}
		}
	})
}

func (b *broker) exchange(requests io.Reader, answers io.Writer) error {
	version, correlation, _, message, err := protocol.ReadRequest(requests)
	if err != nil {
		return err
	}
	var answer protocol.Message
	switch request := message.(type) {
	case *apiversions.Request:
		answer = versions()
	case *metadata.Request:
		answer = b.metadata(request.TopicNames)
	case *listoffsets.Request:
		answer = b.offsets(request)
	case *describeconfigs.Request:
		answer = b.configs(request)
	case *listgroups.Request:
		answer = &listgroups.Response{}
	case *fetch.Request:
		return b.fetch(answers, correlation, request)
	default:
		return b.fleet.unknown("Kafka", message.ApiKey())
	}
	return protocol.WriteResponse(answers, version, correlation, answer)
}

func versions() *apiversions.Response {
	offer := &apiversions.Response{ApiKeys: []apiversions.ApiKeyResponse{{ApiKey: int16(protocol.Fetch), MinVersion: fetchVersion, MaxVersion: fetchVersion}}}
	for _, key := range []protocol.ApiKey{protocol.ApiVersions, protocol.Metadata, protocol.ListOffsets, protocol.DescribeConfigs, protocol.ListGroups} {
		offer.ApiKeys = append(offer.ApiKeys, apiversions.ApiKeyResponse{ApiKey: int16(key), MinVersion: key.MinVersion(), MaxVersion: key.MaxVersion()})
	}
	return offer
}

func (b *broker) metadata(names []string) *metadata.Response {
	host, port, _ := net.SplitHostPort(b.port.address)
	number, _ := strconv.Atoi(port)
	answer := &metadata.Response{ClusterID: kafkaClusterID, ControllerID: brokerID, Brokers: []metadata.ResponseBroker{{NodeID: brokerID, Host: host, Port: int32(number)}}}
	if names == nil {
		names = b.names
	}
	only := []metadata.ResponsePartition{{LeaderID: brokerID, ReplicaNodes: []int32{brokerID}, IsrNodes: []int32{brokerID}}}
	for _, name := range names {
		described := metadata.ResponseTopic{Name: name, Partitions: only}
		if _, exists := b.topics[name]; !exists {
			described = metadata.ResponseTopic{Name: name, ErrorCode: int16(kafka.UnknownTopicOrPartition)}
		}
		answer.Topics = append(answer.Topics, described)
	}
	return answer
}

func (b *broker) offsets(request *listoffsets.Request) *listoffsets.Response {
	answer := &listoffsets.Response{}
	for _, asked := range request.Topics {
		t, exists := b.topics[asked.Topic]
		found := listoffsets.ResponsePartition{Timestamp: -1}
		switch at := asked.Partitions[0].Timestamp; {
		case !exists:
			found.ErrorCode = int16(kafka.Unknown)
			_ = b.fleet.unknown("Kafka's offsets", asked)
		case at == kafka.LastOffset:
			found.Offset = t.end(b.fleet.began)
		case at != kafka.FirstOffset:
			timeOf := func(offset int) int64 { return t.timeOf(int64(offset), b.fleet.began).UnixMilli() }
			offset := sort.Search(int(t.end(b.fleet.began)), func(offset int) bool { return timeOf(offset) >= at })
			found.Offset, found.Timestamp = int64(offset), timeOf(offset)
		}
		answer.Topics = append(answer.Topics, listoffsets.ResponseTopic{Topic: asked.Topic, Partitions: []listoffsets.ResponsePartition{found}})
	}
	return answer
}

func (b *broker) configs(request *describeconfigs.Request) *describeconfigs.Response {
	answer := &describeconfigs.Response{}
	values := map[string]string{"log.dirs": "/var/lib/kafka", "log.dir": "/tmp/kafka-logs", "retention.ms": "-1", "retention.bytes": "-1"}
	for _, asked := range request.Resources {
		if values["cleanup.policy"] = "delete"; b.topics[asked.ResourceName].compacted {
			values["cleanup.policy"] = "compact"
		}
		resource := describeconfigs.ResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		for _, name := range asked.ConfigNames {
			if values[name] == "" {
				_ = b.fleet.unknown("Kafka's settings", name)
			}
			resource.ConfigEntries = append(resource.ConfigEntries, describeconfigs.ResponseConfigEntry{ConfigName: name, ConfigValue: values[name]})
		}
		answer.Resources = append(answer.Resources, resource)
	}
	return answer
}

// fetch writes the answer itself, because kafka-go numbers every batch from zero.
func (b *broker) fetch(w io.Writer, correlation int32, request *fetch.Request) error {
	var body bytes.Buffer
	put := func(fields ...any) {
		for _, field := range fields {
			_ = binary.Write(&body, binary.BigEndian, field) // a buffer takes all
		}
	}
	const size, throttled, noError, session, start, aborted = int32(0), int32(0), int16(0), int32(0), int64(0), int32(0)
	put(size, correlation, throttled, noError, session, int32(len(request.Topics)))
	for _, asked := range request.Topics {
		t, p := b.topics[asked.Topic], asked.Partitions[0]
		end := t.end(b.fleet.began)
		if p.FetchOffset >= end {
			return b.fleet.unknown("Kafka's records", asked)
		}
		batches, err := b.batches(t, p.FetchOffset, end, int(p.PartitionMaxBytes))
		if err != nil {
			return err
		}
		if len(request.Topics) > 1 { // only a request's first batch may be over the limit
			batches = batches[:min(len(batches), int(p.PartitionMaxBytes))]
		}
		put(int16(len(asked.Topic)), []byte(asked.Topic), int32(1), p.Partition, noError, end, end, start, aborted, int32(len(batches)), batches)
	}
	binary.BigEndian.PutUint32(body.Bytes(), uint32(body.Len()-4))
	_, err := body.WriteTo(w)
	return err
}

// batches holds one record each.
func (b *broker) batches(t topic, from, end int64, enough int) (batches []byte, err error) {
	for offset := from; offset < end && len(batches) < enough; offset++ {
		key, value := t.record(offset)
		record := protocol.Record{Time: t.timeOf(offset, b.fleet.began), Key: protocol.NewBytes(key), Value: protocol.NewBytes(value)}
		var sized bytes.Buffer
		if _, err := (&protocol.RecordSet{Version: 2, Records: protocol.NewRecordReader(record)}).WriteTo(&sized); err != nil {
			return nil, err
		}
		batches = append(binary.BigEndian.AppendUint64(batches, uint64(offset)), sized.Bytes()[4+8:]...)
	}
	return batches, nil
}
