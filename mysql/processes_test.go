package mysql

import (
	"testing"

	"cdcwatch/monitor/model"
)

func TestLightListOnlyConfirmsTheFullOne(t *testing.T) {
	var l lists
	l.take(false, []model.Thread{{ID: 9}, {ID: 4}})
	for name, threads := range map[string][]model.Thread{"one gone": {{ID: 4}}, "one new": {{ID: 4}, {ID: 9}, {ID: 12}}, "one replaced": {{ID: 4}, {ID: 12}}} {
		if l.take(true, threads) {
			t.Errorf("a light list with %s was believed", name)
		}
	}
	if !l.take(true, []model.Thread{{ID: 4}, {ID: 9}}) {
		t.Error("a light list with the same threads was not believed")
	}
}

func TestFullListComesAgainAfterSomeLightOnes(t *testing.T) {
	var l lists
	for range lightLists {
		if !l.mayBeLight() {
			t.Fatal("a full list was due too soon")
		}
		l.take(true, nil)
	}
	if l.mayBeLight() {
		t.Error("no full list was due")
	}
	if l.take(false, nil); !l.mayBeLight() {
		t.Error("a full list did not begin the count anew")
	}
}
