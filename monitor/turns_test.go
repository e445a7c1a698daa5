package monitor

import "testing"

func TestClustersShareTheLimitOfMoves(t *testing.T) {
	a, b, pool := &cluster{}, &cluster{}, turns{free: 3, taken: map[*cluster]int{}}
	decide := func(c *cluster, wantLent, used int) {
		t.Helper()
		if got := pool.lend(c); got != wantLent {
			t.Errorf("got %d turns, want %d", got, wantLent)
		}
		pool.keep(c, used)
	}
	pool.lend(a)
	decide(b, 0, 0) // while a decides
	pool.keep(a, 2)
	decide(b, 1, 2) // an operator's move goes past the limit
	decide(a, 2, 1)
	decide(a, 1, 0)
	decide(b, 3, 0)
}
