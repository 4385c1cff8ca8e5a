package syntax

// The functions that stand for a ROLLUP or a CUBE among other keys, where the server's grammar has none.
const (
	RollupKey = "__rollup"
	CubeKey   = "__cube"
)

// Standardize respells standard SQL where the server would read it otherwise, or not at all.
func Standardize(sql string) string {
	s := newScript(sql)
	edits := s.orderOfSetOperation(s.all())
	for i := range s.tokens {
		switch s.key(i) {
		case "(":
			edits = append(edits, s.orderOfSetOperation(s.inside(i))...)
		case "GROUP":
			edits = append(edits, s.subtotalsAmongKeys(i+2)...)
		}
	}
	return applyEdits(sql, edits)
}

// orderOfSetOperation gives a last ORDER BY or LIMIT to the whole set operation. The server gives it to the last SELECT.
func (s *script) orderOfSetOperation(e extent) []edit {
	last := e.end
	for i := s.find(e, s.isSetOperator); i < e.end; i = s.find(extent{i + 1, e.end}, s.isSetOperator) {
		last = i
	}
	tail := s.findKey(extent{last, e.end}, "ORDER", "LIMIT", "OFFSET", "FETCH")
	if tail == e.end {
		return nil
	}
	first, after := s.at(e.start).start, s.at(tail).start
	return []edit{{first, first, "SELECT * FROM ("}, {after, after, ") "}}
}

// subtotalsAmongKeys renames each ROLLUP and CUBE in a list of several keys.
func (s *script) subtotalsAmongKeys(start int) (edits []edit) {
	end := s.find(extent{start, len(s.tokens)}, func(i int) bool { return s.key(i) == ")" || clauseWords[s.key(i)] || s.isSetOperator(i) })
	keys := s.split(extent{start, end})
	for _, key := range keys {
		for word, function := range map[string]string{"ROLLUP": RollupKey, "CUBE": CubeKey} {
			if len(keys) > 1 && s.isWord(key.start, word) && s.key(key.start+1) == "(" {
				edits = append(edits, s.replacing(extent{key.start, key.start + 1}, function))
			}
		}
	}
	return edits
}
