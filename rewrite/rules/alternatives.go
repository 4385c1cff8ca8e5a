package rules

import (
	"iter"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
)

// alternative is a rule that may make a plan better or worse. It lists the changes that it could make.
type alternative struct {
	name string
	find func(*rewriter, plan.Node) []change
}

// change is one use of an alternative. Its plan is made only when it is to be costed.
type change struct {
	reason string
	apply  func() plan.Node
}

var alternatives = []alternative{
	{"PushLimitIntoUnion", pushLimitIntoUnion},
	{"PushLimitIntoOuterJoin", pushLimitIntoOuterJoin},
	{"ShareScans", shareScans},
	{"ShareRepeatedPlans", shareRepeatedPlans},
	{"SumBeforeChoosing", sumBeforeChoosing},
	{"JoinToWindow", joinToWindow},
	{"RestrictToKeys", restrictToKeys},
	{"FetchLate", fetchLate},
}

// Improve tries each alternative in turn, and goes on from every plan that accept takes, until it says to stop.
func Improve(env *plan.Env, from Outcome, cols []plan.Col, options Options, accept func(plan.Node) (taken, more bool)) Outcome {
	if from.Class < Joins {
		return from
	}
	r := &rewriter{Env: env, Options: options, class: from.Class}
	for _, alt := range alternatives {
		if !r.enabled(alt.name) {
			continue
		}
		for c := range r.changes(alt, &from.Root) {
			candidate := plan.Prune(c.apply(), plan.SetOf(cols...))
			taken, more := accept(candidate)
			if taken {
				from.Root, from.Firings = candidate, append(from.Firings, stage.Firing{Rule: alt.name, Reason: c.reason})
			}
			if !more {
				return from
			}
		}
	}
	return from
}

// changes yields each change once, looking afresh whenever the plan has been replaced.
func (r *rewriter) changes(alt alternative, root *plan.Node) iter.Seq[change] {
	return func(yield func(change) bool) {
		tried := map[string]int{}
		for looked := plan.Node(nil); looked != *root; {
			looked = *root
			seen := map[string]int{}
			for _, c := range alt.find(r, looked) {
				if seen[c.reason]++; seen[c.reason] <= tried[c.reason] {
					continue
				}
				if !yield(c) {
					return
				}
				if looked != *root {
					break
				}
				tried[c.reason]++
			}
		}
	}
}
