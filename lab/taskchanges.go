package lab

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"

	"cdcwatch/monitor/model"
)

// TaskChange is a record of Connect's status topic about a connector's task.
type TaskChange struct {
	Connector string
	At        time.Time
	State     model.State
	// Generation counts the rebalances.
	Generation int
}

// TaskChanges lists them all, oldest first. Unlike polling, it misses no state however brief.
func (w *Worker) TaskChanges(ctx context.Context) (changes []TaskChange, err error) {
	for next, end := int64(0), int64(1); next < end; {
		answer, err := w.lab.client.Fetch(ctx, &kafka.FetchRequest{Topic: w.StatusTopic, Offset: next, MaxBytes: 8 << 20, MaxWait: time.Second})
		if err != nil {
			return nil, err
		} else if answer.Error != nil {
			return nil, answer.Error
		}
		for end = answer.HighWatermark; ; {
			record, err := answer.Records.ReadRecord()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
			key, err := kafka.ReadAll(record.Key)
			if task, found := strings.CutPrefix(string(key), "status-task-"); found && record.Value != nil && record.Offset >= next {
				change := TaskChange{Connector: strings.TrimSuffix(task, "-0"), At: record.Time}
				err = json.NewDecoder(record.Value).Decode(&change)
				changes = append(changes, change)
			}
			if next = max(next, record.Offset+1); err != nil {
				return nil, err
			}
		}
	}
	return changes, nil
}
