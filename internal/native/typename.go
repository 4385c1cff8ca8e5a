package native

import (
	"encoding/hex"
	"fmt"
	"strings"

	"shardwise/internal/exception"
)

// SplitType takes the outer layer off a type's name: "Map(String, Array(UInt8))"
// gives "Map" and the arguments "String" and "Array(UInt8)".
func SplitType(typ string) (name string, args []string, err error) {
	name, rest, hasArgs := strings.Cut(strings.TrimSpace(typ), "(")
	name = strings.TrimSpace(name)
	if !hasArgs {
		return name, nil, nil
	}
	depth, from := 0, 0
	for i := 0; i < len(rest); i++ {
		switch c := rest[i]; {
		case isQuote(c):
			i += quotedLength(rest[i:]) - 1
		case c == '(' || c == '[':
			depth++
		case depth > 0 && (c == ')' || c == ']'):
			depth--
		case depth == 0 && (c == ',' || c == ')'):
			if arg := strings.TrimSpace(rest[from:i]); arg != "" {
				args = append(args, arg)
			}
			from = i + 1
			if c == ')' && from == len(rest) {
				return name, args, nil
			} else if c == ')' {
				return "", nil, badType(typ)
			}
		}
	}
	return "", nil, badType(typ)
}

func badType(typ string) error {
	return exception.New(exception.IncorrectData, fmt.Sprintf("Malformed type name %.200q", typ))
}

// splitElement parts "name Type". The name of an unnamed element is empty.
func splitElement(element string) (name, typ string) {
	if isQuote(element[0]) {
		n := quotedLength(element)
		return unquote(element[:n]), strings.TrimSpace(element[n:])
	}
	i := strings.IndexAny(element, " \t\n(")
	if i < 0 || strings.HasPrefix(strings.TrimSpace(element[i:]), "(") {
		return "", element
	}
	return element[:i], strings.TrimSpace(element[i:])
}

func isQuote(c byte) bool { return c == '\'' || c == '`' || c == '"' }

// quotedLength is the length of the quoted text that s begins with, or len(s) if it never ends.
func quotedLength(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return i + 1
		}
	}
	return len(s)
}

var quoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func quote(s string) string { return "'" + quoter.Replace(s) + "'" }

// unquote reads quoted text as a server does. Text without quotes is returned as it is.
func unquote(s string) string {
	if len(s) < 2 || !isQuote(s[0]) {
		return s
	}
	s = s[1 : len(s)-1]
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] != '\\' || i+1 == len(s) {
			out = append(out, s[i])
			continue
		}
		i++
		if control := strings.IndexByte("abefnrtv0", s[i]); control >= 0 {
			out = append(out, "\a\b\x1b\f\n\r\t\v\x00"[control])
		} else if s[i] == 'x' && i+2 < len(s) {
			out, _ = hex.AppendDecode(out, []byte(s[i+1:i+3]))
			i += 2
		} else if s[i] < ' ' || strings.IndexByte("\\'\"`/=", s[i]) >= 0 {
			out = append(out, s[i])
		} else if s[i] != 'N' {
			out = append(out, '\\', s[i])
		}
	}
	return string(out)
}
