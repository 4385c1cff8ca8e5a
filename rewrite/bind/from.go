package bind

import (
	"cmp"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// from binds a FROM clause, and puts its columns in scope. PREWHERE belongs to its first table.
func (s *scope) from(from syntax.Source, prewhere syntax.Expr) plan.Node {
	switch from := from.(type) {
	case *syntax.Join:
		if s.ansi && (from.Kind == "RIGHT" || from.Kind == "FULL") {
			if before, after := cutAtComma(from); before != nil {
				return s.beside(s.from(before, prewhere), after)
			}
		}
		return s.join(s.from(from.Left, prewhere), from)
	case *syntax.ArrayJoin:
		return s.arrayJoin(s.from(from.Input, prewhere), from)
	case *syntax.Table:
		node, src := s.table(from)
		s.sources, s.starred = []*source{src}, src.all()
		return s.prewhere(node, s.expr(prewhere))
	}
	dummy := &source{columns: []column{{name: "dummy", expr: plan.Fn("materialize", plan.Int(0))}}}
	s.sources, s.starred = []*source{dummy}, dummy.all()
	return &plan.OneRow{}
}

// cutAtComma returns what stands on each side of a chain's last comma, or nil if it has none.
func cutAtComma(chain syntax.Source) (before, after syntax.Source) {
	join, ok := chain.(*syntax.Join)
	if !ok {
		return nil, nil
	}
	if join.Kind == "," {
		return join.Left, join.Right
	}
	rest := *join
	before, rest.Left = cutAtComma(join.Left)
	return before, &rest
}

// beside pairs rows with those of a chain of joins that pads only its own tables, since in standard SQL a comma binds last.
func (s *scope) beside(left plan.Node, chain syntax.Source) plan.Node {
	sources, starred, using := s.sources, s.starred, s.using
	s.using = nil
	right := s.from(chain, nil)
	s.sources, s.starred, s.using = append(sources, s.sources...), append(starred, s.starred...), append(using, s.using...)
	return &plan.Join{Kind: plan.Inner, Left: left, Right: right}
}

func (s *scope) prewhere(node plan.Node, cond plan.Expr) plan.Node {
	if cond == nil {
		return node
	}
	scan, ok := node.(*plan.Scan)
	switch {
	case plan.Volatile(cond) || !ok:
		plan.Refuse("PREWHERE is random, or not on a plain table")
	case !scan.Final && !s.final:
		return plan.Where(node, s.finishCond(cond)...)
	}
	early := *scan
	early.Prewhere = plan.And(s.finishCond(cond)...)
	return &early
}

func (s *scope) join(left plan.Node, clause *syntax.Join) plan.Node {
	right, src := s.table(clause.Right)
	if plan.HasTotals(left) || plan.HasTotals(right) {
		plan.Refuse("totals pass through a join")
	}
	join := &plan.Join{Kind: plan.JoinKind(clause.Kind), Left: left, Right: right}
	if clause.Kind == "," || clause.Kind == "CROSS" {
		join.Kind = plan.Inner
	} else if strictness := strings.ToUpper(cmp.Or(clause.Strictness, s.strictness)); strictness != "ALL" && join.Kind != plan.Paste {
		join.Strictness = strictness
	}
	if join.Strictness != "" {
		// Such a join needs its keys to be columns, even those that a subquery made of constants.
		join.Left, join.Right = s.asColumns(left, s.sources, s.using, false), s.asColumns(right, []*source{src}, nil, false)
	}
	s.bound = nil
	keys := s.usingKeys(clause, join, src)
	leftSources := s.sources
	s.sources = append(s.sources, src)
	if clause.On != nil {
		on := s.expr(clause.On)
		if plan.Volatile(on) || plan.Contains(on, func(e plan.Expr) bool { _, ok := plan.IsCall(e, "arrayJoin"); return ok }) {
			plan.Refuse("ON calls arrayJoin or a random function")
		}
		join.On = plan.Map(s.finishCond(on), s.env.AsJoinCondition)
	}
	if join.PadsLeft() {
		join.Left = s.asColumns(join.Left, leftSources, s.using, s.joinNulls)
	}
	if join.PadsRight() {
		join.Right = s.asColumns(join.Right, []*source{src}, nil, s.joinNulls)
	}
	return s.mergeKeys(join, src, keys)
}

// asColumns makes columns of a side's constants, as padding needs them to be, and makes all Nullable if asked.
func (s *scope) asColumns(node plan.Node, sources []*source, merged []column, nullable bool) plan.Node {
	var columns []*column
	for _, list := range append(plan.Map(sources, func(src *source) []column { return src.columns }), merged) {
		for i := range list {
			columns = append(columns, &list[i])
		}
	}
	exprs := plan.Map(columns, func(c *column) plan.Expr { return materialized(c.expr) })
	if nullable {
		exprs = s.nullable(exprs)
	}
	node, cols := s.materialize(node, exprs)
	for i, c := range columns {
		c.expr = cols[i]
	}
	return node
}

// usingKey is a column of USING, with the places where each side keeps it.
type usingKey struct {
	name        string
	left, right *column
	// leftValue and rightValue are the two sides' values in their common type, before any padding.
	leftValue, rightValue plan.Col
}

func (s *scope) usingNames(clause *syntax.Join, right *source) []string {
	if !clause.Natural {
		return plan.Map(clause.Using, func(e syntax.Expr) string {
			name, ok := e.(*syntax.Ident)
			if !ok {
				plan.Refuse("USING has an expression")
			}
			return strings.Join(name.Parts, ".")
		})
	}
	var names []string
	for _, c := range s.starred {
		if i := s.find(right.columns, c.name); i >= 0 && !right.columns[i].hidden {
			names = append(names, c.name)
		}
	}
	return names
}

// usingKeys turns USING into conditions. Both sides' columns take their common type, as on the server.
func (s *scope) usingKeys(clause *syntax.Join, join *plan.Join, right *source) []usingKey {
	var keys []usingKey
	for _, name := range s.usingNames(clause, right) {
		if slices.ContainsFunc(keys, func(key usingKey) bool { return key.name == name }) {
			continue
		}
		key := usingKey{name: name, left: s.leftKey(name)}
		i := s.find(right.columns, name)
		if key.left == nil || i < 0 {
			fail(exception.UnknownIdentifier, "The identifier %s in USING is not on both sides", syntax.QuoteIdent(name))
		}
		key.right = &right.columns[i]
		common := s.commonType(s.env.Types(key.left.use(), key.right.use()))
		join.Left, key.leftValue = s.retype(join.Left, key.left, common)
		join.Right, key.rightValue = s.retype(join.Right, key.right, common)
		join.On, keys = append(join.On, plan.Fn("equals", key.leftValue, key.rightValue)), append(keys, key)
	}
	if join.Strictness == "ASOF" && len(keys) > 0 {
		last := len(join.On) - 1
		join.On[last] = join.On[last].(*plan.Call).Named("greaterOrEquals")
	}
	return keys
}

func (s *scope) leftKey(name string) *column {
	if i := s.find(s.using, name); i >= 0 {
		return &s.using[i]
	}
	for _, src := range s.sources {
		if i := s.find(src.columns, name); i >= 0 {
			return &src.columns[i]
		}
	}
	return nil
}

func (s *scope) retype(node plan.Node, c *column, to plan.Type) (plan.Node, plan.Col) {
	node, cols := s.materialize(node, []plan.Expr{materialized(s.env.Convert(c.expr, to))})
	c.expr = cols[0]
	return node, cols[0]
}

// mergeKeys puts the right side in scope, and the columns of USING first.
func (s *scope) mergeKeys(join *plan.Join, right *source, keys []usingKey) plan.Node {
	values := make([]plan.Expr, len(keys))
	var matched plan.Item
	if join.Kind == plan.Full && !s.joinNulls && len(keys) > 0 {
		matched = s.env.Define(plan.Fn("materialize", plan.True))
		join.Left = plan.Extend(join.Left, matched)
	}
	for i, key := range keys {
		switch {
		case join.Kind == plan.Right:
			values[i] = key.right.expr
		case join.Kind != plan.Full:
			values[i] = key.left.expr
		case s.joinNulls:
			values[i] = s.env.Convert(plan.Fn("coalesce", key.left.expr, key.right.expr), s.env.Type(key.left.expr))
		default:
			values[i] = s.env.Convert(plan.Fn("if", matched.Col, key.left.expr, key.right.expr), s.env.Type(key.left.expr))
		}
	}
	node, cols := s.materialize(join, values)
	isKey := func(name string) bool {
		return slices.ContainsFunc(keys, func(key usingKey) bool { return s.same(key.name, name) })
	}
	others := slices.DeleteFunc(append(s.starred, right.all()...), func(c starColumn) bool { return isKey(c.name) })
	s.using = slices.DeleteFunc(s.using, func(c column) bool { return isKey(c.name) })
	s.starred = nil
	for i, key := range keys {
		s.using, s.starred = append(s.using, column{name: key.name, expr: cols[i]}), append(s.starred, starColumn{name: key.name})
	}
	s.starred = append(s.starred, others...)
	return node
}

// arrayJoinSource is the alias of the source that holds the names that ARRAY JOIN gives.
const arrayJoinSource = " ARRAY JOIN"

func (s *scope) arrayJoin(input plan.Node, clause *syntax.ArrayJoin) plan.Node {
	node := &plan.ArrayJoin{Input: input, Left: clause.Left}
	element := func(array plan.Expr) plan.Col {
		col := s.env.Define(plan.Fn("arrayJoin", array)).Col
		node.Items = append(node.Items, plan.Item{Col: col, Expr: array})
		return col
	}
	named := &source{alias: arrayJoinSource}
	replaced := map[*column]plan.Col{}
	for _, item := range clause.Items {
		alias, aliased := item.(*syntax.Alias)
		if aliased {
			item = alias.Expr
		}
		arrays, prefix := s.arraysNamed(item)
		switch {
		case aliased && arrays == nil:
			named.columns = append(named.columns, column{name: alias.Name, expr: element(s.finish(s.expr(item))), hidden: true})
		case arrays == nil:
			plan.Refuse("ARRAY JOIN has an item with no name of its own")
		}
		for _, array := range arrays {
			if aliased {
				name := alias.Name + strings.TrimPrefix(array.name, prefix)
				named.columns = append(named.columns, column{name: name, expr: element(array.use()), hidden: true})
			} else {
				replaced[array] = element(array.use())
			}
		}
	}
	for array, col := range replaced {
		array.expr, array.read = col, nil
	}
	s.sources, s.bound = append([]*source{named}, s.sources...), nil
	return node
}

// arraysNamed returns the column that an identifier names, or all the columns of a Nested.
func (s *scope) arraysNamed(e syntax.Expr) (arrays []*column, prefix string) {
	name, ok := e.(*syntax.Ident)
	if !ok || s.aliases[name.Parts[0]] != nil {
		return nil, ""
	}
	for _, src := range s.sources {
		parts := name.Parts
		if len(parts) > 1 && s.names(src, parts[:1]) {
			parts = parts[1:]
		}
		prefix = strings.Join(parts, ".")
		if i := s.find(src.columns, prefix); i >= 0 {
			return []*column{&src.columns[i]}, prefix
		}
		for i, c := range src.columns {
			if strings.HasPrefix(c.name, prefix+".") {
				arrays = append(arrays, &src.columns[i])
			}
		}
		if arrays != nil {
			break
		}
	}
	return arrays, prefix
}
