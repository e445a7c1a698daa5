package redis

import (
	"reflect"
	"testing"

	"cdcwatch/monitor/model"
)

func TestParseMembers(t *testing.T) {
	got, err := parseMembers(`a1 10.0.0.1:6379@16379,cache-1.internal,shard-id=7 master,fail? - 0 1 3 disconnected 0-99 101 [100->-b2]
b2 :6379@16379 myself,slave a1 0 0 3 connected
c3 :0@0 master,noaddr - 0 0 1 disconnected
d4 10.0.0.4:6379@16379 handshake - 0 0 0 disconnected
e5 fd00::5:6379@16379 master - 0 0 2 connected 100
`)
	want := []model.Member{
		{ID: "b2", MasterID: "a1", Epoch: 3},
		{ID: "a1", Address: "10.0.0.1:6379", Hostname: "cache-1.internal", Epoch: 3, Failing: true, Slots: []model.SlotRange{{First: 0, Last: 99}, {First: 101, Last: 101}}},
		{ID: "c3", Epoch: 1, Failing: true},
		{ID: "e5", Address: "[fd00::5]:6379", Epoch: 2, Slots: []model.SlotRange{{First: 100, Last: 100}}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v)\nwant %+v", got, err, want)
	}
	if _, err := parseMembers(""); err == nil {
		t.Error("an empty answer was taken")
	}
}

func TestAClientCannotPassForAnother(t *testing.T) {
	got := parseClient("id=7 addr=10.1.0.1:5000 laddr=10.0.0.1:6379 name=user=admin omem=42 user=app lib-name=name=orders-1")
	if want := (model.RedisClient{ID: 7, Address: "10.1.0.1:5000", Name: "user=admin", User: "app", Backlog: 42}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
