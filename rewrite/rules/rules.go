// Package rules rewrites a logical plan into one that gives the same rows, names and types for less work.
// Patterns look at one operator and run to a fixed point. Passes carry context through a whole plan.
// Alternatives are good only sometimes, so the caller keeps those that cost less.
package rules

import (
	"slices"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
)

// Class is how much there is to plan. A simple query runs only the rules that it can use.
type Class int

// The classes.
const (
	// Lookup only filters, sorts and limits one table.
	Lookup Class = iota
	// OneTable also groups it.
	OneTable
	// Joins is any other query.
	Joins
)

func (c Class) String() string { return [...]string{"lookup", "one table", "joins"}[c] }

// Options is what rules need to know besides the plan.
type Options struct {
	ANSI bool
	// Disabled names the rules that must not fire.
	Disabled []string
	// Shared lists the CTEs to compute once. Others are copied to each reader.
	Shared []int
	// UseViews reads materialized views in place of tables where it can.
	UseViews func(n plan.Node, need plan.ColSet) plan.Node
	// AsWritten stops where UseViews would be called, which is how a view's own query is read.
	AsWritten bool
}

// Outcome is a rewritten plan, and how it came about.
type Outcome struct {
	Root    plan.Node
	Class   Class
	Firings []stage.Firing
}

type rewriter struct {
	*plan.Env
	Options
	class   Class
	firings []stage.Firing
}

// Apply rewrites a bound plan, of which cols are wanted. It fails through plan.Fail.
func Apply(env *plan.Env, root plan.Node, cols []plan.Col, options Options) Outcome {
	r := &rewriter{Env: env, Options: options, class: classify(root)}
	root = r.withSubplans(root, plan.SetOf(cols...), r.pipeline)
	return Outcome{root, r.class, r.firings}
}

// pipeline is all that happens to a plan, in order.
func (r *rewriter) pipeline(n plan.Node, need plan.ColSet) plan.Node {
	n = r.inlineCTEs(n)
	n = plan.Prune(n, need)
	n = r.decorrelate(n)
	n = r.settle(n, need)
	// A join that has become inner can infer more, now that the filters are beneath its projections.
	if smaller := r.removeUnreadJoins(r.removeEmptyPlans(n), need); smaller != n || r.hasFired(outerToInner) {
		n = r.settle(smaller, need)
	}
	if r.AsWritten {
		return r.pruneColumns(n, need)
	}
	if viewed := r.UseViews(n, need); viewed != n {
		n = r.settle(viewed, need)
	}
	if regrouped := r.match(n, keyPatterns); regrouped != n {
		n = r.settle(regrouped, need)
	}
	n = r.match(n, latePatterns)
	return r.pruneColumns(n, need)
}

// settle runs the rules that open the way for each other.
func (r *rewriter) settle(n plan.Node, need plan.ColSet) plan.Node {
	n = r.match(n, patterns)
	n = r.pushFilters(n)
	n = r.pruneColumns(n, need)
	return r.match(n, patterns)
}

// pattern is a rule about one operator. It returns the replacement and why, or nil.
type pattern struct {
	name string
	// from is the simplest class of query that can use the rule.
	from  Class
	apply func(*rewriter, plan.Node) (plan.Node, string)
}

var patterns = []pattern{
	{"MergeProjections", Lookup, on(mergeProjections)},
	{"MergeFilters", Lookup, on(mergeFilters)},
	{"FoldConstants", Lookup, onTerms(foldConstants)},
	{"PushNot", Lookup, onTerms(pushNot)},
	{"ExposeColumns", Lookup, onTerms(exposeColumns)},
	{"FactorOr", Lookup, onConditions(factorOr)},
	{"EqualityChainToIn", Lookup, onTerms(equalityChainToIn)},
	{"RemoveRepeatedConditions", Lookup, onConditions(removeRepeatedConditions)},
	{"FindContradiction", Lookup, on(findContradiction)},
	{"MergeRanges", Lookup, onConditions(mergeRanges)},
	{"PullUpProjection", Joins, on(pullUpProjection)},
	{"MirrorRightJoin", Joins, on(mirrorRightJoin)},
	{"FlattenUnions", Joins, on(flattenUnions)},
	{"IntersectToGrouping", Joins, on(intersectToGrouping)},
	{"ExceptToGrouping", Joins, on(exceptToGrouping)},
	{"RemoveInnerDistinct", OneTable, on(removeInnerDistinct)},
	{"RemoveNeedlessDistinct", OneTable, on(removeNeedlessDistinct)},
	{"NormalizeCount", OneTable, onAggregates(normalizeCount)},
	{"SumIfToCountIf", OneTable, onAggregates(sumIfToCountIf)},
	{"RemoveAggregateOfKey", OneTable, onAggregates(removeAggregateOfKey)},
	{"MoveFunctionOutOfAny", OneTable, onAggregates(moveFunctionOutOfAny)},
	{"UnwrapInjectiveInUniq", OneTable, onAggregates(unwrapInjectiveInUniq)},
	{"DistinctAggregateToSet", OneTable, onAggregates(distinctAggregateToSet)},
	{"ReuseAggregate", OneTable, on(reuseAggregate)},
	{"RemoveInnerSort", Lookup, removeInnerSort},
	{"RemoveRepeatedSortKey", Lookup, onSortKeys(repeatsSortKey, " is sorted by twice")},
	{"RemoveDerivedSortKey", Lookup, onSortKeys(breaksNoTie, " can break no tie")},
	{"RemoveMonotonicSortKey", Lookup, onSortKeys(coarsensNextKey, " rises with the next key")},
	{"RemoveDerivedLimitKey", Lookup, on(removeDerivedLimitKey)},
	{"MergeLimits", Lookup, on(mergeLimits)},
}

