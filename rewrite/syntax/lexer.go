package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenQuoted
	tokenString
	tokenNumber
	tokenSymbol
	// tokenStar is a * that stands for columns. The lexer calls it a symbol, and classify tells them apart.
	tokenStar
	// tokenInvalid is what the server's lexer refuses too, such as an unclosed quote.
	tokenInvalid
)

type token struct {
	// key is a symbol, or a keyword in upper case. It is empty for everything else.
	key        string
	start, end int32
	// partner is the index of the other bracket of a pair.
	partner int32
	kind    tokenKind
}

// lexer cuts text into the same tokens as the server's lexer, without spaces and comments.
type lexer struct {
	text     string
	position int
	previous token
	// lastTag holds where each $tag$ last occurs, so that unclosed ones cost no search.
	lastTag map[string]int
}

func (l *lexer) next() token {
	l.skipBlanks()
	start := l.position
	kind, key, length := l.measure(l.text[start:])
	l.position += length
	l.previous = token{kind: kind, key: key, start: int32(start), end: int32(l.position)}
	return l.previous
}

func (l *lexer) skipBlanks() {
	for l.position < len(l.text) {
		length := blankLength(l.text[l.position:])
		if length == 0 {
			return
		}
		l.position += length
	}
}

// blankLength measures the space or the comment that s starts with.
func blankLength(s string) int {
	switch c := s[0]; {
	case c == ' ' || '\t' <= c && c <= '\r':
		return 1
	case c >= utf8.RuneSelf:
		if r, size := utf8.DecodeRuneInString(s); unicode.IsSpace(r) || strings.ContainsRune("\u180e\u200b\u200c\u200d\u2060\ufeff", r) {
			return size
		}
	case len(s) > 1 && (c == '-' || c == '/' || c == '#'):
		switch s[:2] {
		case "--", "//", "# ", "#!":
			line, _, _ := strings.Cut(s, "\n")
			return len(line)
		case "/*":
			return blockCommentLength(s)
		}
	}
	return 0
}

// blockCommentLength is 0 for a comment that is never closed.
func blockCommentLength(s string) int {
	for i, depth := 2, 1; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

func (l *lexer) measure(s string) (kind tokenKind, key string, length int) {
	if s == "" {
		return tokenEnd, "", 0
	}
	switch c := s[0]; {
	case c == '\'':
		return quoted(tokenString, s, 0)
	case c == '`' || c == '"':
		return quoted(tokenQuoted, s, 0)
	case len(s) > 1 && s[1] == '\'' && (c|0x20 == 'x' || c|0x20 == 'b'):
		return quoted(tokenString, s, 1)
	case isDigit(c), c == '.' && len(s) > 1 && isDigit(s[1]) && !l.previous.endsValue():
		return l.number(s)
	case isWordByte(c):
		if length = l.heredocLength(s); length > 0 {
			return tokenString, "", length
		}
		length = span(s, 0, isWordByte)
		return tokenWord, keywordOf(s[:length]), length
	case c >= utf8.RuneSelf:
		return unicodeToken(s)
	case strings.HasPrefix(s, "/*"):
		return tokenInvalid, "", len(s)
	case strings.HasPrefix(s, "<=>"):
		return tokenSymbol, s[:3], 3
	case len(s) > 1:
		switch s[:2] {
		case "<=", ">=", "<>", "!=", "==", "||", "->", "::":
			return tokenSymbol, s[:2], 2
		}
	}
	return tokenSymbol, s[:1], 1
}

// endsValue reports whether a dot after the token selects from it, rather than starts a number.
func (t token) endsValue() bool {
	return t.kind == tokenWord || t.kind == tokenQuoted || t.kind == tokenNumber || t.key == ")" || t.key == "]"
}

func quoted(kind tokenKind, s string, opening int) (tokenKind, string, int) {
	quote := s[opening]
	for i := opening + 1; i < len(s); i++ {
		switch {
		case s[i] == '\\', s[i] == quote && i+1 < len(s) && s[i+1] == quote:
			i++
		case s[i] == quote:
			return kind, "", i + 1
		}
	}
	return tokenInvalid, "", len(s)
}

func unicodeToken(s string) (tokenKind, string, int) {
	r, size := utf8.DecodeRuneInString(s)
	kind, closing := tokenString, "’"
	switch r {
	case '−':
		return tokenSymbol, "-", size
	case '“':
		kind, closing = tokenQuoted, "”"
	case '‘':
	default:
		return tokenInvalid, "", size
	}
	if i := strings.Index(s, closing); i >= 0 {
		return kind, "", i + len(closing)
	}
	return tokenInvalid, "", len(s)
}

func (l *lexer) number(s string) (tokenKind, string, int) {
	isPart, exponent, i := isDecimalPart, byte('e'), 0
	if len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'x' && isHexPart(s[2]) {
		isPart, exponent, i = isHexPart, 'p', 2
	} else if len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'b' && isDigit(s[2]) {
		i = 2
	}
	i = span(s, i, isPart)
	// After a dot comes a tuple's index, so t.1.2 holds no fraction.
	if l.previous.key != "." {
		if i < len(s) && s[i] == '.' {
			i = span(s, i+1, isPart)
		}
		if i+1 < len(s) && s[i]|0x20 == exponent {
			if i++; s[i] == '-' || s[i] == '+' {
				i++
			}
			i = span(s, i, isDecimalPart)
		}
	}
	if end := span(s, i, isWordByte); end > i {
		return tokenWord, "", end
	}
	return tokenNumber, "", i
}

// heredocLength measures $tag$text$tag$, or returns 0.
func (l *lexer) heredocLength(s string) int {
	tag := heredocTag(s)
	if tag == "" {
		return 0
	}
	if l.lastTag == nil {
		l.lastTag = map[string]int{}
		for i := l.position; i < len(l.text); i++ {
			if other := heredocTag(l.text[i:]); other != "" {
				l.lastTag[other] = i
			}
		}
	}
	if l.lastTag[tag] < l.position+len(tag) {
		return 0
	}
	return strings.Index(s[len(tag):], tag) + 2*len(tag)
}

func heredocTag(s string) string {
	if s[0] != '$' {
		return ""
	}
	end := span(s, 1, func(c byte) bool { return c != '$' && isWordByte(c) })
	if end == len(s) || s[end] != '$' {
		return ""
	}
	return s[:end+1]
}

func span(s string, i int, accepts func(byte) bool) int {
	for i < len(s) && accepts(s[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool       { return '0' <= c && c <= '9' }
func isDecimalPart(c byte) bool { return isDigit(c) || c == '_' }
func isHexPart(c byte) bool     { return isDecimalPart(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isWordByte(c byte) bool    { return isDecimalPart(c) || c == '$' || 'a' <= c|0x20 && c|0x20 <= 'z' }
