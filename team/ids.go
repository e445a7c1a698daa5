package team

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"sync"
)

// ids are counted from the last record of the topic. Daemons that lose Kafka together have read the same one,
// so they give the same change the same id, and a receiver can drop the repeat.
type ids struct {
	mu     sync.Mutex
	base   string
	counts map[string]int
}

func (i *ids) startFrom(record string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if record != i.base {
		i.base, i.counts = record, map[string]int{}
	}
}

func (i *ids) NewID(about string) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.counts[about]++
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", i.base, i.counts[about], about))
	return base32.StdEncoding.EncodeToString(sum[:])[:26]
}
