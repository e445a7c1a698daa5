package lab

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Meter adds up what some processes use.
type Meter []*process

// Meter measures the daemon.
func (d *Daemon) Meter() Meter { return Meter{d.process} }

// Meter measures the host's present mysqld.
func (h *Host) Meter() Meter { return Meter{h.current()} }

// Read returns the CPU time so far, and the resident memory in bytes.
func (m Meter) Read() (cpu time.Duration, resident int, err error) {
	for _, p := range m {
		// This is clock_getcpuclockid(3). The ticks in /proc are too coarse for a thousandth of a core.
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^p.pid<<3|2), &used); err != nil {
			return 0, 0, p.explain(fmt.Errorf("the CPU time of %s: %w", p.name, err))
		}
		process, err := procfs.NewProc(p.pid)
		if err != nil {
			return 0, 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, 0, err
		}
		cpu, resident = cpu+time.Duration(used.Nano()), resident+stat.ResidentMemory()
	}
	return cpu, resident, nil
}
