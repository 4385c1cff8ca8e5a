package bind

import (
	"regexp"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// starItem is a column of a star, with the bare name by which modifiers match it.
type starItem struct {
	column
	bare string
}

// star expands *, t.* or COLUMNS, and applies its modifiers.
func (s *scope) star(star *syntax.Star) []column {
	replaced := s.replaced
	s.replaced = nil
	defer func() { s.replaced = replaced }()
	items := s.matched(star)
	for _, transform := range star.Transforms {
		items = s.transform(items, transform)
	}
	s.expand(len(items))
	return plan.Map(items, func(item starItem) column { return column{name: item.name, expr: item.expr} })
}

func replacedBy(items []syntax.Expr) (names []string) {
	for _, item := range items {
		if star, ok := item.(*syntax.Star); ok {
			for _, transform := range star.Transforms {
				for _, replacement := range transform.Replace {
					names = append(names, replacement.Name)
				}
			}
		}
	}
	return names
}

func (s *scope) matched(star *syntax.Star) []starItem {
	if star.Columns != nil {
		return plan.Map(star.Columns, func(e syntax.Expr) starItem {
			name := s.nameOf(e)
			return starItem{column{name: name, expr: s.expr(e)}, name[strings.LastIndex(name, ".")+1:]}
		})
	}
	candidates := s.starred
	if star.Qualifier != nil {
		i := slices.IndexFunc(s.sources, func(src *source) bool { return s.names(src, star.Qualifier) })
		if i < 0 {
			fail(exception.UnknownIdentifier, "%s.* names no table", strings.Join(star.Qualifier, "."))
		}
		candidates = s.sources[i].all()
	}
	pattern := compile(star.Pattern)
	var items []starItem
	taken := map[starColumn]int{}
	for _, candidate := range candidates {
		columns := s.using
		if candidate.source != nil {
			columns = candidate.source.columns
		}
		// A subquery may repeat a name.
		namesakes, _ := plan.Partition(columns, func(c column) bool { return c.name == candidate.name })
		found := namesakes[min(taken[candidate], len(namesakes)-1)]
		taken[candidate]++
		if star.Pattern == "" && !found.hidden || star.Pattern != "" && found.whole == nil && pattern.MatchString(found.name) {
			items = append(items, starItem{column{name: s.starName(candidate), expr: found.use()}, found.name})
		}
	}
	return items
}

func (src *source) all() []starColumn {
	return plan.Map(src.columns, func(c column) starColumn { return starColumn{src, c.name} })
}

func compile(pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		plan.Refuse("the pattern %s cannot be read", syntax.QuoteString(pattern))
	}
	return compiled
}

func (s *scope) transform(items []starItem, transform syntax.Transform) []starItem {
	excluded := compile(transform.ExceptPattern)
	var result []starItem
	for _, item := range items {
		if slices.Contains(transform.Except, item.bare) || transform.ExceptPattern != "" && excluded.MatchString(item.bare) {
			continue
		}
		for _, replacement := range transform.Replace {
			if replacement.Name == item.bare {
				item.name, item.expr = replacement.Name, s.expr(replacement.Expr)
			}
		}
		if transform.Apply != nil {
			item.column = s.applyTo(item.column, transform.Apply)
		}
		result = append(result, item)
	}
	return result
}

func (s *scope) applyTo(c column, function syntax.Expr) column {
	lambda, ok := function.(*syntax.Lambda)
	if !ok {
		call := *function.(*syntax.Call)
		call.Args = []syntax.Expr{&syntax.Ident{Parts: []string{c.name}}}
		lambda = &syntax.Lambda{Params: []string{c.name}, Body: &call}
	}
	name := regexp.MustCompile(`\b`+regexp.QuoteMeta(lambda.Params[0])+`\b`).ReplaceAllLiteralString(s.nameOf(lambda.Body), c.name)
	return column{name: name, expr: s.inline(lambda, []plan.Expr{c.expr})}
}
