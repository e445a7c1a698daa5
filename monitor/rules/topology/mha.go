package topology

import (
	"time"

	"cdcwatch/monitor/model"
)

const (
	// expectFor covers the rest of a switch or a failover after any of MHA's calls.
	expectFor = 10 * time.Second
	// believeFor keeps a switch that was given up from naming a later failover.
	believeFor = 2 * time.Minute
)

// hear takes in the calls of MHA's hooks.
func (v *View) hear() {
	if v.Now.Sub(v.heard) > believeFor {
		v.told = model.MHACall{}
	}
	for _, command := range v.facts.Commands {
		if command.Kind != model.CommandMHA {
			continue
		}
		if v.heard = v.Now; command.MHA.Kind != "" && v.Master != "" && v.Addresses[command.MHA.From] == v.Master {
			v.told = command.MHA
		}
	}
}

// Expectant reports that MHA is at work, so that the cluster may change at any moment.
func (v *View) Expectant() bool { return v.Now.Sub(v.heard) < expectFor }

// toldKind is what MHA has called the change of master, or empty. A switch may break off before its start.
func (v *View) toldKind() model.Code {
	if v.told.Kind == model.Switchover && v.told.Step != "start" && v.MasterLost {
		return ""
	}
	return v.told.Kind
}
