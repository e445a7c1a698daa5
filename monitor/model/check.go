package model

import "fmt"

// Grade is how one of the doctor's checks came out.
type Grade string

// The grades. A tip is about something that works, and could be safer.
const (
	Fine  Grade = "ok"
	Tip   Grade = "tip"
	Amiss Grade = "fail"
)

// Check is one thing that cdcwatch doctor has tried.
type Check struct {
	Grade Grade `json:"grade"`
	// Subject is spelt as in the findings about the same thing.
	Subject string `json:"subject"`
	Summary string `json:"summary"`
	Fix     string `json:"fix,omitempty"`
}

// About makes a check with that grade.
func (g Grade) About(subject, format string, args ...any) Check {
	return Check{Grade: g, Subject: subject, Summary: fmt.Sprintf(format, args...)}
}

// Then returns the check with its fix.
func (c Check) Then(fix string) Check {
	c.Fix = fix
	return c
}
