package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// samples are measurements of one thing. There is at least one.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) mean() float64 {
	var sum float64
	for _, value := range s {
		sum += value
	}
	return sum / float64(len(s))
}

// figure sums samples up.
type figure struct {
	typical, worst float64
	n              int
	unit           string
}

func (s samples) byMedian(unit string) figure { return figure{s.median(), slices.Max(s), len(s), unit} }

// byMean is for CPU, where a median would leave out the work that is done only now and then.
func (s samples) byMean() figure { return figure{s.mean(), slices.Max(s), len(s), "% of a core"} }

func (f figure) String() string {
	if f.n == 0 {
		return "-"
	}
	return fmt.Sprintf("%.3f %s (%.3f; %d)", f.typical, f.unit, f.worst, f.n)
}

// comparison holds cdcwatch's figure against a target.
type comparison struct {
	against       string
	ours, theirs  figure
	found, target string
	held          bool
}

func ratioAtMost(limit float64, against string, ours, theirs figure) comparison {
	ratio := ours.typical / theirs.typical
	return comparison{against, ours, theirs, fmt.Sprintf("%.3f x", ratio), fmt.Sprintf("at most %g x", limit), ratio <= limit}
}

// result is what the measurement of a row found.
type result struct {
	comparisons []comparison
	// full is set if it was run for as long as its target asks.
	full bool
	note string
}

type verdict string

const (
	passed    verdict = "pass"
	shortened verdict = "too short to pass"
	missed    verdict = "MISS"
	failed    verdict = "FAILED"
	notRun    verdict = "not run"
)

type outcome struct {
	row
	result
	err error
}

func (o outcome) verdict() verdict { return o.judge(o.comparisons...) }

func (o outcome) judge(comparisons ...comparison) verdict {
	switch {
	case o.err != nil:
		return failed
	case len(comparisons) == 0:
		return notRun
	case slices.ContainsFunc(comparisons, func(c comparison) bool { return !c.held }):
		return missed
	case !o.full:
		return shortened
	}
	return passed
}

// report prints the table. Its error names the rows that missed or failed.
func report(w io.Writer, outcomes []outcome) error {
	table := []string{"\nRow\tcdcwatch\tAgainst\tIts figure\tResult\tTarget\tVerdict"}
	notes := []string{"\nA figure is the median, or for CPU the mean, and then (the worst; the number of samples)."}
	var problems []error
	for _, o := range outcomes {
		for _, c := range o.comparisons {
			table = append(table, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s", o.name, c.ours, c.against, c.theirs, c.found, c.target, o.judge(c)))
		}
		if len(o.comparisons) == 0 {
			table = append(table, fmt.Sprintf("%s\t-\t-\t-\t-\t-\t%s", o.name, o.verdict()))
		}
		notes = append(notes, strings.TrimSpace(fmt.Sprintf("%s: %s. %s", o.name, o.title, o.note)))
		if o.err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", o.name, o.err))
		} else if o.verdict() == missed {
			problems = append(problems, fmt.Errorf("%s missed its target", o.name))
		}
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(aligned, strings.Join(append(table, notes...), "\n"))
	return errors.Join(append(problems, err, aligned.Flush())...)
}
