package topology

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// lagPatience is how long a replica may be over max_lag and still count as healthy.
const lagPatience = 30 * time.Second

// Lag is how far the host's slowest link is behind.
func (h *Host) Lag() (lag time.Duration) {
	for _, link := range h.Server.Links {
		lag = max(lag, link.Lag)
	}
	return lag
}

func (v *View) classify(h *Host) {
	h.Role, h.Problem = v.role(h)
	h.Down = v.down(h)
	if h.Role == model.RoleReplica && v.Primary != nil {
		h.Deposed, h.WasReadOnly = false, h.Server.ReadOnly
	}
	v.Track(&h.LaggingSince, h.Role == model.RoleReplica && h.Lag() > v.Policy.MaxLag)
	switch {
	case h.Problem != "" || h.Role != model.RoleReplica:
	case !h.Server.Binlog.Enabled || !h.Server.Binlog.LogsReplicated:
		h.Problem = "it does not log what it replicates"
	case v.Lasted(h.LaggingSince, lagPatience):
		h.Problem = fmt.Sprintf("it lags by more than %s", v.Policy.MaxLag)
	}
	// Time without a master does not count: every replica is cut off then, and MHA has yet to repoint it.
	v.Track(&h.UnhealthySince, h.Problem != "" && v.Primary != nil)
}

func (v *View) down(h *Host) bool {
	if v.Blind || h.Reachable() || h.Fault.Alive() || h == v.Primary {
		return false
	}
	if h.Deposed || v.lost(h) {
		return true
	}
	return h.Fault.Kind == model.Refused && len(v.replicasOf(h, connected)) == 0
}

func (v *View) role(h *Host) (model.Role, string) {
	switch {
	case h == v.Primary && h.Reachable():
		return model.RoleMaster, ""
	case h == v.Primary:
		return model.RoleMaster, h.Fault.Text
	case !h.Reachable():
		return model.RoleUnknown, h.Fault.Text
	case v.Primary == nil && slices.ContainsFunc(h.Server.Links, running):
		return model.RoleReplica, "there is no master"
	case v.Primary == nil:
		return model.RoleUnknown, "there is no master"
	}
	return v.upstream(h, len(v.All))
}

// upstream follows working links towards the master, for at most that many hops.
func (v *View) upstream(h *Host, hops int) (model.Role, string) {
	role, problem := model.RoleStale, "it replicates from nobody"
	if v.claims(h) {
		problem = "it is writable and does not replicate from the master"
	}
	for _, link := range h.Server.Links {
		source := v.source(link)
		switch {
		case !link.Connected:
			problem = "its replication from " + link.Source + " is not connected"
		case !link.Applying:
			problem = "its replication applier is stopped"
		case source == v.Primary:
			return model.RoleReplica, ""
		case source == nil || !source.Reachable() && !source.Deposed:
			role, problem = model.RoleUnknown, "it replicates from "+link.Source+", which cdcwatch cannot read"
		default:
			if source.Reachable() && source.Server.Binlog.LogsReplicated && hops > 0 {
				if above, _ := v.upstream(source, hops-1); above == model.RoleReplica {
					return model.RoleReplica, ""
				}
			}
			problem = fmt.Sprintf("it replicates from %s, which does not pass on the master's changes", source)
		}
	}
	return role, problem
}
