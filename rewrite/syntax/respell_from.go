package syntax

import "strings"

// sources respells FROM as a chain of plain JOINs of atoms, each of which holds its table and its kind of join.
func (r *respelling) sources(e extent) {
	r.write("FROM")
	join := &Join{}
	for links := 0; r.allows(links); links++ {
		if join.Kind != "ARRAY" {
			join.Right, e.start = r.table(e)
			r.writeAtom(atom{join: join})
		}
		end := r.find(e, func(i int) bool {
			return r.key(i) == "JOIN" || joinWords[r.key(i)] && !r.keyIn(i+1, "IN", "NOT") || r.key(i) == "," && join.Kind != "ARRAY"
		})
		r.expressions(extent{e.start, end})
		if end == e.end {
			return
		}
		join, e.start = r.joinKind(extent{end, e.end})
	}
}

// joinKind writes the operator that starts e, and returns the index after it.
func (r *respelling) joinKind(e extent) (*Join, int) {
	if r.key(e.start) == "," {
		r.write("JOIN")
		return &Join{Kind: ","}, e.start + 1
	}
	join, end := &Join{Kind: "INNER"}, r.findKey(e, "JOIN")
	for i := e.start; i < end; i++ {
		switch key := r.key(i); key {
		case "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "PASTE":
			join.Kind = key
		case "ALL", "ANY", "SEMI", "ANTI", "ASOF":
			join.Strictness = key
		case "NATURAL":
			join.Natural = true
		case "ARRAY":
			r.write(join.Kind + " ARRAY")
			join.Kind = key
		case "GLOBAL", "LOCAL", "OUTER":
		default:
			r.fail("%s in a join", r.spelling(i))
		}
	}
	r.write("JOIN")
	return join, end + 1
}

// table reads the source that starts e, and returns the index after it.
func (r *respelling) table(e extent) (*Table, int) {
	table, i := &Table{}, e.start
	switch {
	case r.key(i) == "(":
		table.Query = r.query(r.inside(i))
	case r.isWord(i, "view") && r.enclosesQuery(i+1):
		i++
		table.Query = r.query(r.inside(i))
	case !r.isName(i):
		r.fail("%s as a table", r.spelling(i))
	case r.key(i+1) == "(":
		table.Function = &TableFunction{Name: r.plainName(i), SQL: r.source(extent{i, r.skip(i + 1)}), Args: r.arguments(r.inside(i + 1))}
		if database, name, ok := strings.Cut(table.Function.Name, "."); ok {
			table.Database, table.Function.Name = database, name
		}
		table.Function.SQL = strings.ReplaceAll(table.Function.SQL, `\0!`+"`", "`")
		i++
	case r.key(i+1) == "." && r.isName(i+2):
		table.Database, table.Name = r.plainName(i), r.plainName(i+2)
		i += 2
	default:
		table.Name = r.plainName(i)
	}
	modifiers := r.modifiersAt(r.skip(i))
	if modifiers.alias > 0 {
		table.Alias = r.plainName(modifiers.alias)
	}
	for _, column := range r.split(modifiers.columns) {
		table.Columns = append(table.Columns, r.plainName(column.start))
	}
	table.Final, table.Sample = modifiers.final, r.source(modifiers.sample)
	if modifiers.end > e.end {
		r.fail("a FROM that ends early")
	}
	return table, modifiers.end
}

func (r *respelling) arguments(e extent) []Expr {
	if e.start >= e.end {
		return nil
	}
	var list Select
	text := respelling{reader: r.reader}
	text.write("SELECT")
	text.expressions(e)
	text.convertInto(&list)
	return list.Items
}

// modifiers is what may follow a table: AS alias (columns) FINAL SAMPLE ratio OFFSET ratio.
type modifiers struct {
	// alias is the index of the alias, or 0. FINAL and SAMPLE lie from aliasEnd to end.
	alias, aliasEnd, end int
	columns, sample      extent
	final                bool
}

func (s *script) modifiersAt(i int) modifiers {
	var m modifiers
	if s.key(i) == "AS" {
		m.alias = i + 1
	} else if s.isBareAlias(i) {
		m.alias = i
	}
	if m.alias > 0 {
		if i = m.alias + 1; s.key(i) == "(" {
			m.columns, i = s.inside(i), s.skip(i)
		}
	}
	m.aliasEnd = i
	if m.final = s.key(i) == "FINAL"; m.final {
		i++
	}
	if s.key(i) == "SAMPLE" {
		m.sample = extent{i + 1, s.ratioEnd(i + 1)}
		if s.key(m.sample.end) == "OFFSET" {
			m.sample.end = s.ratioEnd(m.sample.end + 1)
		}
		i = m.sample.end
	}
	m.end = i
	return m
}

func (s *script) isBareAlias(i int) bool {
	key := s.key(i)
	return s.isName(i) && !clauseWords[key] && !setWords[key] && !joinWords[key] && !s.keyIn(i, "JOIN", "ON", "USING", "FINAL", "SAMPLE", "FETCH")
}

func (s *script) ratioEnd(i int) int {
	if s.key(i+1) == "/" {
		return i + 3
	}
	return i + 1
}

func (s *script) isSampleOffset(i int) bool {
	return s.key(i-2) == "SAMPLE" || s.key(i-4) == "SAMPLE" && s.key(i-2) == "/"
}
