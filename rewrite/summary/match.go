package summary

import (
	"errors"
	"fmt"
	"slices"

	"shardwise/rewrite/plan"
)

// match is one attempt to answer a reading of a table from a view.
type match struct {
	*plan.Env
	*view
	query reading
	// known gives a column to each key that the query may use, and converted defines it over the view's own.
	known, converted []plan.Item
	// interior, if set, holds for the buckets that lie wholly inside the query's range of time. The table gives the rest.
	interior []plan.Expr
}

func (m *match) show(e plan.Expr) string {
	return plan.Printer{Column: m.Name, Subquery: func(*plan.Subquery) string { return "(subquery)" }}.Expr(e)
}

func (m *match) remark() string {
	if m.interior != nil {
		return ", but for the two ends of the range of time"
	}
	return ""
}

// filter returns the conditions that pick the query's rows from the view's.
func (m *match) filter() ([]plan.Expr, error) {
	left := m.query.conds
	for _, wanted := range m.conds {
		at := slices.IndexFunc(left, func(cond plan.Expr) bool { return m.sameCondition(cond, wanted) })
		if at < 0 {
			return nil, fmt.Errorf("it has only the rows where %s", m.show(wanted))
		}
		left = slices.Delete(slices.Clone(left), at, at+1)
	}
	if m.tableIsQuicker() {
		return nil, errors.New("the table's primary key finds the rows sooner")
	}
	m.learnKeys()
	var conds []plan.Expr
	for _, cond := range left {
		restated, err := m.restate(cond)
		if err != nil {
			if restated = m.timeBound(cond); restated == nil {
				return nil, err
			}
		}
		conds = append(conds, restated)
	}
	return conds, nil
}

// sameCondition compares a query's condition with a view's. A cached plan keeps only the queries with the same verdict.
func (m *match) sameCondition(cond, wanted plan.Expr) bool {
	var literals []*plan.Const
	var values []string
	var alike func(a, b plan.Expr) bool
	alike = func(a, b plan.Expr) bool {
		switch a := a.(type) {
		case *plan.Const:
			if b, ok := b.(*plan.Const); ok && a.Slot != 0 {
				literals, values = append(literals, a), append(values, b.SQL)
				return true
			}
		case *plan.Call:
			b, ok := b.(*plan.Call)
			return ok && a.Name == b.Name && a.Params == nil && b.Params == nil && slices.EqualFunc(a.Args, b.Args, alike)
		}
		return plan.Equal(a, b)
	}
	if !alike(cond, wanted) {
		return false
	}
	same := slices.Equal(plan.Map(literals, func(c *plan.Const) string { return c.SQL }), values)
	m.Assume(func(later ...string) bool { return slices.Equal(later, values) == same }, literals...)
	return same
}

func (m *match) learnKeys() {
	for i, t := range m.Types(plan.Map(m.keys, func(key stored) plan.Expr { return key.value })...) {
		if key := m.keys[i]; keepsValues(t, m.Type(key.col)) {
			col := m.NewColumn(key.name, t)
			m.known = append(m.known, plan.Item{Col: col, Expr: key.value})
			m.converted = append(m.converted, plan.Item{Col: col, Expr: m.Convert(key.col, t)})
		}
	}
}

// restate writes a value of the table's rows in terms of the view's keys.
func (m *match) restate(e plan.Expr) (plan.Expr, error) {
	restated, ok := plan.Restate(plan.Replace(e, m.fromFinerBucket), m.known)
	if !ok {
		return nil, fmt.Errorf("its keys do not decide %s", m.show(e))
	}
	return restated, nil
}

// source reads the view's rows that pass the conditions, with the known keys and the measures.
func (m *match) source(conds []plan.Expr) plan.Node {
	return plan.Where(plan.Extend(m.scan(m.Env), m.converted...), conds...)
}

// rows answers a filter from a view that only filters.
func (m *match) rows(cols []plan.Col) (plan.Node, error) {
	if len(m.conds) == 0 {
		return nil, errors.New("it has as many rows as the table")
	}
	conds, err := m.filter()
	if err != nil {
		return nil, err
	}
	items := plan.Passing(cols)
	for i, col := range cols {
		if items[i].Expr, err = m.restate(col); err != nil {
			return nil, fmt.Errorf("it lacks the column %s", m.names[col])
		}
	}
	return &plan.Project{Input: m.source(conds), Items: items}, nil
}
