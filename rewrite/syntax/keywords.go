package syntax

import (
	"maps"
	"strings"
)

type wordSet map[string]bool

func words(list string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

var (
	// beforeOperand are the keywords after which a word is a name, even if it looks like a keyword.
	beforeOperand = words(`SELECT WITH FROM WHERE PREWHERE HAVING QUALIFY BY LIMIT OFFSET SETTINGS FORMAT WINDOW
		AND OR IN LIKE ILIKE REGEXP BETWEEN AS ON USING JOIN WHEN THEN ELSE DIV MOD ESCAPE COLLATE TO STEP STALENESS
		OVER APPLY EXCEPT STRICT SAMPLE`)
	// clauseWords start a clause of a SELECT, or what may follow one.
	clauseWords = words(`SELECT WITH FROM PREWHERE WHERE GROUP HAVING WINDOW QUALIFY ORDER LIMIT OFFSET SETTINGS FORMAT INTO`)
	setWords    = words(`UNION INTERSECT EXCEPT`)
	// joinWords may stand before JOIN.
	joinWords = words(`GLOBAL LOCAL NATURAL ALL ANY SEMI ANTI ASOF ONLY INNER LEFT RIGHT FULL OUTER CROSS PASTE ARRAY`)
	// modifierWords follow a WITH that starts no query.
	modifierWords = words(`TOTALS ROLLUP CUBE FILL TIES`)
	otherWords    = words(`NOT IS NULL DISTINCT RECURSIVE MATERIALIZED FINAL PARTITION GROUPING SETS ASC DESC NULLS FIRST LAST
		INTERPOLATE RESPECT IGNORE REPLACE FETCH VALUES`)
	comparisons = words(`= == != <> < <= > >=`)
)

const longestKeyword = len("MATERIALIZED")

// keywords maps each keyword to itself, so that a token's key costs no allocation.
var keywords = func() map[string]string {
	all := map[string]string{}
	for _, set := range []wordSet{beforeOperand, clauseWords, setWords, joinWords, modifierWords, otherWords} {
		for word := range maps.Keys(set) {
			all[word] = word
		}
	}
	return all
}()

func keywordOf(word string) string {
	if len(word) > longestKeyword {
		return ""
	}
	var upper [longestKeyword]byte
	for i := range len(word) {
		if word[i] < 'A' || word[i] == '_' {
			return ""
		}
		upper[i] = word[i] &^ 0x20
	}
	return keywords[string(upper[:len(word)])]
}

// classify clears the key of each word that serves as a name. ClickHouse reserves almost
// no word, so only position tells: SELECT format FROM t has no FORMAT clause.
func (s *script) classify() {
	wantOperand := true
	for i := range s.tokens {
		t := &s.tokens[i]
		switch {
		case t.key == "*" && wantOperand:
			t.kind, t.key, wantOperand = tokenStar, "", false
		case t.kind == tokenSymbol:
			wantOperand = t.key != ")" && t.key != "]" && t.key != "}"
		case t.key == "" || wantOperand && !s.opensOperand(i):
			t.key, wantOperand = "", false
		case wantOperand:
			wantOperand = s.key(i+1) != "BY" && t.key != "GROUPING"
		case t.key == "WITH":
			wantOperand = !modifierWords[s.key(i+1)] || s.key(i+2) == "AS"
		case t.key == "EXCEPT":
			wantOperand = !s.keyIn(i+1, "ALL", "DISTINCT", "STRICT")
		default:
			wantOperand = beforeOperand[t.key]
		}
	}
}

// opensOperand reports whether the word at i is a keyword although an operand is due.
func (s *script) opensOperand(i int) bool {
	if s.keyIn(i-1, ".", ":", "^", "@", "{") {
		return false
	}
	switch s.key(i) {
	case "SELECT", "NOT":
		return s.startsOperand(i+1) || s.key(i+1) == "FROM" && s.key(i-1) != "AS" && s.key(i) == "SELECT"
	case "WITH":
		return (i == 0 || s.keyIn(i-1, "(", "AS", "EXCEPT")) && s.startsOperand(i+1)
	case "FROM":
		// A query may start with FROM, and a select list may end with a comma.
		return (i == 0 || s.keyIn(i-1, "(", ",", "EXCEPT")) && s.startsOperand(i+1) && !s.keyIn(i+1, "*", "-", "+", "[")
	case "DISTINCT":
		return s.keyIn(i-1, "SELECT", "(") && (s.startsOperand(i+1) || s.key(i+2) == "FROM")
	case "RECURSIVE":
		return s.key(i-1) == "WITH" && s.isName(i+1) && s.key(i+1) != "AS"
	case "MATERIALIZED":
		return s.key(i-1) == "AS" && s.key(i+1) == "("
	case "PARTITION", "ORDER":
		return s.key(i+1) == "BY"
	case "GROUPING":
		return s.key(i+1) == "SETS"
	}
	return false
}

// startsOperand reports whether the token at i, not yet classified, is more likely to start an operand than to follow one.
func (s *script) startsOperand(i int) bool {
	switch s.at(i).kind {
	case tokenEnd:
		return false
	case tokenSymbol:
		return s.keyIn(i, "(", "[", "{", "*", "-", "+", "@")
	}
	return !s.keyIn(i, "FROM", "AS", "AND", "OR", "IN", "IS", "LIKE", "ILIKE", "BETWEEN") || s.key(i+1) == "(" && s.key(i) != "FROM" && s.key(i-1) != "FROM"
}
