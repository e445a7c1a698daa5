package monitor

import (
	"sync"
)

// turns shares one Connect cluster's limit of moves among the loops of the MySQL clusters.
type turns struct {
	mu    sync.Mutex
	free  int
	taken map[*cluster]int
}

// lend gives a loop all that is free for the moment of its decision, and returns how many it then has.
func (t *turns) lend(to *cluster) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	spare := max(0, t.free)
	t.free -= spare
	t.taken[to] += spare
	return t.taken[to]
}

// keep leaves a loop with as many as it uses. An operator's moves can take it past the limit.
func (t *turns) keep(by *cluster, used int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.free, t.taken[by] = t.free+t.taken[by]-used, used
}
