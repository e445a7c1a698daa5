package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// shed gives up the memory that only starting needed: its garbage, and the pages of the program that
// every library's initialisation and the config's parsers have touched. Those still in use come back from the page cache.
func shed() {
	debug.FreeOSMemory()
	program, _ := os.Executable()
	smaps, _ := os.ReadFile("/proc/self/smaps") // without either, nothing is found
	for _, m := range pristineMappings(string(smaps), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // it is only advice
	}
}

type mapping struct{ start, end uintptr }

// pristineMappings lists those of a file that cannot be written and never were, as a loader's relocations are.
func pristineMappings(smaps, file string) (pristine []mapping) {
	var m mapping
	var candidate bool
	for line := range strings.Lines(smaps) {
		var mode string
		if size, found := strings.CutPrefix(line, "Anonymous:"); found {
			if candidate && strings.TrimSpace(size) == "0 kB" {
				pristine = append(pristine, m)
			}
			candidate = false
		} else if strings.HasSuffix(line, " "+file+"\n") {
			_, err := fmt.Sscanf(line, "%x-%x %s", &m.start, &m.end, &mode)
			candidate = err == nil && file != "" && !strings.Contains(mode, "w")
		}
	}
	return pristine
}
