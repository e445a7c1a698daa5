package lab

import (
	"context"
	"net/http"
)

// MoveByHand makes the fewest calls of a safe move with GTID: stop, read the offset, write it
// without its skip counts, resume. It checks nothing, and does not wait for the task.
func (c *Connector) MoveByHand(ctx context.Context) error {
	if err := c.Stop(ctx); err != nil {
		return err
	}
	entry, err := c.offsetEntry(ctx)
	if err != nil {
		return err
	}
	delete(entry.Offset, "event")
	delete(entry.Offset, "row")
	if err := c.call(ctx, http.MethodPatch, "/offsets", offsetList{[]offsetEntry{entry}}, nil); err != nil {
		return err
	}
	return c.Resume(ctx)
}
