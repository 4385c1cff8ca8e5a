package rewrite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"shardwise/rewrite/bind"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/memo"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/rules"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/summary"
	"shardwise/rewrite/syntax"
)

// compile is the whole path from a query's text to its stages.
func (j *job) compile(shape *syntax.Shape) (*variant, error) {
	if err := j.describe(); err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(j.ctx, shape, j.Server.Normalize)
	if err != nil {
		return nil, err
	}
	result := &variant{}
	err = plan.Catch(func() {
		if slices.ContainsFunc(j.Statement.Settings, func(s syntax.Setting) bool { return strings.EqualFold(s.SQL, "DEFAULT") }) {
			plan.Refuse("it sets a setting to DEFAULT, which only a query's text can do")
		}
		last := j.last()
		options := stage.Options{
			Last: last, Inner: j.inner(last), InSession: j.writes(), Streams: j.streams() && !j.writes(), Bounded: !j.Oversized,
			Tunable: func(name string) bool { return j.Changeable(name) && j.values[name] == "" },
		}
		env := plan.NewEnv(j.Catalog, j.typer(asClause(last, j.Statement.Settings)))
		bound := bind.Bind(env, tree, j.bindOptions())
		output := j.output(env, bound)
		views := summary.New(env, summary.Options{Barred: j.Unproved, Settings: j.values})
		logical, choice := j.optimize(env, bound, views)

		template := stage.Cut(env, choice.Plan(), output, options)
		template.Reads, template.Volatile = bound.Reads, changesByItself(env, bound.Root)
		template.Stages[len(template.Stages)-1].Rows = choice.Rows
		if j.Statement.Kind == syntax.KindExplainShards {
			template.Trace, j.fleeting = trace(env, logical, choice, output), true
			template.Trace.Notes = append(template.Trace.Notes, views.Notes...)
		}
		result.template, result.assumptions = template, env.Assumptions()
		if j.typedByParameter || slices.ContainsFunc(j.columns, func(c catalog.Column) bool { return strings.Contains(c.Name, "CAST(") }) {
			result.parameters = maps.Clone(j.Parameters)
		}
	})
	return result, err
}

// maxEffort bounds the search for one query, in joins costed. Alternatives are tried only while some is left.
const maxEffort = 60_000

// optimize applies the rules, and keeps each choice that they leave open if the search finds it cheaper.
func (j *job) optimize(env *plan.Env, bound *bind.Query, views *summary.Rewriter) (rules.Outcome, memo.Choice) {
	search := memo.New(env, memo.Options{
		Unproved: j.Unproved, AtHome: j.writes(), Oversized: j.Oversized, Seed: j.seed,
		Skips: func(table *catalog.Table) bool {
			return !j.unrouted && (table.Sharding.Trusted || bind.IsOn(j.values["optimize_skip_unused_shards"]))
		},
	})
	options := rules.Options{ANSI: j.ansi, Disabled: j.disabled, UseViews: views.Rewrite}
	outcome := rules.Apply(env, bound.Root, bound.Cols, options)
	best := search.Best(outcome.Root, bound.Cols)
	cheaper := func(candidate plan.Node) (taken, more bool) {
		choice := search.Best(candidate, bound.Cols)
		if taken = choice.Cost < 0.97*best.Cost; taken {
			best = choice
		}
		return taken, search.Effort < maxEffort
	}
	for _, id := range rules.Shareable(env, bound.Root, j.disabled) {
		shared := options
		shared.Shared = append(slices.Clone(options.Shared), id)
		candidate := rules.Apply(env, bound.Root, bound.Cols, shared)
		taken, more := cheaper(candidate.Root)
		if taken {
			options, outcome = shared, candidate
		}
		if !more {
			break
		}
	}
	outcome = rules.Improve(env, outcome, bound.Cols, options, cheaper)
	return outcome, best
}

