package syntax

import "strings"

// Redact returns up to limit bytes of a statement, fit for a log. Strings and comments
// are left out, since any may hold a password, and so is an INSERT's data.
func Redact(sql string, limit int) string {
	var insert insertHead
	s := readScript(sql[:min(len(sql), limit)], insert.reachedData)
	var out strings.Builder
	out.Grow(int(s.at(len(s.tokens) - 1).end))
	for i, t := range s.tokens {
		if i > 0 && s.tokens[i-1].end < t.start {
			out.WriteByte(' ')
		}
		spelling := s.spelling(i)
		switch {
		case t.kind == tokenInvalid, len(sql) > limit && strings.HasPrefix(spelling, "$"):
			// What follows may be the inside of a string that has no end.
			return out.String() + "…"
		case t.kind == tokenString:
			spelling = "'?'"
		}
		out.WriteString(spelling)
	}
	return out.String()
}
