package syntax

import (
	"slices"
	"strings"
)

// Existence is the EXISTS tests of one query, counted from 0 in the order of the text.
type Existence struct {
	script *script
	blocks []*block
	// tests holds the index of each one's keyword.
	tests []int
}

// FindExists looks for EXISTS at any depth.
func FindExists(sql string) Existence {
	s := newScript(sql)
	e := Existence{script: s}
	for i := range s.tokens {
		if s.isWord(i, "EXISTS") && s.key(i+1) == "(" && s.startsQuery(i+2) {
			e.tests = append(e.tests, i)
		}
	}
	if len(e.tests) > 0 {
		e.blocks = s.outline(s.all()).blocks
	}
	return e
}

// Count is the number of tests.
func (e Existence) Count() int { return len(e.tests) }

// AnySelected reports whether a test stands in a select list or in WITH, and so may be part of a result's column.
func (e Existence) AnySelected() bool {
	return slices.ContainsFunc(e.blocks, func(b *block) bool {
		keyword := b.clauses[0].start - 1
		for e.script.key(keyword) == "(" {
			keyword--
		}
		return (b.within == "SELECT" || b.within == "WITH") && e.script.isWord(keyword, "EXISTS")
	})
}

// Respell returns the query with other text in place of each test's keyword, and after its subquery.
func (e Existence) Respell(keyword string, after func(n int) string) string {
	var edits []edit
	for n, test := range e.tests {
		edits = append(edits, e.script.replacing(extent{test, test + 1}, keyword), e.script.appending(e.script.skip(test+1)-1, after(n)))
	}
	return applyEdits(e.script.text, edits)
}

// Alone returns a query that has a row if the nth test holds. It keeps the CTEs and aliases in the test's sight, but no table's columns.
func (e Existence) Alone(n int) string {
	test := e.tests[n]
	sql := "SELECT 1 WHERE " + e.script.source(extent{test, e.script.skip(test + 1)})
	for _, b := range slices.Backward(e.blocks) {
		if !b.holds(test) {
			continue
		}
		for _, definitions := range []string{e.aliases(b, test), e.with(b), e.with(b.leader)} {
			if definitions != "" {
				sql = "WITH " + definitions + " SELECT 1 FROM (" + sql + ")"
			}
		}
	}
	return sql
}

func (e Existence) with(b *block) string {
	if b == nil {
		return ""
	}
	with, _ := b.clause("WITH")
	return e.script.source(extent{with.start + 1, with.end})
}

// aliases lists the items of a select list that have an AS, but for the one that holds the test.
func (e Existence) aliases(b *block, test int) string {
	list, _ := b.clause("SELECT")
	if list.start++; e.script.keyIn(list.start, "DISTINCT", "ALL") {
		list.start++
	}
	var items []string
	for _, item := range e.script.split(list) {
		if e.script.key(item.end-2) == "AS" && !item.holds(test) {
			items = append(items, e.script.source(item))
		}
	}
	return strings.Join(items, ", ")
}
