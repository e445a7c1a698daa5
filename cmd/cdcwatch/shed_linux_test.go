package main

import (
	"slices"
	"testing"
)

func TestOnlyUnwrittenPagesOfTheProgramAreShed(t *testing.T) {
	const smaps = `00400000-01498000 r-xp 00000000 fe:00 12 /usr/bin/cdcwatch
Rss:               11804 kB
Anonymous:             0 kB
01498000-01500000 r--p 01098000 fe:00 12 /usr/bin/cdcwatch
Anonymous:            40 kB
01500000-01600000 rw-p 01100000 fe:00 12 /usr/bin/cdcwatch
Anonymous:             0 kB
01600000-01700000 r--p 00000000 00:00 0
Anonymous:             0 kB
7f0000000000-7f0000010000 r--s 00000000 fe:00 13 /var/lib/cdcwatch/state.db
Anonymous:             0 kB
`
	if got, want := pristineMappings(smaps, "/usr/bin/cdcwatch"), []mapping{{0x400000, 0x1498000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
