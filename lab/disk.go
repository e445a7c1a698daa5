package lab

import "golang.org/x/sys/unix"

// FillDisk makes every write to a file fail for this daemon, until the returned function is called.
func (d *Daemon) FillDisk() (free func() error, err error) {
	var before unix.Rlimit
	if err := unix.Prlimit(d.process.pid, unix.RLIMIT_FSIZE, nil, &before); err != nil {
		return nil, err
	}
	free = func() error { return unix.Prlimit(d.process.pid, unix.RLIMIT_FSIZE, &before, nil) }
	return free, unix.Prlimit(d.process.pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}, nil)
}
