// Package summary answers the parts of a plan that read one sharded table from that table's materialized views.
// The catalog vouches that a view holds what its query gives. This package proves that the plan needs no more than that.
package summary

import (
	"errors"
	"fmt"
	"slices"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
)

// Options is what decides whether a view may be read.
type Options struct {
	// Barred lists views that this statement must not read.
	Barred []catalog.Name
	// Settings holds those that are not at their defaults.
	Settings map[string]string
}

// unlikeInserts lists settings under which a query means something else than the same text did in a view.
var unlikeInserts = []string{
	"session_timezone", "final", "apply_deleted_mask", "enable_extended_results_for_datetime_functions", "function_date_trunc_return_type_behavior",
	"decimal_check_overflow", "date_time_overflow_behavior", "cast_keep_nullable",
}

// Rewriter finds the views for one query.
type Rewriter struct {
	env     *plan.Env
	options Options
	// Notes says of each view that was considered that it was used, or why not.
	Notes []string
}

// New returns a Rewriter for the plans of one Env.
func New(env *plan.Env, options Options) *Rewriter { return &Rewriter{env: env, options: options} }

// Rewrite returns a plan whose filters have been pushed down, reading views where it can. Only need is wanted of it.
func (r *Rewriter) Rewrite(root plan.Node, need plan.ColSet) plan.Node {
	var visit func(plan.Node) plan.Node
	visit = func(n plan.Node) plan.Node {
		var answered plan.Node
		switch n := n.(type) {
		case *plan.Aggregate:
			answered = r.cheapest(n.Input, true, func(m *match) (plan.Node, error) { return m.aggregate(n) })
		case *plan.Filter:
			if _, onTable := n.Input.(*plan.Scan); onTable {
				answered = r.cheapest(n, false, func(m *match) (plan.Node, error) {
					return m.rows(plan.UsedOutside(root, n).Union(need).Pick(n.Columns()))
				})
			}
		}
		if answered != nil {
			return plan.MapChildren(answered, func(child plan.Node) plan.Node { return withinSubqueries(child, visit) })
		}
		return plan.MapChildren(n, visit)
	}
	return visit(root)
}

func withinSubqueries(n plan.Node, visit func(plan.Node) plan.Node) plan.Node {
	n = plan.Mapper{Input: func(in plan.Node) plan.Node { return withinSubqueries(in, visit) }}.Apply(n)
	return plan.MapSubqueries(n, func(sub *plan.Subquery) plan.Expr { return sub.With(visit(sub.Plan)) })
}

// cheapest tries the views that group, or those that only filter, and returns nil if none will do.
func (r *Rewriter) cheapest(input plan.Node, grouped bool, answer func(*match) (plan.Node, error)) plan.Node {
	query, ok := readingOf(input)
	if !ok || query.scan.Table == nil || query.scan.Place != plan.Spread {
		return nil
	}
	var best *match
	var answered plan.Node
	for _, summary := range query.scan.Table.Summaries {
		m, err := r.match(query, summary)
		if err == nil && m.grouped != grouped {
			continue
		}
		var candidate plan.Node
		if err == nil {
			candidate, err = answer(m)
		}
		switch {
		case err != nil:
			r.note("the view %s is not used: %v", summary.View, err)
		case best == nil || m.size() < best.size():
			best, answered = m, candidate
		}
	}
	if best != nil {
		r.note("the view %s answers for %s%s", best.View, query.scan.Table.Name, best.remark())
	}
	return answered
}

func (r *Rewriter) match(query reading, summary catalog.Summary) (*match, error) {
	changed := slices.IndexFunc(unlikeInserts, func(name string) bool { return r.options.Settings[name] != "" })
	switch scan := query.scan; {
	case summary.Unusable != "":
		return nil, errors.New(summary.Unusable)
	case slices.Contains(r.options.Barred, summary.View):
		return nil, errors.New("the user may not read all of it, or it has just stopped agreeing with its table")
	case scan.Final || scan.Sample != "" || scan.Prewhere != nil:
		return nil, errors.New("the query has FINAL or SAMPLE")
	case changed >= 0:
		return nil, fmt.Errorf("the setting %s is changed", unlikeInserts[changed])
	}
	v, err := readView(r.env, summary, query.scan)
	if err != nil {
		return nil, err
	}
	return &match{Env: r.env, view: v, query: query}, nil
}

func (r *Rewriter) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// reading is filters and projections over one table, all in terms of the table's own columns.
type reading struct {
	scan  *plan.Scan
	conds []plan.Expr
	defs  map[plan.Col]plan.Expr
}

// maxLayers keeps the substitution of projections into each other small.
const maxLayers = 4

func readingOf(n plan.Node) (reading, bool) {
	var layers []plan.Node
	for len(layers) <= maxLayers && !slices.ContainsFunc(plan.Expressions(n), plan.Volatile) {
		switch top := n.(type) {
		case *plan.Filter, *plan.Project:
			layers, n = append(layers, n), plan.Inputs(n)[0]
		case *plan.Scan:
			read := reading{scan: top, defs: map[plan.Col]plan.Expr{}}
			for _, layer := range slices.Backward(layers) {
				read.add(layer)
			}
			return read, true
		default:
			return reading{}, false
		}
	}
	return reading{}, false
}

func (r *reading) add(layer plan.Node) {
	switch layer := layer.(type) {
	case *plan.Filter:
		r.conds = append(r.conds, plan.Map(layer.Conds, r.inline)...)
	case *plan.Project:
		for _, item := range layer.Items {
			r.defs[item.Col] = r.inline(item.Expr)
		}
	}
}

func (r *reading) inline(e plan.Expr) plan.Expr { return plan.Substitute(e, r.defs) }
