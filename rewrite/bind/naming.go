package bind

import (
	"slices"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// nameOf returns the name that the server gives a select item. An outer query may use it.
func (s *scope) nameOf(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Alias:
		return e.Name
	case *syntax.Ident:
		return s.shortName(e.Parts)
	case *syntax.Literal:
		return e.SQL
	case *syntax.Param:
		return e.Name
	case *syntax.Lambda:
		return "lambda(tuple(" + strings.Join(e.Params, ", ") + "), " + s.nameOf(e.Body) + ")"
	case *syntax.Call:
		return s.callName(e)
	}
	return "_subquery"
}

func (s *scope) callName(call *syntax.Call) string {
	list := func(exprs []syntax.Expr) string {
		shown, _ := plan.Partition(exprs, func(e syntax.Expr) bool { _, star := e.(*syntax.Star); return !star })
		return strings.Join(plan.Map(shown, s.nameOf), ", ")
	}
	if call.Bracketed && plan.All(call.Args, func(e syntax.Expr) bool { _, ok := e.(*syntax.Literal); return ok }) {
		if call.Name == "array" {
			return "[" + list(call.Args) + "]"
		}
		return "(" + list(call.Args) + ")"
	}
	name := call.Name
	if call.Distinct {
		name += "Distinct"
	}
	if call.Params != nil {
		name += "(" + list(call.Params) + ")"
	}
	name += "(" + list(call.Args) + ")"
	if call.Over != nil {
		name += " OVER (" + s.windowName(call.Over) + ")"
	}
	return name
}

func (s *scope) windowName(w *syntax.Window) string {
	var parts []string
	if len(w.PartitionBy) > 0 {
		parts = append(parts, "PARTITION BY "+strings.Join(plan.Map(w.PartitionBy, s.nameOf), ", "))
	}
	if len(w.OrderBy) > 0 {
		parts = append(parts, "ORDER BY "+strings.Join(plan.Map(w.OrderBy, func(term syntax.OrderTerm) string {
			if term.Descending {
				return s.nameOf(term.Expr) + " DESC"
			}
			return s.nameOf(term.Expr) + " ASC"
		}), ", "))
	}
	return strings.TrimSpace(strings.Join(append(parts, w.Frame), " "))
}

// shortName drops a column's qualifiers for as long as the rest could mean nothing else.
func (s *scope) shortName(parts []string) string {
	if len(parts) > 1 {
		src, qualifiers := s.owner(parts)
		for ; qualifiers > 0 && (s.ansi || !s.clashes(src, parts[1:])); qualifiers-- {
			parts = parts[1:]
		}
	}
	return strings.Join(parts, ".")
}

// starName qualifies a column of * only if its own name could mean something else.
func (s *scope) starName(c starColumn) string {
	if c.source == nil || s.ansi || len(s.sources) == 1 || !s.clashes(c.source, []string{c.name}) {
		return c.name
	}
	for _, qualifier := range []string{c.source.alias, c.source.name.Table} {
		if qualifier != "" {
			return qualifier + "." + c.name
		}
	}
	return c.name
}

func (s *scope) clashes(src *source, parts []string) bool {
	if s.aliases[parts[0]] != nil {
		return true
	}
	tables, _ := plan.Partition(s.sources, func(other *source) bool { return other.alias != arrayJoinSource })
	if len(tables) == 2 && src == tables[0] {
		return false
	}
	return slices.ContainsFunc(tables, func(other *source) bool {
		_, binds := s.binds(other, parts)
		return other != src && binds
	})
}
