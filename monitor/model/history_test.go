package model

import "testing"

func TestAHistorySharesOnlyTheShapesThatAHostHasToo(t *testing.T) {
	same, other := Table{"shop", "orders"}, Table{"shop", "payments"}
	shape := func(spelling string) Shape { return Shape{NewColumn("id", spelling, 0, nil)} }
	before := History{Tables: map[Table]Recorded{same: {Shape: shape("int"), Key: []int{0}}, other: {Shape: shape("int")}}}
	host, after := map[Table]Shape{same: shape("int"), other: shape("int unsigned")}, before
	after.Share(host)
	if got := after.Tables[same]; &got.Shape[0] != &host[same][0] || len(got.Key) != 1 {
		t.Errorf("the same shape is not shared, or has lost its key: %+v", got)
	}
	if got := after.Tables[other].Shape[0]; got.Sign != Signed {
		t.Errorf("the history has taken the host's %+v", got)
	}
	if &before.Tables[same].Shape[0] == &host[same][0] {
		t.Error("a published fold was changed")
	}
}
