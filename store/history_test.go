package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func wantHistory(t *testing.T, s *Store, filter model.RecordFilter, want ...string) {
	t.Helper()
	records, err := s.History(filter)
	must(t, err)
	var got []string
	for _, r := range records {
		got = append(got, r.Code)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%+v: got %v, want %v", filter, got, want)
	}
}

func TestHistoryFilters(t *testing.T) {
	s, now := mustOpen(t, t.TempDir()), time.Now()
	must(t, s.Save(Change{Records: []model.Record{
		{Time: now.Add(-time.Hour), Code: "old", Subject: "<cdc>", Cluster: "orders"},
		{Time: now, Code: "other", Subject: "x", Summary: "<cdc>"},
		{Time: now, Code: "new", Subject: "orders"},
	}}))
	wantHistory(t, s, model.RecordFilter{Limit: 9}, "old", "other", "new")
	wantHistory(t, s, model.RecordFilter{Limit: 2}, "other", "new")
	wantHistory(t, s, model.RecordFilter{Limit: 9, Since: now.Add(-time.Minute)}, "other", "new")
	wantHistory(t, s, model.RecordFilter{Limit: 9, Name: "<cdc>"}, "old")
	wantHistory(t, s, model.RecordFilter{Limit: 9, Name: "orders"}, "old", "new")
}

func TestHistoryIsBoundedByAgeAndSizeAcrossRestarts(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	for i := range 6 {
		s := mustOpen(t, dir)
		s.Retain(24*time.Hour, 3500)
		must(t, s.Save(Change{Records: []model.Record{{Time: now.Add(time.Duration(i-6) * time.Hour), Code: fmt.Sprint(i), Summary: strings.Repeat("x", 1000)}}}))
		must(t, s.Close())
	}
	s := mustOpen(t, dir)
	wantHistory(t, s, model.RecordFilter{Limit: 9}, "3", "4", "5")
	s.Retain(90*time.Minute, 3500)
	must(t, s.Save(Change{}))
	wantHistory(t, s, model.RecordFilter{Limit: 9}, "5")
}

// BenchmarkHistory reads a history that is full at the default size.
func BenchmarkHistory(b *testing.B) {
	s, err := Open(b.TempDir())
	records := make([]model.Record, 60_000)
	for i := range records {
		records[i] = model.Record{Time: time.Now(), Code: "drift", Subject: fmt.Sprint("cdc-", i%1000), Cluster: "orders", Summary: strings.Repeat("x", 170)}
	}
	if err != nil || s.Save(Change{Records: records}) != nil {
		b.Fatal(err)
	}
	for name, filter := range map[string]model.RecordFilter{"newest": {Limit: 100}, "one connector": {Limit: 100, Name: "cdc-7"}, "all": {Limit: len(records)}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if found, err := s.History(filter); err != nil || len(found) == 0 {
					b.Fatal(len(found), err)
				}
			}
		})
	}
}
