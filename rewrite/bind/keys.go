package bind

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// groupKeys binds GROUP BY. A plain one, a ROLLUP or a CUBE has one set.
func (p *pipeline) groupKeys(groupBy *syntax.GroupBy) (plan.Grouping, [][]plan.Expr) {
	if groupBy == nil {
		return plan.Plain, nil
	}
	form := [...]plan.Grouping{plan.Plain, plan.Rollup, plan.Cube, plan.Sets}[groupBy.Form]
	if form == plan.Sets {
		p.checkKeysApart(slices.Concat(groupBy.Sets...))
		return form, plan.Map(plan.Map(groupBy.Sets, p.positions), untupled)
	}
	keys := p.positions(groupBy.Keys)
	if groupBy.All {
		for _, item := range p.items {
			keys = append(keys, withoutAggregates(item.expr)...)
		}
	}
	if !p.ansi {
		return form, [][]plan.Expr{untupled(keys)}
	}
	if form != plan.Plain {
		keys = []plan.Expr{plan.Fn(map[plan.Grouping]string{plan.Rollup: syntax.RollupKey, plan.Cube: syntax.CubeKey}[form], keys...)}
	}
	// Over no rows only GROUPING SETS gives the grand total that the standard asks for.
	sets := [][]plan.Expr{nil}
	for _, key := range keys {
		sets = product(sets, setsOf(key))
	}
	if len(sets) == 1 {
		return plan.Plain, plan.Map(sets, untupled)
	}
	return plan.Sets, plan.Map(sets, untupled)
}

// setsOf returns the grouping sets that one item of a standard GROUP BY stands for.
func setsOf(key plan.Expr) [][]plan.Expr {
	sets := [][]plan.Expr{nil}
	switch call, ok := plan.IsCall(key, syntax.RollupKey, syntax.CubeKey, "tuple"); {
	case !ok:
		return [][]plan.Expr{{key}}
	case call.Name == syntax.RollupKey:
		for n := range call.Args {
			sets = slices.Insert(sets, 0, call.Args[:n+1])
		}
	case call.Name == syntax.CubeKey:
		for _, arg := range call.Args {
			sets = product(sets, [][]plan.Expr{nil, {arg}})
		}
	default:
		sets[0] = call.Args
	}
	return sets
}

const maxSets = 4096

func product(left, right [][]plan.Expr) (sets [][]plan.Expr) {
	if len(left)*len(right) > maxSets {
		fail(exception.TooBigAST, "GROUP BY has more than %s grouping sets", strconv.Itoa(maxSets))
	}
	for _, b := range right {
		for _, a := range left {
			sets = append(sets, slices.Concat(a, b))
		}
	}
	return sets
}

// untupled makes a key of each member of a tuple, as a node does.
func untupled(keys []plan.Expr) (flat []plan.Expr) {
	for _, key := range keys {
		if tuple, ok := plan.IsCall(key, "tuple"); ok && !plan.Constant(key) {
			flat = append(flat, tuple.Args...)
		} else {
			flat = append(flat, key)
		}
	}
	return flat
}

// checkKeysApart refuses keys that are written differently and have one value, such as two names
// that a subquery gives a column. The plan has one column for them, but each is blank in its own sets.
func (p *pipeline) checkKeysApart(keys []syntax.Expr) {
	bound := plan.Map(keys, func(key syntax.Expr) plan.Expr { return plan.Tuple(p.positions([]syntax.Expr{key})) })
	for i, key := range keys {
		first := slices.IndexFunc(bound, func(other plan.Expr) bool { return plan.Equal(other, bound[i]) })
		if first >= 0 && !reflect.DeepEqual(keys[first], key) {
			plan.Refuse("GROUPING SETS has one key under two names")
		}
	}
}

// withoutAggregates returns the largest parts of e that hold no aggregate or window.
func withoutAggregates(e plan.Expr) []plan.Expr {
	call, ok := e.(*plan.Call)
	switch {
	case isAggregate(e) || isWindow(e) || plan.Constant(e) && !hasAggregate(e):
		return nil
	case ok && (hasAggregate(e) || plan.Contains(e, isWindow)):
		return slices.Concat(plan.Map(call.Args, withoutAggregates)...)
	}
	return []plan.Expr{e}
}

// realKeys drops constant keys, but for one if there are no others: with it, no input gives no row.
func (p *pipeline) realKeys(agg *plan.Aggregate, keys []plan.Expr) []plan.Expr {
	constant, real := plan.Partition(keys, plan.Constant)
	switch {
	case (agg.Grouping != plan.Plain || agg.Totals) && !p.ansi && slices.ContainsFunc(real, p.env.MayFold):
		plan.Refuse("it has totals or subtotals, and a key that may be constant")
	case agg.Totals && agg.Grouping == plan.Plain && !p.ansi && hasDerivedKey(real):
		plan.Refuse("it has totals, and a key that a node would compute after grouping")
	case len(constant) == 0 || p.ansi && agg.Grouping != plan.Plain:
		return keys
	case agg.Grouping != plan.Plain:
		plan.Refuse("%s has a constant key", string(agg.Grouping))
	case agg.Totals:
		plan.Refuse("it has totals and a constant key")
	case len(real) == 0:
		return constant[:1]
	}
	return real
}

var otherInjective = regexp.MustCompile(`NumToString|StringToNum|AssumeInjective|JulianDay|^(dict|bitmask|bitPositions|un(hex|bin)$|toFixedString$|reverseUTF8$)`)

// hasDerivedKey reports whether a node may group by other keys than these. Its totals then show f(0) where a key's default belongs.
func hasDerivedKey(keys []plan.Expr) bool {
	for i, key := range keys {
		call, ok := key.(*plan.Call)
		if !ok {
			continue
		}
		others := plan.Map(slices.Delete(slices.Clone(keys), i, i+1), func(other plan.Expr) plan.Item { return plan.Item{Expr: other} })
		if _, follows := plan.Restate(key, others); follows || plan.FactsOf(call.Name)&(plan.Injective|plan.Spelling) != 0 || otherInjective.MatchString(call.Name) {
			return true
		}
	}
	return false
}

func (p *pipeline) keyColumns(agg *plan.Aggregate, keys []plan.Expr) []plan.Col {
	values := plan.Map(keys, func(key plan.Expr) plan.Expr {
		if hasAggregate(key) {
			fail(exception.IllegalAggregation, "An aggregate function is found in %s", "GROUP BY")
		}
		return materialized(p.finish(key))
	})
	if agg.Grouping == plan.Plain {
		return p.columns(values)
	}
	if p.groupNulls && agg.Totals && !p.ansi {
		plan.Refuse("its subtotals have NULL keys, and its totals do not")
	}
	// These keys are blanked in some rows, so they are not the input's columns.
	if p.groupNulls {
		values = p.nullable(values)
	}
	items := plan.Map(values, p.env.Define)
	p.node = plan.Extend(p.node, items...)
	return plan.Defined(items)
}

func (p *pipeline) groupingSets(agg *plan.Aggregate, sets [][]plan.Col) {
	switch {
	case agg.Grouping == plan.Sets:
		agg.Sets = plan.Map(sets, plan.UniqueCols)
	case agg.Grouping == plan.Plain:
	case len(sets[0]) != len(agg.Keys):
		plan.Refuse("%s repeats a key", string(agg.Grouping))
	}
}
