package bind

import (
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// column looks among this scope's own tables.
func (s *scope) column(parts []string) plan.Expr {
	if i := s.find(s.using, strings.Join(parts, ".")); i >= 0 {
		return s.using[i].expr
	}
	src, qualifiers := s.owner(parts)
	if src == nil {
		return nil
	}
	return s.columnOf(src, parts[qualifiers:])
}

// owner finds the source that has the identifier, and counts the parts that only name the source.
func (s *scope) owner(parts []string) (*source, int) {
	var owner *source
	var qualifiers int
	for _, src := range s.sources {
		n, ok := s.binds(src, parts)
		named := n > qualifiers || n == 0 && qualifiers == 0 && len(parts) > 1 && s.names(src, parts[:1])
		switch {
		case !ok:
		case owner == nil || named && !s.outranksName(owner, src, parts):
			owner, qualifiers = src, n
		case s.ansi && n == qualifiers && s.find(s.using, parts[0]) < 0:
			fail(exception.AmbiguousIdentifier, "The identifier %s is ambiguous", syntax.QuoteIdent(strings.Join(parts, ".")))
		}
	}
	if qualifiers > 0 && !s.ansi && s.hasSubcolumn(owner, parts) {
		return owner, 0
	}
	return owner, qualifiers
}

// outranksName reports whether a node reads t.x from an earlier source, although a later one is named t.
// Against a part of a column, the name counts only between two stored tables.
func (s *scope) outranksName(earlier, named *source, parts []string) bool {
	if s.hasWhole(earlier, parts) {
		return true
	}
	return !s.ansi && (earlier.stored == nil || named.stored == nil) && s.hasSubcolumn(earlier, parts)
}

// hasWhole reports whether the parts, dots and all, name a column that is no part of another.
func (s *scope) hasWhole(src *source, parts []string) bool {
	i := s.find(src.columns, strings.Join(parts, "."))
	return i >= 0 && src.columns[i].whole == nil
}

// hasSubcolumn reports whether t.x can be read as a part of a column named t. A node prefers that to the column x of a table t.
func (s *scope) hasSubcolumn(src *source, parts []string) bool {
	i, length := s.longestPrefix(src, parts)
	if i < 0 {
		return false
	}
	_, err := s.env.TryTypes(member(src.columns[i].expr, parts[length:]))
	if err != nil && exception.CodeOf(err) == 0 {
		plan.Fail(err)
	}
	return err == nil
}

func (s *scope) binds(src *source, parts []string) (qualifiers int, ok bool) {
	if s.hasWhole(src, parts) {
		return 0, true
	}
	for n := min(2, len(parts)-1); n >= 0; n-- {
		if i, _ := s.longestPrefix(src, parts[n:]); i >= 0 && (n == 0 || s.names(src, parts[:n])) {
			return n, true
		}
	}
	return 0, false
}

// names reports whether a qualifier names the source.
func (s *scope) names(src *source, qualifier []string) bool {
	if len(qualifier) == 2 {
		return src.name.Database == qualifier[0] && src.name.Table == qualifier[1]
	}
	if len(qualifier) != 1 {
		return false
	}
	hidden := src.alias != "" && (s.ansi || slices.ContainsFunc(s.sources, func(other *source) bool {
		return other.alias == qualifier[0] || other.alias == "" && other.name.Table == qualifier[0]
	}))
	return s.same(src.alias, qualifier[0]) || !hidden && s.same(src.name.Table, qualifier[0])
}

func (s *scope) longestPrefix(src *source, parts []string) (index, length int) {
	for length = len(parts); length > 0; length-- {
		if index = s.find(src.columns, strings.Join(parts[:length], ".")); index >= 0 {
			return index, length
		}
	}
	return -1, 0
}

func (s *scope) columnOf(src *source, parts []string) plan.Expr {
	i, length := s.longestPrefix(src, parts)
	found := src.columns[i]
	if length < len(parts) && src.stored != nil && found.read != nil {
		// A subcolumn is read from disk on its own, so its scan must be made again with it.
		wanted := subcolumn{found.name, strings.Join(parts[length:], ".")}
		if !slices.Contains(s.subcolumns[src.stored.Name], wanted) {
			s.subcolumns[src.stored.Name] = append(s.subcolumns[src.stored.Name], wanted)
		}
		s.stale = true
	}
	return member(found.use(), parts[length:])
}
