package syntax

import (
	"slices"
	"strings"

	"shardwise/rewrite/catalog"
)

// Reference is a place where a query names a table or calls a parameterized view.
type Reference struct {
	Name catalog.Name
	// Qualified is true if the text names the database.
	Qualified bool
	// Called is true for a call, and Arguments maps each of its name = value to the value's SQL.
	Called    bool
	Arguments map[string]string
	// IsSet is true for the right side of IN.
	IsSet bool
	// Alias is the name that qualifies the table's columns.
	Alias string
	// Modifiers is " FINAL SAMPLE 1/2" or a part of it.
	Modifiers string
	// Prewhere is the condition that filters this table, or empty. PrewhereIsEarly says that
	// it would mean something else in WHERE, because FINAL or a padding join lies between.
	Prewhere        string
	PrewhereIsEarly bool
	// Starred is true if the query may read the columns of * without naming them, and Matched if any column.
	Starred, Matched bool
}

// Replacement is what stands in place of a Reference. The zero value keeps the reference.
type Replacement struct {
	// SQL is a table's name or a query in parentheses.
	SQL string
	// Wraps says that SQL is a query that applies the modifiers and an early PREWHERE.
	// They leave the outer query, and any other PREWHERE becomes part of its WHERE.
	Wraps bool
	// Hidden lists the columns of SQL that * must not show.
	Hidden []string
}

// RenameTables gives tables other names, and keeps the old ones as aliases.
func RenameTables(sql, database string, rename func(catalog.Name) (catalog.Name, bool)) string {
	renamed, _ := ReplaceTables(sql, database, func(ref Reference) (Replacement, error) {
		if name, ok := rename(ref.Name); ok && !ref.Called {
			return Replacement{SQL: QuoteName(name)}, nil
		}
		return Replacement{}, nil
	})
	return renamed
}

// ReplaceTables offers each table that a query names, and that no CTE hides, to replace. A replaced
// table keeps its name as an alias, and database.table.column loses its database to match.
func ReplaceTables(sql, database string, replace func(Reference) (Replacement, error)) (string, error) {
	r := replacer{script: newScript(sql), aliases: map[catalog.Name]string{}, named: map[int]bool{}}
	for i := range r.tokens {
		r.matchesColumns = r.matchesColumns || r.isWord(i, "COLUMNS", "NATURAL")
	}
	for _, ref := range r.outline(r.all()).references {
		r.named[ref.tokens.start] = true
		if shadowed, _ := ref.shadowed(); shadowed || ref.name.table.isParameter || ref.name.database.isParameter {
			continue
		}
		offer, after := r.offer(ref, database)
		replacement, err := replace(offer)
		if err != nil {
			return "", err
		}
		if replacement.SQL != "" {
			r.apply(ref, offer, after, replacement)
		}
	}
	r.mendQualifiers()
	return applyEdits(sql, r.edits), nil
}

type replacer struct {
	*script
	edits []edit
	// aliases holds what each replaced table is now called, and named the tokens that start a reference.
	aliases map[catalog.Name]string
	named   map[int]bool
	// matchesColumns is true if the text picks columns by a pattern, or by another table's names.
	matchesColumns bool
}

func (r *replacer) offer(ref *reference, database string) (Reference, modifiers) {
	offer := Reference{Name: ref.name.resolve(database, nil), IsSet: ref.isSet, Called: ref.arguments.end > 0, Alias: ref.name.table.text}
	offer.Qualified, offer.Matched = ref.name.database.text != "", r.matchesColumns
	offer.Starred = ref.isSet || r.matchesColumns || slices.ContainsFunc(ref.block.stars, r.showsColumns)
	if ref.isSet {
		return offer, modifiers{}
	}
	if offer.Called {
		offer.Arguments = map[string]string{}
		for _, argument := range r.split(r.inside(ref.arguments.start)) {
			if r.key(argument.start+1) == "=" {
				offer.Arguments[r.name(argument.start)] = r.source(extent{argument.start + 2, argument.end})
			}
		}
	}
	after := r.modifiersAt(max(ref.tokens.end, ref.arguments.end))
	if after.alias > 0 {
		offer.Alias = r.name(after.alias)
	}
	if after.end > after.aliasEnd {
		offer.Modifiers = " " + r.source(extent{after.aliasEnd, after.end})
	}
	if prewhere, ok := ref.block.clause("PREWHERE"); ok && ref.leftmost {
		offer.Prewhere = r.source(extent{prewhere.start + 1, prewhere.end})
		from, _ := ref.block.clause("FROM")
		offer.PrewhereIsEarly = after.final || r.findKey(from, "RIGHT", "FULL", "ANY", "PASTE", "ARRAY") < from.end
	}
	return offer, after
}

