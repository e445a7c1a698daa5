package model

import "testing"

// The slots are those that CLUSTER KEYSLOT gives.
func TestSlotOf(t *testing.T) {
	for name, want := range map[string]int{"123456789": 12739, "foo": 12182, "x{foo}{bar}": 12182, "foo{}{bar}": 8363, "foo{{bar}}": 4015, "": 0} {
		if got := SlotOf(name); got != want {
			t.Errorf("SlotOf(%q) = %d, want %d", name, got, want)
		}
	}
}
