package plan

import (
	"slices"
	"strings"
)

// combinators are the suffixes of aggregate functions, with longer ones before their own suffixes.
var combinators = []string{
	"SimpleState", "MergeState", "OrDefault", "Distinct", "Resample", "ForEach", "OrNull", "ArgMin", "ArgMax", "Array", "State", "Merge", "Map", "If",
}

// SplitCombinators strips suffixes until the name is a known one. They come back innermost first.
func SplitCombinators(name string, known func(string) bool) (base string, suffixes []string, ok bool) {
	for !known(name) {
		i := slices.IndexFunc(combinators, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
		if i < 0 {
			return "", nil, false
		}
		name, suffixes = strings.TrimSuffix(name, combinators[i]), append([]string{combinators[i]}, suffixes...)
	}
	return name, suffixes, true
}

// AggregateFacts is what the planner knows of an aggregate function.
type AggregateFacts uint8

// The facts of aggregates.
const (
	// Mergeable states survive a trip as strings and merge to the same result. A test proves it for each.
	Mergeable AggregateFacts = 1 << iota
	// Unordered results do not depend on the order of rows, beyond the rounding of floats.
	Unordered
	// Exact results have no such rounding unless the arguments are floats.
	Exact
	// IgnoresRepeats results are the same if a row comes twice.
	IgnoresRepeats
)

// Aggregates holds the facts of each aggregate that has any.
var Aggregates = func() map[string]AggregateFacts {
	index := map[string]AggregateFacts{}
	for facts, names := range map[AggregateFacts]string{
		Mergeable | Unordered | Exact | IgnoresRepeats: `min max uniq uniqExact uniqCombined uniqCombined64 uniqHLL12 uniqUpTo
			groupBitOr groupBitAnd groupBitmap minMap maxMap retention`,
		Mergeable | Unordered | Exact: `count sum avg sumWithOverflow sumCount sumMap groupBitXor groupArraySorted
			quantileExact quantilesExact quantileExactLow quantileExactHigh quantileExactWeighted quantilesExactWeighted
			quantileExactInclusive quantileExactExclusive quantileTiming quantilesTiming quantileTimingWeighted quantileBFloat16 quantilesBFloat16
			maxIntersections`,
		Mergeable | Unordered: `avgWeighted sumKahan varPop varSamp stddevPop stddevSamp covarPop covarSamp corr
			skewPop skewSamp kurtPop kurtSamp entropy simpleLinearRegression`,
		Mergeable: `any anyLast argMin argMax groupArray groupUniqArray quantile quantiles
			topK windowFunnel sequenceMatch sequenceCount`,
		Unordered | Exact: `grouping`,
	} {
		for name := range strings.FieldsSeq(names) {
			index[name] = facts
		}
	}
	return index
}()

// FactsOfAggregate returns the facts of an aggregate under its combinators.
func FactsOfAggregate(call *Call) (base string, suffixes []string, facts AggregateFacts) {
	base, suffixes, _ = SplitCombinators(call.Name, func(name string) bool { return Aggregates[name] != 0 })
	facts = Aggregates[base]
	for _, suffix := range suffixes {
		switch suffix {
		case "If", "Array", "OrNull", "Merge":
		case "Distinct", "Map", "ForEach", "Resample", "OrDefault":
			facts &^= Mergeable
		default:
			facts = 0
		}
	}
	if call.Nulls != "" {
		facts = 0
	}
	return base, suffixes, facts
}

// Is reports whether an aggregate call has all the given facts.
func (c *Call) Is(wanted AggregateFacts) bool {
	_, _, facts := FactsOfAggregate(c)
	return facts&wanted == wanted
}

// ExactAggregate reports whether the result is the same to the bit in any order of rows.
func (env *Env) ExactAggregate(call *Call) bool {
	return call.Is(Exact) && !slices.ContainsFunc(env.Types(call.Args...), func(t Type) bool {
		return strings.Contains(string(t), "Float")
	})
}

// Split is an aggregate in two halves: the first over parts of the rows, the second over its results.
type Split struct {
	Partial, Final []Item
	// Finish computes the original columns from Final's. It passes those that need nothing more.
	Finish []Item
}

// SplitAggregates halves every aggregate, or reports that one cannot be.
// A first half with no keys must drop its row if it saw no input, or min would see a default.
// No two parts have the same value in a column of disjoint, so counts of its different values add up.
func (env *Env) SplitAggregates(aggs []Item, disjoint ColSet) (Split, bool) {
	var split Split
	merged := func(partial *Call, merge func(Col) *Call) Col {
		i := slices.IndexFunc(split.Partial, func(item Item) bool { return Equal(item.Expr, partial) })
		if i < 0 {
			i = len(split.Partial)
			split.Partial = append(split.Partial, env.Define(partial))
			split.Final = append(split.Final, env.Define(merge(split.Partial[i].Col)))
		}
		return split.Final[i].Col
	}
	var groupings []Item
	for _, agg := range aggs {
		call := agg.Expr.(*Call)
		if call.Name == "grouping" {
			groupings, split.Finish = append(groupings, agg), append(split.Finish, Item{agg.Col, agg.Col})
			continue
		}
		if col, ok := CountsDistinct(call); ok && disjoint.Has(col) {
			split.Finish = append(split.Finish, Item{agg.Col, merged(call, func(partial Col) *Call { return Agg("sum", partial) })})
			continue
		}
		result := env.splitAggregate(call, merged)
		if result == nil {
			return Split{}, false
		}
		split.Finish = append(split.Finish, Item{agg.Col, result})
	}
	split.Final = append(split.Final, groupings...)
	return split, true
}

func (env *Env) splitAggregate(call *Call, merged func(*Call, func(Col) *Call) Col) Expr {
	base, suffixes, facts := FactsOfAggregate(call)
	if facts&Mergeable == 0 || slices.ContainsFunc(call.Args, Volatile) && base == "avg" {
		return nil
	}
	by := func(name string) func(Col) *Call { return func(partial Col) *Call { return Agg(name, partial) } }
	form := strings.Join(suffixes, "")
	switch name := base + "/" + form; name {
	case "count/", "count/If", "sum/", "sum/If":
		return merged(call, by("sum"))
	case "sum/OrNull", "sum/OrNullIf", "sum/IfOrNull":
		return merged(call, by("sum"))
	case "min/", "max/", "any/", "min/OrNull", "max/OrNull", "any/OrNull", "groupBitOr/", "groupBitXor/":
		return merged(call, by(base))
	case "avg/", "avg/If", "avg/OrNull", "avg/OrNullIf", "avg/IfOrNull":
		if t := env.Type(call.Args[0]); t.IsInteger() || t.IsFloat() || t.IsDecimal() {
			count := call.Named("count" + strings.ReplaceAll(form, "OrNull", ""))
			if !t.IsNullable() {
				count = count.With(call.Args[1:]...)
			}
			return Fn("divide", Fn("toFloat64", merged(call.Named("sum"+form), by("sum"))), merged(count, by("sum")))
		}
	}
	return env.splitByState(call, merged)
}

// splitByState sends the state as a string, since a raw state has no length on the wire.
func (env *Env) splitByState(call *Call, merged func(*Call, func(Col) *Call) Col) Expr {
	state := call.Named(call.Name + "State")
	stateType := env.Type(state)
	if !strings.HasPrefix(string(stateType), "AggregateFunction(") {
		return nil
	}
	// The state of xMerge is x's own.
	name := strings.TrimSuffix(call.Name, "Merge") + "Merge"
	merge := func(partial Col) *Call {
		return &Call{Name: name, Params: call.Params, Args: []Expr{Cast(partial, stateType)}, Aggregate: true}
	}
	// With Nullable arguments a state can have another result type than the plain call.
	probe := merge(env.NewColumn("state", "String"))
	if types, err := env.TryTypes(call, probe); err != nil || types[0] != types[1] {
		return nil
	}
	return merged(Cast(state, "String"), merge)
}

// CountsDistinct returns the column whose different values an aggregate counts exactly.
func CountsDistinct(e Expr) (Col, bool) {
	call, ok := IsCall(e, "uniqExact", "uniqExactIf")
	if !ok || len(call.Args) != 1+strings.Count(call.Name, "If") {
		return 0, false
	}
	col, ok := call.Args[0].(Col)
	return col, ok
}

// CutsDigits reports whether an aggregate's argument is a decimal that comes of a division.
func (env *Env) CutsDigits(call *Call) bool {
	divides := func(e Expr) bool { _, ok := IsCall(e, "divide"); return ok }
	return len(call.Args) == 1 && Contains(call.Args[0], divides) && env.Type(call.Args[0]).IsDecimal()
}