// showsColumns is false for the star of count(*).
func (r *replacer) showsColumns(star int) bool {
	return r.key(star-1) != "(" || !r.isWord(star-2, "count")
}

func (r *replacer) apply(ref *reference, offer Reference, after modifiers, with Replacement) {
	// The space keeps a quote from joining what stands before it.
	text := " " + with.SQL
	if !ref.isSet && after.alias == 0 {
		text += " AS " + QuoteIdent(offer.Alias)
	}
	if _, known := r.aliases[offer.Name]; !ref.isSet && (!known || after.alias == 0) {
		r.aliases[offer.Name] = offer.Alias
	}
	if start := r.at(ref.tokens.start).start; start > 0 && r.text[start-1] == ' ' {
		text = text[1:]
	}
	r.edits = append(r.edits, r.replacing(extent{ref.tokens.start, max(ref.tokens.end, ref.arguments.end)}, text))
	if with.Wraps && offer.Modifiers != "" {
		r.edits = append(r.edits, r.replacing(extent{after.aliasEnd, after.end}, ""))
	}
	if with.Wraps && offer.Prewhere != "" {
		r.dropPrewhere(ref.block, offer.PrewhereIsEarly)
	}
	if len(with.Hidden) > 0 && !ref.isSet {
		r.hide(ref.block, offer, with.Hidden)
	}
}

func (r *replacer) dropPrewhere(b *block, taken bool) {
	prewhere, _ := b.clause("PREWHERE")
	keyword := extent{prewhere.start, prewhere.start + 1}
	switch where, hasWhere := b.clause("WHERE"); {
	case taken:
		r.edits = append(r.edits, r.replacing(prewhere, ""))
	case hasWhere:
		r.edits = append(r.edits, r.replacing(keyword, "WHERE ("),
			r.replacing(extent{where.start, where.start + 1}, ") AND ("), r.appending(where.end-1, ")"))
	default:
		r.edits = append(r.edits, r.replacing(keyword, "WHERE"))
	}
}

// hide adds EXCEPT to each * that covers the table. COLUMNS matches hidden columns too.
func (r *replacer) hide(b *block, table Reference, columns []string) {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = QuoteIdent(column)
	}
	for _, star := range b.stars {
		isOthers := r.key(star-1) == "." && r.name(star-2) != table.Alias && r.name(star-2) != table.Name.Table
		if r.showsColumns(star) && !isOthers {
			r.edits = append(r.edits, r.appending(star, " EXCEPT ("+strings.Join(quoted, ", ")+")"))
		}
	}
}

// mendQualifiers puts a replaced table's alias in the place of database.table, and of a name that only the table had.
func (r *replacer) mendQualifiers() {
	former := map[string]string{}
	for name, alias := range r.aliases {
		if alias != name.Table {
			former[name.Table] = alias
		}
	}
	for i := range r.tokens {
		if r.key(i-1) == "AS" || r.key(i+1) == "AS" && r.enclosesQuery(i+2) {
			delete(former, r.name(i))
		}
	}
	for i := range r.tokens {
		if r.key(i+1) != "." || r.key(i-1) == "." || !r.isName(i) || r.named[i] {
			continue
		}
		if alias, ok := r.aliases[catalog.Name{Database: r.name(i), Table: r.name(i + 2)}]; ok && r.key(i+3) == "." {
			r.edits = append(r.edits, r.replacing(extent{i, i + 3}, QuoteIdent(alias)))
		} else if alias, ok := former[r.name(i)]; ok {
			r.edits = append(r.edits, r.replacing(extent{i, i + 1}, QuoteIdent(alias)))
		}
	}
}

// Names returns every word and quoted name of a text.
func Names(sql string) map[string]bool {
	names, s := map[string]bool{}, newScript(sql)
	for i := range s.tokens {
		if s.isName(i) {
			names[s.name(i)] = true
		}
	}
	return names
}

// BindArguments puts the arguments of a call, which are SQL, in the place of a view's parameters.
func BindArguments(view string, arguments map[string]string) string {
	s := newScript(view)
	var edits []edit
	for i := range s.tokens {
		if !s.isParameter(i) {
			continue
		}
		switch value, ok := arguments[s.name(i+1)]; {
		case ok && s.isIdentifierParameter(i):
			edits = append(edits, s.replacing(extent{i, s.skip(i)}, QuoteIdent(Unquote(value))))
		case ok:
			typeName := QuoteString(s.source(extent{i + 3, s.skip(i) - 1}))
			edits = append(edits, s.replacing(extent{i, s.skip(i)}, "_CAST("+value+", "+typeName+")"))
		}
	}
	return applyEdits(view, edits)
}
