package lab

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

const (
	folderPattern = "cdcwatch-lab-*"
	// ownerFile is locked for as long as the folder's lab lives.
	ownerFile = "cdcwatch-lab.lock"
)

func (l *Lab) makeFolder() (err error) {
	if l.dir, err = os.MkdirTemp("", folderPattern); err != nil {
		return err
	}
	// It gets its name once it is locked, so that no other lab takes the folder for abandoned.
	owner, err := os.CreateTemp(l.dir, "")
	if err != nil {
		return errors.Join(err, os.Remove(l.dir))
	}
	l.parts.add(func() {
		l.remove(l.dir)
		_ = owner.Close()
	})
	if err := tryLock(owner); err != nil {
		return err
	}
	return os.Rename(owner.Name(), filepath.Join(l.dir, ownerFile))
}

// removeAbandonedFolders cleans up after labs whose program was killed. Each leaves some 100 MB per host.
func (l *Lab) removeAbandonedFolders() {
	paths, _ := filepath.Glob(filepath.Join(os.TempDir(), folderPattern, ownerFile))
	for _, path := range paths {
		owner, err := os.Open(path)
		if err != nil {
			continue // just removed, or another user's
		}
		if tryLock(owner) == nil {
			l.remove(filepath.Dir(path))
		}
		_ = owner.Close()
	}
}

func tryLock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

func (l *Lab) remove(dir string) {
	if err := os.RemoveAll(dir); err != nil {
		l.cache.Say("could not clean up: %v", err)
	}
}