func (j *job) bindOptions() bind.Options {
	return bind.Options{
		Database: j.Database, Settings: j.values, ANSI: j.ansi, Temporary: j.Temporary, Unproved: j.Unproved, Steady: j.steady,
		DescribeTable: func(from string) ([]catalog.Column, error) {
			j.fleeting = j.fleeting || !strings.HasPrefix(from, "numbers(")
			return j.Server.Describe(j.ctx, "TABLE "+from)
		},
		ParseExpr: func(sql string) (syntax.Expr, error) { return syntax.NormalizeExpr(j.ctx, sql, j.Server.Normalize) },
	}
}

func (j *job) typer(settings string) func(string) ([]plan.Type, error) {
	return func(sql string) ([]plan.Type, error) {
		j.typedByParameter = j.typedByParameter || strings.Contains(sql, "{")
		columns, err := j.Server.Describe(j.ctx, "("+sql+")"+settings)
		return plan.Map(columns, func(c catalog.Column) plan.Type { return plan.Type(c.Type) }), err
	}
}

// output gives the result the server's names and types. Where it has none, they are the binder's.
func (j *job) output(env *plan.Env, bound *bind.Query) stage.Result {
	result := stage.Result{Header: j.columns, Values: plan.Exprs(bound.Cols)}
	types := env.Types(result.Values...)
	if j.columns == nil {
		for i, name := range bound.Names {
			// A node refuses one name for two values.
			for n := 1; slices.ContainsFunc(result.Header, func(c catalog.Column) bool { return c.Name == name }); n++ {
				name = fmt.Sprintf("%s_%d", bound.Names[i], n)
			}
			result.Header = append(result.Header, catalog.Column{Name: name, Type: string(types[i])})
		}
	}
	if len(result.Header) != len(types) {
		plan.Refuse("the plan has another number of columns than the query")
	}
	stored := storedColumns(bound.Root)
	for i, column := range result.Header {
		wanted := plan.Type(column.Type)
		if !types[i].Resembles(wanted) {
			plan.Refuse("the plan gives %s the type %s, not %s", column.Name, string(types[i]), column.Type)
		}
		if first := slices.IndexFunc(result.Header, func(c catalog.Column) bool { return c.Name == column.Name }); first < i {
			if bound.Cols[first] != bound.Cols[i] {
				plan.Refuse("two different columns are named %s", column.Name)
			}
		}
		// Whether a computed value is LowCardinality depends on which of its operands a stage sees as constants.
		if types[i] != wanted || !stored.Has(bound.Cols[i]) {
			result.Values[i] = plan.Cast(result.Values[i], wanted)
		}
	}
	return result
}

func storedColumns(root plan.Node) plan.ColSet {
	var cols plan.ColSet
	plan.Walk(root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok {
			cols = cols.Union(plan.Outputs(scan))
		}
	})
	return cols
}

// changesByItself reports whether two runs over the same tables may differ.
func changesByItself(env *plan.Env, root plan.Node) bool {
	changes := false
	unsteady := func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		if !ok || call.Aggregate {
			return e == plan.Expr(plan.Clock)
		}
		builtin, known := env.Catalog.Builtins[call.Name]
		return known && !builtin.Deterministic || plan.FactsOf(call.Name)&(plan.Random|plan.Stateful|plan.PerQuery|plan.External) != 0
	}
	env.WalkShared(root, func(n plan.Node) {
		scan, reads := n.(*plan.Scan)
		changes = changes || reads && scan.Table == nil ||
			slices.ContainsFunc(plan.Expressions(n), func(e plan.Expr) bool { return plan.Contains(e, unsteady) })
	})
	return changes
}

func trace(env *plan.Env, logical rules.Outcome, choice memo.Choice, output stage.Result) *stage.Trace {
	return &stage.Trace{
		Class: logical.Class.String(), Rules: logical.Firings,
		Logical: env.Format(logical.Root), Rewritten: stage.SQL(env, logical.Root, output),
		Notes: []string{fmt.Sprintf("estimated work: %.0f ms", choice.Cost/1e6)},
	}
}
