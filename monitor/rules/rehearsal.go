package rules

import (
	"time"

	"cdcwatch/monitor/model"
)

// rehearsalLife is how long the gates go on being asked for a dry run, which may wait for binlog reads.
const rehearsalLife = 10 * time.Second

// rehearse answers a dry run: it asks the gates as the operator's move would, and changes nothing.
func (c *connector) rehearse() *model.Rehearsal {
	if command := c.facts.Supposed; command != nil && command.Name == c.Name {
		c.rehearsal = orderOf(*command, c.view.Now)
	}
	if c.rehearsal == nil || c.view.Now.Sub(c.rehearsal.At) > rehearsalLife {
		return nil
	}
	gc := c.caseFor(c.rehearsal)
	if c.Move != nil && !c.Move.ReadAt.IsZero() {
		gc = c.Move.Final(gc)
		gc.Waive = append(c.rehearsal.Waive, gc.Waive...)
	}
	plan := gc.Plan()
	c.scans, c.Hurry = append(c.scans, plan.Scans...), c.Hurry || len(plan.Scans) > 0
	if restraint := c.restraint(gc.Waive); restraint != nil {
		plan.Verdicts = append(plan.Verdicts, *restraint)
	}
	if refusal := c.foreignRefusal(c.rehearsal); refusal != "" {
		plan.Verdicts = append(plan.Verdicts, model.Verdict{Gate: model.GateWorker, Outcome: model.Refuse, Evidence: refusal})
	}
	return &model.Rehearsal{Asked: c.rehearsal.At, Gates: plan.Verdicts, Repair: plan.Repair}
}
