package syntax

import (
	"fmt"
	"math"
	"strings"

	"shardwise/internal/exception"
)

// Scan reads a statement's kind and parts from its tokens. It leaves bad SQL for the server to
// report, and fails only on a malformed EXPLAIN SHARDS. It reads none of an INSERT's data.
func Scan(text string) (*Statement, error) {
	// Offsets have 32 bits. Only an INSERT's data comes near that.
	head := text[:min(len(text), math.MaxInt32)]
	var insert insertHead
	s := scanner{script: readScript(head, insert.reachedData), Statement: &Statement{Text: text}}
	s.end = s.findKey(s.all(), ";")
	s.Multiple = s.find(extent{s.end, len(s.tokens)}, func(i int) bool { return s.key(i) != ";" }) < len(s.tokens)
	if strings.Contains(s.source(s.all()), OwnSettingPrefix) {
		s.ownSettings = s.ownSettingEdits()
	}
	switch into := s.insertAfterWith(); {
	case into > 0:
		query := s.find(extent{into, s.end}, s.startsQuery)
		if s.key(query) == "SELECT" {
			with, head := text[:s.at(into-1).start], text[s.at(into-1).start:s.at(query).start]
			return Scan(head + " " + with + text[s.at(query).start:])
		}
		s.Kind = KindInsert
	case s.startsQuery(0):
		s.query(KindSelect, 0)
	case s.isWord(0, "INSERT"):
		s.insert(insert)
	case s.isWord(0, "EXPLAIN") && s.isWord(1, "SHARDS"):
		if err := s.explain(); err != nil {
			return nil, err
		}
	case s.isWord(0, "DESCRIBE", "DESC"):
		s.describe()
	case s.isWord(0, "KILL") && s.isWord(1, "QUERY"):
		s.kill()
	case s.isWord(0, "SET"):
		s.set()
	case s.isWord(0, "USE"):
		s.Kind, s.Database = KindUse, s.name(s.end-1)
	case s.isWord(0, "CREATE", "REPLACE"):
		s.create()
	case s.isWord(0, "ALTER", "DROP", "RENAME", "EXCHANGE", "ATTACH", "DETACH", "UNDROP", "TRUNCATE", "OPTIMIZE",
		"DELETE", "UPDATE", "GRANT", "REVOKE", "RESTORE", "MOVE"):
		s.Kind = KindDDL
	default:
		s.tail(0)
	}
	return s.Statement, nil
}

type scanner struct {
	*script
	*Statement
	// end is the index of the semicolon, or of the end.
	end int
}

// query takes the tokens from start on as the statement's query.
func (s *scanner) query(kind Kind, start int) {
	end := s.tail(start)
	if kind == KindCreateAsSelect && s.isWord(end-2, "COMMENT") && s.at(end-1).kind == tokenString {
		s.Suffix = " " + s.source(extent{end - 2, end})
		end = s.tailBefore(start, end-2)
	}
	offset := s.at(start).start
	if start == 0 {
		// With leading comments kept, the positions in a syntax error are those of the user's text.
		offset = 0
	}
	s.Kind, s.Prefix, s.Query = kind, s.text[:offset], s.text[offset:max(offset, s.at(end-1).end)]
	for _, ref := range s.outline(extent{start, end}).references {
		if shadowed, surely := ref.shadowed(); !shadowed || !surely {
			s.tables = append(s.tables, ref.name)
		}
	}
}

// tail reads the SETTINGS, INTO OUTFILE and FORMAT that end the statement, and returns where they start.
func (s *scanner) tail(start int) int { return s.tailBefore(start, s.end) }

func (s *scanner) tailBefore(start, end int) int {
	for i := start; i < end; {
		first := s.findKey(extent{i, end}, "SETTINGS", "FORMAT", "INTO")
		var found Statement
		if i = s.outputClauses(first, end, &found); i >= end {
			s.Settings, s.Outfile = append(s.Settings, found.Settings...), s.Outfile || found.Outfile
			if found.Format != "" {
				s.Format = found.Format
			}
			return first
		}
		i = max(i, first+1)
	}
	return end
}

