package team

import "testing"

func TestDaemonsThatLoseKafkaTogetherGiveTheSameIDs(t *testing.T) {
	var one, other ids
	one.startFrom("earlier")
	before := one.NewID("drift")
	one.startFrom("last")
	other.startFrom("last")
	other.NewID("something that only the other sees")
	first := one.NewID("drift")
	if same := other.NewID("drift"); same != first {
		t.Errorf("one change has the ids %s and %s", first, same)
	}
	one.startFrom("last")
	if again := one.NewID("drift"); again == first || first == before {
		t.Errorf("three changes have the ids %s, %s and %s", before, first, again)
	}
}
