package model

import (
	"context"
	"errors"
	"os"
	"syscall"
)

// FaultKind says what a failed question proves about the server that was asked.
type FaultKind string

const (
	// Refused means that nothing listens at the address; the question never arrived.
	Refused FaultKind = "refused"
	// Silent means no answer. The server may be alive, and may still act.
	Silent FaultKind = "silent"
	// Busy means that the server is alive and wants to be asked again.
	Busy FaultKind = "busy"
	// Rejected means that the server is alive and said no.
	Rejected FaultKind = "rejected"
	// Unshared means that the other daemons cannot be told of a step. That has one finding, and not one for each loop.
	Unshared FaultKind = "unshared"
)

// Fault is an error that is safe to show and store: it holds no secret.
type Fault struct {
	Kind FaultKind `json:"kind"`
	Text string    `json:"text"`
}

func (f *Fault) Error() string { return f.Text }

// Alive reports whether the fault itself shows that the server runs.
func (f *Fault) Alive() bool { return f.Kind == Busy || f.Kind == Rejected }

// FaultOf classifies an error. An adapter that knows better returns a *Fault itself.
func FaultOf(err error) *Fault {
	var fault *Fault
	switch {
	case err == nil:
		return nil
	case errors.As(err, &fault):
		return &Fault{Kind: fault.Kind, Text: err.Error()}
	case errors.Is(err, syscall.ECONNREFUSED):
		return &Fault{Kind: Refused, Text: "connection refused"}
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		return &Fault{Kind: Silent, Text: "no answer in time"}
	}
	return &Fault{Kind: Silent, Text: err.Error()}
}
