package topics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// searchAgainAfter paces the search for topics that are known: Connect may have been deployed anew, on others.
const searchAgainAfter = 15 * time.Minute

// search is how the search for Connect's own topics stands.
type search struct {
	// began is when the number of connectors last changed, which may give it more to go by.
	began, last, lastFull time.Time
	connectors            int
	// trouble says why a storage's topic was not found.
	trouble map[model.Storage]string
	wanted  []model.Storage
}

// storage returns the name of one of Connect's own topics, if it is known.
func (m *Memory) storage(s model.Storage, policy Policy) string {
	return cmp.Or(policy.Storage[s], m.Storage[s])
}

// StorageToFind lists those of Connect's own topics to look for now. The longer it fails, the less often it tries.
func (m *Memory) StorageToFind(fleet Fleet, policy Policy, now time.Time) []model.Storage {
	s := &m.search
	if s.connectors != len(fleet.Connectors) {
		s.began, s.connectors = now, len(fleet.Connectors)
	}
	if s.connectors == 0 || m.swept.IsZero() || now.Sub(s.last) < min(max(2*time.Second, now.Sub(s.began)/30), searchAgainAfter) {
		return nil
	}
	again := now.Sub(s.lastFull) >= searchAgainAfter
	s.wanted = slices.DeleteFunc(model.Storages(), func(storage model.Storage) bool {
		return policy.Storage[storage] != "" || m.Storage[storage] != "" && !again
	})
	return slices.Clone(s.wanted)
}

// ConnectorTopics are those that cannot be Connect's own.
func (m *Memory) ConnectorTopics() map[string]bool {
	names := map[string]bool{commitsTopic: true}
	for name, t := range m.Topics {
		if len(t.owners) > 0 {
			names[name] = true
		}
	}
	return names
}

// AdoptStorage takes each topic that matches better than any other. What was found before stays until another is.
func (m *Memory) AdoptStorage(found model.Fact[model.StorageSearch]) {
	s := &m.search
	if s.last, s.trouble = found.Arrived(), map[model.Storage]string{}; found.Known() && found.At.Sub(s.lastFull) >= searchAgainAfter {
		s.lastFull = found.At
	}
	for _, storage := range s.wanted {
		matches, searched := found.Value[storage]
		best, names := 1, []string(nil)
		for name, n := range matches {
			if n > best {
				best, names = n, nil
			}
			if n == best {
				names = append(names, name)
			}
		}
		switch slices.Sort(names); {
		case found.Fault != nil:
			s.trouble[storage] = found.Fault.Text
		case !searched: // no offset has been committed yet
		case len(names) == 0:
			s.trouble[storage] = "no topic that it may read matches"
		case len(names) > 1:
			s.trouble[storage] = model.List(names) + " match equally"
		case m.Storage[storage] != names[0]:
			m.Storage[storage], m.learned = names[0], true
		}
	}
}

func (m *Memory) storageUnknown(fleet Fleet, policy Policy) []model.Finding {
	var reasons []string
	for _, storage := range model.Storages() {
		if trouble := m.search.trouble[storage]; trouble != "" && m.storage(storage, policy) == "" {
			reasons = append(reasons, fmt.Sprintf("its %s topic (%s)", storage, trouble))
		}
	}
	if len(reasons) == 0 || len(fleet.Connectors) == 0 {
		return nil
	}
	finding := model.ConnectTopicsUnknown.About(policy.Connect, "cdcwatch cannot find, and so does not watch, %s", strings.Join(reasons, " and "))
	return []model.Finding{finding.After(20 * time.Second)}
}
