package main

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowFirstLookIsFollowedByAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		codes := []int{1, 0}
		code, err := patiently(func() (code int, _ error) {
			time.Sleep(time.Minute)
			code, codes = codes[0], codes[1:]
			return code, nil
		})
		if code != 0 || err != nil {
			t.Errorf("got %d and %v, want the second look's verdict", code, err)
		}
	})
}