// outputClauses reads such clauses from i on, and returns where they stop.
func (s *scanner) outputClauses(i, end int, into *Statement) int {
	for i < end {
		switch {
		case s.key(i) == "SETTINGS" && s.isName(i+1):
			settings, extents := s.settingList(i)
			into.Settings, i = append(into.Settings, settings...), settingsEnd(i, extents)
		case s.key(i) == "FORMAT" && s.isName(i+1) && into.Format == "":
			into.Format, i = s.name(i+1), i+2
		case s.key(i) == "INTO" && s.isWord(i+1, "OUTFILE"):
			into.Outfile, i = true, s.findKey(extent{i + 1, end}, "FORMAT", "SETTINGS")
		default:
			return i
		}
	}
	return i
}

func (s *scanner) describe() {
	start := 1
	if s.isWord(start, "TABLE") {
		start++
	}
	if s.startsQuery(start) {
		s.query(KindDescribeQuery, start)
	} else {
		s.tail(start)
	}
}

func (s *scanner) kill() {
	s.Kind = KindKill
	end := s.tail(0)
	where := s.findKey(extent{0, end}, "WHERE")
	if where+1 >= end {
		return
	}
	if s.isWord(end-1, "SYNC", "ASYNC", "TEST") {
		end--
		s.Suffix = " " + s.spelling(end)
	}
	s.Prefix, s.Query = s.text[:s.at(where+1).start], s.source(extent{where + 1, end})
}

func (s *scanner) set() {
	assigns := s.key(2) == "="
	switch {
	case !assigns && s.isWord(1, "ROLE"):
		s.Kind = KindSetRole
	case !assigns && s.isWord(1, "DEFAULT"):
		s.Kind = KindDDL
	case s.isWord(1, "TIME") && s.isWord(2, "ZONE"):
		s.Kind, s.Settings = KindSet, []Setting{{Name: "session_timezone", SQL: s.spelling(s.end - 1), Value: s.name(s.end - 1)}}
	default:
		if settings, extents := s.settingList(0); settingsEnd(0, extents) == s.end && len(settings) > 0 {
			s.Kind, s.Settings = KindSet, settings
		}
	}
}

// create finds the query that fills a new table. A view's query is only stored, and EMPTY runs none.
func (s *scanner) create() {
	s.Kind = KindDDL
	i := 1
	for s.isWord(i, "OR", "REPLACE", "TEMPORARY") {
		i++
	}
	if !s.isWord(i, "TABLE") {
		return
	}
	as := s.find(extent{i, s.end}, func(i int) bool { return s.key(i) == "AS" && s.startsQuery(i+1) })
	if as < s.end && (!s.isWord(as-1, "EMPTY") || as-1 == i+1 || s.key(as-2) == ".") {
		s.query(KindCreateAsSelect, as+1)
	}
}

func (s *scanner) explain() error {
	options := map[string]*bool{
		"rules": &s.Explain.Rules, "syntax": &s.Explain.Syntax, "plan": &s.Explain.Plan,
		"json": &s.Explain.JSON, "analyze": &s.Explain.Analyze,
	}
	i := 2
	for !s.startsQuery(i) && !s.isWord(i, "WITH", "FROM") {
		option := options[strings.ToLower(s.spelling(i))]
		if option == nil {
			return exception.New(exception.SyntaxError, fmt.Sprintf(
				"EXPLAIN SHARDS expects a SELECT or one of the options rules, syntax, plan, json and analyze, but found %s", QuoteString(s.spelling(i))))
		}
		*option = true
		if i++; s.key(i) == "=" {
			value := s.plainValue(extent{i + 1, i + 2})
			if value != "0" && value != "1" {
				return exception.New(exception.SyntaxError, fmt.Sprintf("The option %s of EXPLAIN SHARDS must be 0 or 1", s.spelling(i-1)))
			}
			*option, i = value == "1", i+2
		}
		if s.key(i) == "," {
			i++
		}
	}
	s.query(KindExplainShards, i)
	return nil
}
