package syntax

import (
	"cmp"
	"slices"
	"strings"
)

// script is a text and its tokens. Any index may be asked about: outside the text lies tokenEnd.
type script struct {
	text   string
	tokens []token
	// depth is the deepest nesting of brackets.
	depth int
}

// extent is the tokens from start up to, but without, end.
type extent struct{ start, end int }

func (e extent) holds(i int) bool { return e.start <= i && i < e.end }

func newScript(text string) *script {
	return readScript(text, func(*script) bool { return false })
}

// readScript reads tokens until the text ends, or until done, which is asked outside all brackets, says so.
func readScript(text string, done func(*script) bool) *script {
	s := &script{text: text, tokens: make([]token, 0, min(len(text)/4+4, 256))}
	l := lexer{text: text}
	open := make([]int32, 0, 16)
	for t := l.next(); t.kind != tokenEnd; t = l.next() {
		index := int32(len(s.tokens))
		switch t.key {
		case "(", "[", "{":
			open = append(open, index)
			s.depth = max(s.depth, len(open))
		case ")", "]", "}":
			if len(open) == 0 {
				t.kind, t.key = tokenInvalid, ""
				break
			}
			t.partner, open = open[len(open)-1], open[:len(open)-1]
			s.tokens[t.partner].partner = index
		}
		s.tokens = append(s.tokens, t)
		if len(open) == 0 && done(s) {
			break
		}
	}
	for _, unclosed := range open {
		s.tokens[unclosed].partner = int32(len(s.tokens))
	}
	s.classify()
	return s
}

func (s *script) at(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{start: int32(len(s.text)), end: int32(len(s.text))}
	}
	return s.tokens[i]
}

func (s *script) all() extent { return extent{0, len(s.tokens)} }

func (s *script) key(i int) string { return s.at(i).key }

func (s *script) keyIn(i int, keys ...string) bool { return slices.Contains(keys, s.key(i)) }

// spelling is the token at i as it is written.
func (s *script) spelling(i int) string {
	t := s.at(i)
	return s.text[t.start:t.end]
}

// isWord reports whether the token at i is one of the bare words, in any case.
func (s *script) isWord(i int, words ...string) bool {
	spelling := s.spelling(i)
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) == len(spelling) && strings.EqualFold(word, spelling)
	})
}

func (s *script) isName(i int) bool {
	kind := s.at(i).kind
	return kind == tokenWord || kind == tokenQuoted
}

func (s *script) name(i int) string { return Unquote(s.spelling(i)) }

func (s *script) source(e extent) string {
	if e.start >= e.end {
		return ""
	}
	return s.text[s.at(e.start).start:s.at(e.end-1).end]
}

// skip returns the index after the token at i, or after its partner if it opens a bracket.
func (s *script) skip(i int) int {
	if partner := int(s.at(i).partner); partner > i {
		return partner + 1
	}
	return i + 1
}

// inside is what the bracket at i encloses.
func (s *script) inside(i int) extent { return extent{i + 1, int(s.at(i).partner)} }

// find returns the first index in e, outside brackets, that accepts likes, or e.end.
func (s *script) find(e extent, accepts func(int) bool) int {
	for i := e.start; i < e.end; i = s.skip(i) {
		if accepts(i) {
			return i
		}
	}
	return e.end
}

func (s *script) findKey(e extent, keys ...string) int {
	return s.find(e, func(i int) bool { return s.keyIn(i, keys...) })
}

// split cuts e at the commas outside brackets.
func (s *script) split(e extent) []extent {
	var items []extent
	for e.start < e.end {
		comma := s.findKey(e, ",")
		items = append(items, extent{e.start, comma})
		e.start = comma + 1
	}
	return items
}

// startsQuery reports whether a query starts at i, after any parentheses.
func (s *script) startsQuery(i int) bool {
	for s.key(i) == "(" {
		i++
	}
	return s.keyIn(i, "SELECT", "WITH", "FROM")
}

// isSetOperator tells EXCEPT between queries from EXCEPT after a star.
func (s *script) isSetOperator(i int) bool {
	return setWords[s.key(i)] && (s.keyIn(i+1, "ALL", "DISTINCT") || s.startsQuery(i+1))
}

// enclosesQuery reports whether the parenthesis at i holds a query, not an expression that starts with one.
func (s *script) enclosesQuery(i int) bool {
	if s.key(i) != "(" {
		return false
	}
	if s.key(i+1) == "(" {
		return s.isSetOperator(s.skip(i + 1))
	}
	return s.startsQuery(i + 1)
}

// isParameter reports whether {name:Type} starts at i.
func (s *script) isParameter(i int) bool {
	return s.key(i) == "{" && s.isName(i+1) && s.key(i+2) == ":"
}

func (s *script) isIdentifierParameter(i int) bool {
	return s.isParameter(i) && s.spelling(i+3) == "Identifier" && s.key(i+4) == "}"
}

// edit replaces the bytes from start to end.
type edit struct {
	start, end int32
	text       string
}

func (s *script) replacing(e extent, text string) edit {
	return edit{s.at(e.start).start, s.at(e.end - 1).end, text}
}

func (s *script) appending(i int, text string) edit {
	return edit{s.at(i).end, s.at(i).end, text}
}

// applyEdits drops an edit that starts inside an earlier one.
func applyEdits(text string, edits []edit) string {
	if len(edits) == 0 {
		return text
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	out.Grow(len(text))
	done := int32(0)
	for _, e := range edits {
		if e.start >= done {
			out.WriteString(text[done:e.start])
			out.WriteString(e.text)
			done = e.end
		}
	}
	out.WriteString(text[done:])
	return out.String()
}
