package memo

import (
	"math"
	"slices"
	"strings"

	"shardwise/rewrite/plan"
)

// growth describes an aggregate's state that grows with its rows.
type growth struct {
	prefix string
	// A state holds each value, or if distinct is set each different one, up to most.
	distinct bool
	most     float64
	// perValue is the width in bytes that costs as much as moving and merging one value.
	perValue float64
}

var unbounded = math.Inf(1)

// growths has longer prefixes before shorter ones. Plurals, such as quantiles, are matched without their s.
var growths = []growth{
	{"uniqExact", true, unbounded, 32}, {"groupUniqArray", true, unbounded, 32}, {"entropy", true, unbounded, 32},
	{"uniqCombined", true, 12_000, 12}, {"uniqHLL12", true, 300, 12}, {"uniq", true, 65_536, 12},
	{"groupArray", false, unbounded, 10}, {"quantileExact", false, unbounded, 10},
	{"quantileTiming", false, 2000, 8}, {"quantileBFloat16", true, 1000, 16}, {"quantile", false, 8192, 12},
	{"topK", true, 100, 64}, {"windowFunnel", false, unbounded, 10}, {"sequence", false, unbounded, 16},
}

// growing returns the aggregate in e, and how its state grows, if it does.
func growing(e plan.Expr) (*plan.Call, growth, bool) {
	call := e.(*plan.Call)
	if !call.Aggregate {
		return growing(call.Args[0])
	}
	name := strings.Replace(call.Name, "quantiles", "quantile", 1)
	if i := slices.IndexFunc(growths, func(g growth) bool { return strings.HasPrefix(name, g.prefix) }); i >= 0 {
		return call, growths[i], true
	}
	return nil, growth{}, false
}

func grows(agg plan.Item) bool {
	_, _, ok := growing(agg.Expr)
	return ok
}

// stateWidth is the width of the first half of an aggregate, if the rows make so many groups.
func (e estimate) stateWidth(partial plan.Expr, groups float64) float64 {
	call, g, ok := growing(partial)
	if !ok || call == partial {
		return 8
	}
	values := min(e.rows/groups, g.most)
	if g.distinct {
		values = min(values, e.distinctOf(plan.Reads(call.Args...).List()))
	}
	return 8 + g.perValue*values
}

// weight counts aggregates, with what they compute from each row, in units of a sum.
func weight(aggs []plan.Item) int {
	total := len(aggs)
	for _, agg := range aggs {
		total += 8 * count(grows(agg))
		plan.Contains(agg.Expr, func(e plan.Expr) bool {
			call, ok := e.(*plan.Call)
			total += count(ok && !call.Aggregate && call.Name != "toNullable")
			return false
		})
	}
	return total
}
