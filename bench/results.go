package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"shardwise/rewrite/stage"
)

type verdict string

const (
	right  verdict = "right"
	wrong  verdict = "wrong"
	failed verdict = "error"
	// unjudged is an answer to a query that one node cannot run.
	unjudged verdict = "unjudged"
)

// outcome is one query on one target.
type outcome struct {
	reply
	verdict verdict
	fault   error
	judged  bool
}

type queryResult struct {
	name     string
	outcomes map[string]outcome
}

// best is the fastest right time among the named targets.
func (q queryResult) best(names ...string) (fastest time.Duration, ok bool) {
	for _, name := range names {
		if o := q.outcomes[name]; o.verdict == right && (!ok || o.elapsed < fastest) {
			fastest, ok = o.elapsed, true
		}
	}
	return fastest, ok
}

// speedup is the best rival's time over the target's, if both are right.
func (q queryResult) speedup(name string, rivals []string) (float64, bool) {
	mine, ok := q.best(name)
	theirs, rivalled := q.best(rivals...)
	return float64(theirs) / float64(mine), ok && rivalled
}

var stockNames = slices.Sorted(maps.Keys(stockModes))

type results struct {
	targets   []target
	queries   []queryResult
	nameWidth int
}

const cellFormat = " | %-22.22s"

func (r results) heading() string {
	line := strings.Repeat(" ", r.nameWidth)
	for _, target := range r.targets {
		line += fmt.Sprintf(cellFormat, target.name)
	}
	return line + " | over the best stock mode"
}

func (r results) line(query int) string {
	q := r.queries[query]
	line := fmt.Sprintf("%-*s", r.nameWidth, q.name)
	for _, target := range r.targets {
		line += fmt.Sprintf(cellFormat, q.outcomes[target.name].cell())
	}
	line += " |"
	if ratio, ok := q.speedup(shardwise, stockNames); ok {
		line += fmt.Sprintf(" %5.2fx", ratio)
	}
	if route := q.outcomes[shardwise].route; route != "" && route != string(stage.Planned) {
		line += " (" + route + ")"
	}
	return line
}

var errorName = regexp.MustCompile(`\(([A-Z_]{6,})\)`)

func (o outcome) cell() string {
	switch o.verdict {
	case failed:
		if names := errorName.FindAllStringSubmatch(o.fault.Error(), -1); names != nil {
			return names[len(names)-1][1]
		}
		return string(failed)
	case wrong:
		return "WRONG"
	}
	cell := fmt.Sprintf("%6.0f ms %8.2f MB", o.elapsed.Seconds()*1000, megabytes(o.wireBytes))
	if o.verdict == unjudged {
		cell += "?"
	}
	return cell
}

func (r results) summary() string {
	var b strings.Builder
	for _, target := range r.targets {
		counts, wire := map[verdict]int{}, uint64(0)
		for _, q := range r.queries {
			counts[q.outcomes[target.name].verdict]++
			wire += q.outcomes[target.name].wireBytes
		}
		fmt.Fprintf(&b, "%-10s %d right, %d wrong, %d failed, %d unjudged (?); %.0f MB on the wire\n",
			target.name+":", counts[right], counts[wrong], counts[failed], counts[unjudged], megabytes(wire))
	}
	return b.String() + "\n" + r.comparison(shardwise, "the best stock mode", stockNames) +
		r.comparison(shardwise, oneNode, []string{oneNode}) + r.comparison(oneNode, "the best stock mode", stockNames)
}

func (r results) comparison(name, label string, rivals []string) string {
	logs, count, worst, worstName := 0.0, 0, math.Inf(1), ""
	for _, q := range r.queries {
		if ratio, ok := q.speedup(name, rivals); ok {
			logs, count = logs+math.Log(ratio), count+1
			if ratio < worst {
				worst, worstName = ratio, q.name
			}
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%s runs at %.2fx %s (geometric mean of %d; worst %.2fx, %s)\n", name, math.Exp(logs/float64(count)), label, count, worst, worstName)
}

// faults lists the proxy's wrong answers and errors, where the right answer is known.
func (r results) faults() error {
	var faults []error
	for _, q := range r.queries {
		if o := q.outcomes[shardwise]; o.judged && o.fault != nil {
			faults = append(faults, fmt.Errorf("%s: %.400s", q.name, o.fault))
		}
	}
	return errors.Join(faults...)
}
