package rules

import (
	"fmt"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// keepGone is how long the offset and config of a deleted connector are kept.
	keepGone = 7 * 24 * time.Hour
	// resetKnown outlasts the time that it takes to find a topic reset.
	resetKnown = 20 * time.Second

	startedAfresh = "its task was started again, perhaps without its offset, and may have taken a snapshot or skipped rows"
)

// keeping is the copy of a connector's offset and config, and what has become of Connect's.
type keeping struct {
	model.Kept
	Prefix string `json:"prefix,omitempty"`
	// Reset is the last loss of Connect's topics that has been taken into account.
	Reset time.Time `json:"reset,omitzero"`
	// Fate is empty while Connect's copy is sound. Episodes counts the changes for the worse.
	Fate     fate `json:"fate,omitempty"`
	Episodes int  `json:"episodes,omitempty"`
	// Unlisted is set while the connector itself is in no topic.
	Unlisted bool `json:"unlisted,omitempty"`

	// restarted is since when its offsets have come from a task whose start cdcwatch did not prepare.
	restarted time.Time
}

type fate string

const (
	inMemory fate = "in_memory"
	wentBack fate = "went_back"
	vanished fate = "vanished"
)

func (k *keeping) lose(how fate, why string) {
	if k.Fate != how {
		k.Fate, k.Lost = how, why
		k.Episodes++
	}
}

// accept takes whatever Connect has from now on for the truth.
func (k *keeping) accept() {
	if k.Fate != "" {
		k.Fate, k.Lost, k.Unlisted, k.Offset = "", "", false, model.Offset{}
	}
}

// keep follows the committed offset for as long as it can be trusted.
func (c *connector) keep() {
	k, before := &c.Keep, c.Keep.Fate
	if k.ID, k.Name, k.Config, k.Gone = c.ID, c.Name, c.Public, false; k.Prefix != c.Prefix {
		k.accept() // another prefix is another offset
		k.Prefix, k.Offset = c.Prefix, model.Offset{}
	}
	delivery := c.Delivery.Value
	if reset := model.Later(delivery.OffsetsReset, delivery.ConfigsReset); reset.After(k.Reset) {
		// A loss from before the copy was first taken says nothing about it.
		if k.Offset.Exists() && k.Fate == "" {
			k.lose(inMemory, "Kafka has lost Connect's own records, so its offset now lives only in the worker's memory")
		}
		k.Reset, k.Unlisted = reset, k.Unlisted || k.Fate != "" && delivery.ConfigsReset.After(k.Reset)
	}
	if c.Offset.KnownSince(k.ReadAt) && c.Move == nil {
		c.weighOffset(c.Offset.Value)
	}
	c.Store = c.Store || k.Fate != before
	c.eager = c.eager || k.Fate != ""
}

func (c *connector) weighOffset(offset model.Offset) {
	k := &c.Keep
	// A stream that has not been cut since the copy was taken has skipped nothing.
	unbroken := c.answer.Host != nil && c.answer.Since.Before(k.ReadAt.Add(justRead))
	c.view.Track(&k.restarted, !unbroken && !offset.Same(k.Offset))
	switch {
	case !k.Offset.Exists():
	case k.Fate == vanished:
		if offset.Exists() && !offset.Same(k.Offset) {
			k.Lost = startedAfresh
		}
		return
	case !offset.Exists():
		k.lose(vanished, "Connect no longer has its offset")
		return
	case offset.Same(k.Offset) && k.Fate != wentBack:
		if unbroken || k.Fate == "" && c.answer.Host != nil && c.view.Lasted(c.answer.Since, resetKnown) {
			k.ReadAt = c.Offset.At
		}
		return
	case k.Fate == inMemory && !unbroken:
		k.lose(vanished, startedAfresh)
		return
	case offset.InSnapshot:
		return
	case c.precedes(offset, k.Offset):
		k.lose(wentBack, fmt.Sprintf("its offset has gone back to %s, and no move of cdcwatch did that", offset))
		return
	case !unbroken && !c.view.Lasted(k.restarted, resetKnown) && c.Status.Value.Running():
		return // it may have started afresh, after a loss that is yet to be found
	}
	if offset.Exists() && !offset.InSnapshot {
		k.Offset, k.ReadAt = offset, c.Offset.At
		if !k.Unlisted {
			k.Fate, k.Lost = "", ""
		}
	}
}

// precedes reports whether a start from offset reads what one from kept does not.
func (c *connector) precedes(offset, kept model.Offset) bool {
	if offset.GTIDs.Empty() || kept.GTIDs.Empty() {
		return offset.Host != "" && offset.Host == kept.Host && offset.Position.Compare(kept.Position) < 0
	}
	// A start drops the origins that the connector filters out, and those that no host has.
	missing := kept.GTIDs.After(offset.GTIDs).Minus(c.Phantom)
	return !missing.From(func(origin model.HostID) bool {
		return !offset.GTIDs.Of(origin).Empty() || c.view.Hosts[origin] != nil && !c.Sources.Drops(string(origin))
	}).Empty()
}

// started takes the offset from which a move has started the task.
func (k *keeping) started(target model.Offset, now time.Time) {
	k.Offset, k.ReadAt, k.Fate, k.Lost, k.Unlisted = target, now, "", "", false
}

func (k *keeping) finding(subject string) model.Finding {
	restore, export := model.CommandFor(model.CommandRestore, subject), model.CommandFor("offsets export", subject)
	finding := model.OffsetLost.About(subject, "%s; cdcwatch has kept %s, of %s", k.Lost, k.Offset, k.ReadAt.UTC().Format(time.RFC3339))
	switch finding.Episode = k.Episodes; {
	case k.Gone:
		finding.Summary = "Connect no longer has the connector, and before that " + finding.Summary
		return finding.Then(fmt.Sprintf("Create it anew, stopped, from what `%s` prints and its secrets. Then run: %s", export, restore))
	case k.Unlisted:
		return finding.Then(fmt.Sprintf("Do not restart the worker until you have saved every connector's config from it, secrets and all: it will come back without them. Then create the connector anew, stopped, and run: %s", restore))
	}
	return finding.Then(fmt.Sprintf("Do not restart the worker. Run `%s`, or `%s` if this was meant.", restore, model.CommandFor(model.CommandAck, subject)))
}
