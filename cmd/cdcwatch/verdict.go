package main

import (
	"time"

	"cdcwatch/monitor/model"
)

// verdictCode is 0 when the gates pass, 2 when one refuses, and 1 when one waits or cannot tell.
func verdictCode(verdicts model.Verdicts) int {
	switch blocker, blocked := verdicts.Blocker(); {
	case !blocked:
		return 0
	case blocker.Outcome == model.Refuse:
		return 2
	}
	return 1
}

// patiently asks again while the answer is "not yet". Under writes a healthy replica
// is always a moment behind, and only a later look shows that it has caught up.
func patiently(ask func() (code int, err error)) (int, error) {
	code, err := ask()
	// The time counts from the first answer, which in a large fleet can take all of it.
	for deadline := time.Now().Add(3 * time.Second); code == 1 && err == nil && time.Now().Before(deadline); code, err = ask() {
		time.Sleep(100 * time.Millisecond)
	}
	return code, err
}

func verdictWord(verdicts model.Verdicts) string {
	return []string{"safe", "NOT YET", "UNSAFE"}[verdictCode(verdicts)]
}