// keyPatterns run once views have been looked for, since a view is matched by its keys as they are written.
var keyPatterns = []pattern{
	{"RemoveDerivedKey", OneTable, onKeys(removeDerivedKey, " follows from the other keys")},
	{"UnwrapInjectiveKey", OneTable, onKeys(unwrapInjectiveKey, " groups as its argument does")},
	{"GroupByEnum", OneTable, onKeys(groupByEnum, " is one of a few strings")},
}

// latePatterns run once filters are where they belong.
var latePatterns = []pattern{
	{"InToSemiJoin", Joins, on(inToSemiJoin)},
	{"FilterBeforeFinal", Lookup, on(filterBeforeFinal)},
}

// The rules that are parts of passes.
const (
	pushFilters       = "PushFilters"
	inferPredicates   = "InferPredicates"
	deriveFromOr      = "DeriveFiltersFromOr"
	crossToInner      = "CrossToInnerJoin"
	outerToInner      = "OuterToInnerJoin"
	pruneColumns      = "PruneColumns"
	shareCTE          = "ShareCTE"
	removeEmptyPlans  = "RemoveEmptyPlans"
	removeUnreadJoins = "RemoveUnreadJoins"
)

// Names lists every rule that can be switched off.
func Names() []string {
	return slices.Concat(
		[]string{pushFilters, inferPredicates, deriveFromOr, crossToInner, outerToInner, pruneColumns, shareCTE, removeEmptyPlans, removeUnreadJoins},
		plan.Map(slices.Concat(patterns, keyPatterns, latePatterns), func(p pattern) string { return p.name }),
		plan.Map(alternatives, func(a alternative) string { return a.name }),
	)
}

// on makes a pattern of a rule about one kind of operator.
func on[N plan.Node](rule func(*rewriter, N) (plan.Node, string)) func(*rewriter, plan.Node) (plan.Node, string) {
	return func(r *rewriter, n plan.Node) (plan.Node, string) {
		if typed, ok := n.(N); ok {
			return rule(r, typed)
		}
		return nil, ""
	}
}

// onConditions makes a pattern of a rule about the conditions of a filter or a standard join. No reason means no change.
func onConditions(rule func(*rewriter, []plan.Expr) ([]plan.Expr, string)) func(*rewriter, plan.Node) (plan.Node, string) {
	return func(r *rewriter, n plan.Node) (plan.Node, string) {
		switch n := n.(type) {
		case *plan.Filter:
			if conds, reason := rule(r, n.Conds); reason != "" {
				return plan.Where(n.Input, conds...), reason
			}
		case *plan.Join:
			if conds, reason := rule(r, n.On); reason != "" && n.Strictness == "" {
				return &plan.Join{Kind: n.Kind, Left: n.Left, Right: n.Right, On: conds}, reason
			}
		}
		return nil, ""
	}
}

// maxRounds ends the search for a fixed point, should two rules ever undo each other.
const maxRounds = 50

// match applies patterns from the leaves up until none fits.
func (r *rewriter) match(root plan.Node, table []pattern) plan.Node {
	usable, _ := plan.Partition(table, func(p pattern) bool { return p.from <= r.class && r.enabled(p.name) })
	settled := map[plan.Node]bool{}
	var visit func(n plan.Node, round int) plan.Node
	visit = func(n plan.Node, round int) plan.Node {
		if settled[n] {
			return n
		}
		n = plan.MapChildren(n, func(child plan.Node) plan.Node { return visit(child, round) })
		for _, p := range usable {
			if replacement, reason := p.apply(r, n); replacement != nil && round < maxRounds {
				r.fired(p.name, reason)
				return visit(replacement, round+1)
			}
		}
		settled[n] = true
		return n
	}
	return visit(root, 0)
}

func (r *rewriter) enabled(rule string) bool { return !slices.Contains(r.Disabled, rule) }

func (r *rewriter) fired(rule, reason string) {
	if firing := (stage.Firing{Rule: rule, Reason: reason}); !slices.Contains(r.firings, firing) {
		r.firings = append(r.firings, firing)
	}
}

func (r *rewriter) hasFired(rule string) bool {
	return slices.ContainsFunc(r.firings, func(f stage.Firing) bool { return f.Rule == rule })
}

// show prints expressions for a reason.
func (r *rewriter) show(exprs ...plan.Expr) string {
	return plan.Printer{Column: r.Name, Subquery: func(*plan.Subquery) string { return "(subquery)" }}.List(exprs)
}

// pruneColumns is valid because no operator's rows depend on a column that it does not name.
func (r *rewriter) pruneColumns(n plan.Node, need plan.ColSet) plan.Node {
	if !r.enabled(pruneColumns) {
		return n
	}
	pruned := plan.Prune(n, need)
	if pruned != n {
		r.fired(pruneColumns, "nothing reads some columns")
	}
	return pruned
}

func classify(root plan.Node) Class {
	class, sources := Lookup, 0
	plan.Walk(root, func(n plan.Node) {
		switch n.(type) {
		case *plan.Scan, *plan.OneRow:
			sources++
		case *plan.Shared:
			class = Joins
		case *plan.Aggregate, *plan.Window, *plan.ArrayJoin:
			class = max(class, OneTable)
		}
	})
	if sources > 1 {
		return Joins
	}
	return class
}

// Exists reports whether a rule has the name.
func Exists(name string) bool { return slices.Contains(Names(), name) }
