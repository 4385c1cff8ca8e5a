package syntax

// insertHead follows an INSERT while it is being read, so that reading stops where its data starts.
type insertHead struct {
	// target is the index after the table's or the table function's name, and query that of the query. 0 is unknown.
	target, query int
	input         bool
}

// reachedData sees the script after each token that is outside brackets. No word is classified yet.
func (h *insertHead) reachedData(s *script) bool {
	last := len(s.tokens) - 1
	if last < 2 || s.tokens[1].key != "INTO" || !s.isWord(0, "INSERT") {
		return false
	}
	first := last
	if s.keyIn(last, ")", "}") {
		first = int(s.at(last).partner)
	}
	switch {
	case h.query > 0:
		for i := first; i <= last; i++ {
			h.input = h.input || s.key(i) == "(" && s.isWord(i-1, "input")
		}
		return h.input && s.key(last-1) == "FORMAT" && s.isName(last) && !s.keyIn(last, "FROM", "AS") && !s.keyIn(last-2, ",", ".", "SELECT", "AS")
	case h.target == 0 && s.isWord(last, "TABLE", "FUNCTION"):
	case h.target == 0, s.key(first-1) == "." && first-1 == h.target:
		h.target = last + 1
	case s.key(last-1) == "FORMAT" && last > h.target, s.key(last) == "VALUES":
		return true
	case s.startsQuery(first):
		h.query = first
	}
	return false
}

func (s *scanner) insert(head insertHead) {
	s.Kind, s.Input = KindInsert, head.input
	if head.target == 0 {
		return
	}
	end := s.end
	if head.query > 0 {
		end = min(end, head.query)
	}
	clause := extent{s.find(extent{head.target, end}, func(i int) bool { return s.isWord(i, "SETTINGS") }), end}
	if clause.start < end {
		settings, extents := s.settingList(clause.start)
		s.Settings, clause.end = settings, settingsEnd(clause.start, extents)
	}
	switch last := len(s.tokens) - 1; {
	case head.query == 0 && s.isWord(last-1, "FORMAT") && last > head.target:
		s.Format = s.name(last)
	case head.query == 0 && s.isWord(last, "VALUES"):
		s.Format = "Values"
	case head.query == 0 || s.isWord(head.query+1, "INFILE") || head.query >= s.end:
	case head.input:
		s.tail(head.query)
	default:
		s.query(KindInsertSelect, head.query)
		if clause.start < clause.end && clause.end <= head.query {
			s.Prefix = applyEdits(s.Prefix, []edit{s.replacing(clause, "")})
		}
	}
}

// insertAfterWith returns the index of INTO if the statement is WITH ... INSERT INTO, or else 0.
func (s *scanner) insertAfterWith() int {
	if s.key(0) != "WITH" {
		return 0
	}
	into := s.findKey(extent{0, s.end}, "INTO")
	if into == s.end || !s.isWord(into-1, "INSERT") || s.isWord(into+1, "OUTFILE") {
		return 0
	}
	return into
}
