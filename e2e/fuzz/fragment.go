// Package fuzz makes random tables and queries, and compares the proxy's answers with one node's.
//
// Every query has just one right answer: a LIMIT follows a total order, floats add up exactly, and a join that picks
// any match shows only what all matches share. Only the outermost LIMIT may lack an order, and is judged by all the rows.
package fuzz

import "strings"

// fragment is a piece of SQL that knows simpler pieces that may take its place.
type fragment struct {
	// pattern has a ? for each part. A list has a separator instead, and leaves out its empty parts.
	pattern, separator string
	parts              []*fragment
	simpler            []*fragment
	// choice is 0, or the position from 1 of the simpler piece in use. Fragments that must go together share it.
	choice *int
}

func form(pattern string, parts ...*fragment) *fragment {
	return &fragment{pattern: pattern, parts: parts}
}

func list(separator string, parts ...*fragment) *fragment {
	return &fragment{separator: separator, parts: parts}
}

var nothing = form("")

// or returns f with pieces that may replace it, the simplest first.
func (f *fragment) or(simpler ...*fragment) *fragment {
	return &fragment{pattern: "?", parts: []*fragment{f}, simpler: simpler, choice: new(int)}
}

func (f *fragment) optional() *fragment { return f.or(nothing) }

// goesWith returns an optional f that is dropped just when the optional other is.
func (f *fragment) goesWith(other *fragment) *fragment {
	linked := f.optional()
	linked.choice = other.choice
	return linked
}

func (f *fragment) current() *fragment {
	for f.choice != nil && *f.choice > 0 {
		f = f.simpler[*f.choice-1]
	}
	return f
}

func (f *fragment) String() string {
	f = f.current()
	var pieces []string
	if f.separator != "" {
		for _, part := range f.parts {
			if text := part.String(); text != "" {
				pieces = append(pieces, text)
			}
		}
		return strings.Join(pieces, f.separator)
	}
	for i, text := range strings.Split(f.pattern, "?") {
		if pieces = append(pieces, text); i < len(f.parts) {
			pieces = append(pieces, f.parts[i].String())
		}
	}
	return strings.Join(pieces, "")
}

// shrink takes every simpler piece with which the case still fails, and reports whether it took any.
func (f *fragment) shrink(fails func() bool) (shrunk bool) {
	f = f.current()
	for i := range f.simpler {
		if *f.choice = i + 1; fails() {
			f.shrink(fails)
			return true
		}
		*f.choice = 0
	}
	for _, part := range f.parts {
		shrunk = part.shrink(fails) || shrunk
	}
	return shrunk
}
