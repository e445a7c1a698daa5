package main

import (
	"io"
	"os"

	"golang.org/x/term"
)

// terminal returns the descriptor of a stream, and whether a person is at its other end.
func terminal(stream any) (int, bool) {
	file, ok := stream.(*os.File)
	return int(file.Fd()), ok && term.IsTerminal(int(file.Fd()))
}

// redraws reports whether out understands escape sequences.
func redraws(out io.Writer) bool {
	_, ok := terminal(out)
	return ok && os.Getenv("TERM") != "dumb"
}

// pageFor returns a page that has colour if out is a terminal, unless NO_COLOR is set.
func pageFor(out io.Writer) *page { return &page{colour: redraws(out) && os.Getenv("NO_COLOR") == ""} }

// marked is a line that starts with a label: green at level 0, yellow at 1 and red at 2.
func (p *page) marked(level int, label, format string, args ...any) {
	if label = plain(label); p.colour {
		label = []string{"\x1b[32m", "\x1b[33m", "\x1b[1;31m"}[max(level, 0)] + label + "\x1b[0m"
	}
	p.WriteString(label + " ")
	p.line(format, args...)
}
