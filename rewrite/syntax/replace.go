package syntax

import (
	"strings"

	"shardwise/rewrite/catalog"
)

// Reference is a place where a query names a table or calls a parameterized view.
type Reference struct {
	Name catalog.Name
	// Called is true for a call, and Arguments maps each of its name = value to the value's SQL.
	Called    bool
	Arguments map[string]string
	// IsSet is true for the right side of IN.
	IsSet bool
	// Alias is the name that qualifies the table's columns.
	Alias string
	// Modifiers is " FINAL SAMPLE 1/2" or a part of it. Prewhere is the condition that filters this table, or empty.
	Modifiers, Prewhere string
}

// Replacement is what stands in place of a Reference. The zero value keeps the reference.
type Replacement struct {
	// SQL is a table's name or a query in parentheses.
	SQL string
	// TookModifiers and TookPrewhere say that SQL applies these, so that they leave the outer query.
	TookModifiers, TookPrewhere bool
	// Filter, if set, stays in the place of the PREWHERE that was taken, as part of WHERE.
	Filter string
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
}

func (r *replacer) offer(ref *reference, database string) (Reference, modifiers) {
	offer := Reference{Name: ref.name.resolve(database, nil), IsSet: ref.isSet, Called: ref.arguments.end > 0, Alias: ref.name.table.text}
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
	}
	return offer, after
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
	if with.TookModifiers && offer.Modifiers != "" {
		r.edits = append(r.edits, r.replacing(extent{after.aliasEnd, after.end}, ""))
	}
	if with.TookPrewhere && offer.Prewhere != "" {
		r.dropPrewhere(ref.block, with.Filter)
	}
	if len(with.Hidden) > 0 && !ref.isSet {
		r.hide(ref.block, offer, with.Hidden)
	}
}

func (r *replacer) dropPrewhere(b *block, filter string) {
	prewhere, _ := b.clause("PREWHERE")
	where, hasWhere := b.clause("WHERE")
	switch {
	case filter == "":
		r.edits = append(r.edits, r.replacing(prewhere, ""))
	case hasWhere:
		r.edits = append(r.edits, r.replacing(extent{prewhere.start, where.start + 1}, "WHERE ("+filter+") AND ("), r.appending(where.end-1, ")"))
	default:
		r.edits = append(r.edits, r.replacing(prewhere, "WHERE "+filter))
	}
}

// hide adds EXCEPT to each * that covers the table. COLUMNS matches hidden columns too, and count(*) none.
func (r *replacer) hide(b *block, table Reference, columns []string) {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = QuoteIdent(column)
	}
	for _, star := range b.stars {
		isCount := r.key(star-1) == "(" && r.isWord(star-2, "count")
		isOthers := r.key(star-1) == "." && r.name(star-2) != table.Alias && r.name(star-2) != table.Name.Table
		if !isCount && !isOthers {
			r.edits = append(r.edits, r.appending(star, " EXCEPT ("+strings.Join(quoted, ", ")+")"))
		}
	}
}

func (r *replacer) mendQualifiers() {
	for i := range r.tokens {
		if r.key(i+1) != "." || r.key(i+3) != "." || r.key(i-1) == "." || !r.isName(i) || r.named[i] {
			continue
		}
		if alias, ok := r.aliases[catalog.Name{Database: r.name(i), Table: r.name(i + 2)}]; ok {
			r.edits = append(r.edits, r.replacing(extent{i, i + 3}, QuoteIdent(alias)))
		}
	}
}
