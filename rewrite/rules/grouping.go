package rules

import (
	"slices"
	"strconv"
	"strings"

	"shardwise/rewrite/plan"
)

// onKeys makes a pattern of a rule that finds a cheaper way to one of GROUP BY's keys. The rule gets the key's
// definition and the other keys'. It returns the key's value after grouping, and any new key that this reads.
func onKeys(rule func(r *rewriter, key plan.Item, others []plan.Item) (plan.Expr, []plan.Item), because string) func(*rewriter, plan.Node) (plan.Node, string) {
	return on(func(r *rewriter, n *plan.Aggregate) (plan.Node, string) {
		project, ok := n.Input.(*plan.Project)
		if !ok || !n.Simple() || n.Having != nil {
			return nil, ""
		}
		keys := plan.ItemsOf(project, n.Keys...)
		for i, key := range keys {
			if key.Passes() || plan.Volatile(key.Expr) {
				continue
			}
			others := slices.Delete(slices.Clone(keys), i, i+1)
			if value, added := rule(r, key, others); value != nil {
				return regroup(n, project, key, plan.Defined(others), added, value), r.show(key.Expr) + because
			}
		}
		return nil, ""
	})
}

// regroup groups by the other keys and the added ones, and computes the old key once a group.
func regroup(n *plan.Aggregate, input *plan.Project, key plan.Item, others []plan.Col, added []plan.Item, value plan.Expr) plan.Node {
	inline := map[plan.Col]plan.Expr{key.Col: key.Expr}
	items := slices.DeleteFunc(slices.Clone(input.Items), func(item plan.Item) bool { return item.Col == key.Col })
	for _, item := range slices.Concat(added, plan.Passing(plan.Reads(key.Expr).List())) {
		if !slices.Contains(plan.Defined(items), item.Col) {
			items = append(items, item)
		}
	}
	grouped := &plan.Aggregate{
		Input: &plan.Project{Input: input.Input, Items: items},
		Keys:  plan.UniqueCols(slices.Concat(others, plan.Defined(added))),
		Aggs:  plan.Map(n.Aggs, func(agg plan.Item) plan.Item { return plan.Item{Col: agg.Col, Expr: plan.Substitute(agg.Expr, inline)} }),
	}
	return computing(grouped, n.Columns(), plan.Item{Col: key.Col, Expr: value})
}

// computing returns cols, of which the item defines one and n has the rest.
func computing(n plan.Node, cols []plan.Col, item plan.Item) plan.Node {
	items := plan.Passing(cols)
	items[slices.Index(cols, item.Col)] = item
	return &plan.Project{Input: n, Items: items}
}

// derive restates a value in terms of keys. Those that it reads must be exact, since equal floats can differ in sign.
func (r *rewriter) derive(value plan.Expr, keys []plan.Item) (plan.Expr, bool) {
	derived, ok := plan.Restate(value, keys)
	return derived, ok && len(keys) > 0 && plan.All(r.Types(plan.Exprs(plan.Reads(derived).List())...), plan.Type.IsExact)
}

// removeDerivedKey drops a key that is a function of the others, as it splits no group.
func removeDerivedKey(r *rewriter, key plan.Item, others []plan.Item) (plan.Expr, []plan.Item) {
	if value, ok := r.derive(key.Expr, others); ok {
		return value, nil
	}
	return nil, nil
}

// unwrapInjectiveKey groups by x in place of f(x), which makes the same groups if f is injective.
func unwrapInjectiveKey(r *rewriter, key plan.Item, _ []plan.Item) (plan.Expr, []plan.Item) {
	call, ok := key.Expr.(*plan.Call)
	if !ok || !r.injective(call) || plan.Constant(call) {
		return nil, nil
	}
	inner := r.itemFor(call.Args[0])
	return call.With(inner.Col), []plan.Item{inner}
}

func (r *rewriter) itemFor(e plan.Expr) plan.Item {
	if col, ok := e.(plan.Col); ok {
		return plan.Item{Col: col, Expr: col}
	}
	return r.Define(e)
}

func (r *rewriter) injective(call *plan.Call) bool {
	facts := plan.FactsOf(call.Name)
	if facts&(plan.Injective|plan.Spelling) == 0 || len(call.Args) != 1 {
		return false
	}
	t := r.Type(call.Args[0])
	// Spelling a FixedString drops its last zero bytes.
	return t.IsExact() && (facts&plan.Injective != 0 || !strings.HasPrefix(string(t.Base()), "DateTime") && !strings.HasPrefix(string(t.Base()), "Fixed"))
}

// groupByEnum groups by a byte where a key chooses among a few strings, and spells it out once a group.
func groupByEnum(r *rewriter, key plan.Item, _ []plan.Item) (plan.Expr, []plan.Item) {
	call, ok := plan.IsCall(key.Expr, "if", "multiIf")
	if !ok || plan.Constant(call) {
		return nil, nil
	}
	var names []string
	isResult := func(i int) bool { return i%2 == 1 || i == len(call.Args)-1 }
	for i, arg := range call.Args {
		if name, ok := texts.literal(arg); isResult(i) && (!ok || name.Slot != 0 || len(names) == maxEnumValues) {
			return nil, nil
		} else if isResult(i) && !slices.ContainsFunc(names, func(seen string) bool { return texts.compare(seen, name.SQL) == 0 }) {
			names = append(names, name.SQL)
		}
	}
	for i := range names {
		names[i] += " = " + strconv.Itoa(i)
	}
	enum, args := plan.Type("Enum8("+strings.Join(names, ", ")+")"), slices.Clone(call.Args)
	for i, arg := range args {
		if isResult(i) {
			args[i] = plan.Cast(arg, enum)
		}
	}
	code := r.Define(call.With(args...))
	return r.Convert(plan.Fn("toString", code.Col), r.Type(key.Col)), []plan.Item{code}
}

const maxEnumValues = 127
