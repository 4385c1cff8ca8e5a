package syntax

import (
	"encoding/hex"
	"strconv"
	"strings"

	"shardwise/rewrite/catalog"
)

// QuoteIdent back-quotes a name.
func QuoteIdent(name string) string { return quote(name, '`') }

// QuoteString spells a string as the server prints it.
func QuoteString(s string) string { return quote(s, '\'') }

// QuoteName spells a table's name, with its database if it has one.
func QuoteName(name catalog.Name) string {
	if name.Database == "" {
		return QuoteIdent(name.Table)
	}
	return QuoteIdent(name.Database) + "." + QuoteIdent(name.Table)
}

// The control characters that have a letter, and their letters. The server reads all, and prints the first seven.
const (
	controls       = "\b\f\n\r\t\x00\\\a\x1b\v"
	controlLetters = `bfnrt0\aev`
	printedEscapes = 7
)

func quote(s string, mark byte) string {
	var out strings.Builder
	out.Grow(len(s) + 2)
	out.WriteByte(mark)
	for i := range len(s) {
		c := s[i]
		if c == mark {
			out.WriteByte('\\')
		} else if c < ' ' || c == '\\' {
			if n := strings.IndexByte(controls[:printedEscapes], c); n >= 0 {
				out.WriteByte('\\')
				c = controlLetters[n]
			}
		}
		out.WriteByte(c)
	}
	out.WriteByte(mark)
	return out.String()
}

// Unquote returns the value of a string or of a quoted name, in any of their spellings.
// Anything else comes back unchanged.
func Unquote(token string) string {
	if len(token) < 2 {
		return token
	}
	first, last := token[0], token[len(token)-1]
	switch tag := heredocTag(token); {
	case first == last && (first == '\'' || first == '`' || first == '"'):
		return unescape(token[1:len(token)-1], first)
	case len(token) > 2 && token[1] == '\'' && last == '\'':
		return decodeDigits(token[2:len(token)-1], first|0x20 == 'x')
	case tag != "" && len(token) >= 2*len(tag) && strings.HasSuffix(token, tag):
		return token[len(tag) : len(token)-len(tag)]
	case len(token) >= len("‘’") && (strings.HasPrefix(token, "‘") || strings.HasPrefix(token, "“")):
		return token[len("‘") : len(token)-len("’")]
	}
	return token
}

func unescape(s string, mark byte) string {
	if strings.IndexByte(s, '\\') < 0 && strings.IndexByte(s, mark) < 0 {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if i+1 == len(s) || s[i] != '\\' && s[i] != mark {
			out = append(out, s[i])
			continue
		}
		i++
		switch c, letter := s[i], strings.IndexByte(controlLetters, s[i]); {
		case c == 'x' && i+2 < len(s):
			out = append(out, decodeDigits(s[i+1:i+3], true)...)
			i += 2
		case c == 'N':
		case letter >= 0:
			out = append(out, controls[letter])
		case c < ' ' || strings.IndexByte("'\"`/=", c) >= 0:
			out = append(out, c)
		default:
			// The backslash stays, so that patterns such as \% and \d need no doubling.
			out = append(out, '\\', c)
		}
	}
	return string(out)
}

// decodeDigits reads the digits of x'4142' or b'0100'. The server refuses bad ones, so they need no meaning here.
func decodeDigits(digits string, isHex bool) string {
	if isHex {
		value, _ := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return string(value)
	}
	digits = strings.Repeat("0", -len(digits)&7) + digits
	value := make([]byte, len(digits)/8)
	for i := range value {
		n, _ := strconv.ParseUint(digits[8*i:8*i+8], 2, 8)
		value[i] = byte(n)
	}
	return string(value)
}
