//go:build lab

package lab_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"cdcwatch/lab"
)

// The old master lacks the column, so it drops the notes from the rows that it replicates.
func TestAuditFindsDroppedNotes(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	altered := s.Hosts[1]
	stayed := s.streamingConnector()
	s.must(s.AddNote(s.ctx, altered))
	s.insert(2)
	s.wantAllDelivered(stayed)

	s.must(s.Switch(s.ctx, altered))
	noted := s.insert(3)
	audit, err := stayed.WaitDelivered(s.ctx)
	s.must(err)
	if !slices.Equal(audit.Wrong, noted) {
		t.Fatalf("got %#v, want %v wrong", audit, noted)
	}

	s.must(s.PointMaster(altered))
	fresh := s.streamingConnector()
	writer := s.StartWriter(lab.WriterOptions{Mixed: true})
	s.waitForWrites()
	writer.Stop()
	s.wantAllDelivered(fresh)
	s.wantValue(altered, fmt.Sprintf("SELECT COUNT(*) FROM shop.ledger WHERE NOT note <=> value + %d", lab.NoteOffset), "2")
}

func TestNoteIsAddedUnderWrites(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 1})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	s.waitForWrites()
	s.must(s.AddNote(s.ctx, s.Master()))
	since := s.insert(1)[0]
	s.waitForWrites()
	s.wantValue(s.Master(), fmt.Sprintf("SELECT MIN(note <=> value + %d) FROM shop.ledger WHERE value >= %d", lab.NoteOffset, since), "1")
}

func TestRecordsOfAnotherTable(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 1})
	connector := s.streamingConnector()
	s.must(s.Master().Exec(s.ctx, "CREATE TABLE shop.parts (id VARCHAR(8) PRIMARY KEY, size INT)",
		"INSERT INTO shop.parts VALUES ('bolt', 7), ('nut', NULL)", "DELETE FROM shop.parts WHERE id = 'nut'"))
	s.must(connector.WaitRecords(s.ctx, "parts", 3))
	got, err := connector.Records(s.ctx, "parts")
	s.must(err)
	if want := []map[string]any{{"id": "bolt", "size": 7.0}, {"id": "nut", "size": nil}, nil}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	config, err := connector.Config(s.ctx)
	s.must(err)
	if config["database.user"] != connector.User {
		t.Errorf("the config is %v", config)
	}
}

func TestMonitorGrants(t *testing.T) {
	const query = "SELECT CONCAT(Process_priv, Repl_slave_priv, References_priv) FROM mysql.user WHERE User = '" + lab.MonitorUser + "'"
	for grants, want := range map[string]string{"": "YYY", "REFERENCES": "YNY", lab.NoGrants: "YNN"} {
		t.Run(want, func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{Hosts: 1, MonitorGrants: grants})
			s.wantValue(s.Master(), query, want)
		})
	}
}
