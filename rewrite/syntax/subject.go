package syntax

import (
	"slices"

	"shardwise/rewrite/catalog"
)

// subject is a table or a database that a statement acts on, rather than reads in a query.
type subject struct {
	name   catalog.Name
	tokens extent
}

var (
	subjectIntroducers = []string{"INTO", "TABLE", "VIEW", "DICTIONARY", "TABLES", "FROM", "UPDATE", "TRUNCATE", "DESCRIBE", "DESC", "EXISTS", "DATABASE"}
	subjectFillers     = []string{"TABLE", "TEMPORARY", "IF", "NOT", "EXISTS", "EMPTY"}
)

// subjects finds the first name that a statement introduces, and those that are listed or paired with it.
func (s *script) subjects(database string) (found []subject) {
	i := s.find(s.all(), func(i int) bool { return s.isWord(i, subjectIntroducers...) })
	for s.isWord(i+1, "DATABASE", "VIEW", "DICTIONARY") && s.isName(i+2) && !s.isWord(i, "INTO", "TABLE") {
		i++
	}
	for isDatabase := s.isWord(i, "DATABASE"); ; {
		for i++; s.isWord(i, subjectFillers...) && s.isName(i+1); {
			i++
		}
		if !s.isName(i) || s.isWord(i, "FUNCTION") && s.key(i+2) == "(" {
			return found
		}
		next := subject{catalog.Name{Database: database, Table: s.name(i)}, extent{i, i + 1}}
		if isDatabase {
			next.name = catalog.Name{Database: s.name(i)}
		} else if s.key(i+1) == "." && s.isName(i+2) {
			next = subject{catalog.Name{Database: s.name(i), Table: s.name(i + 2)}, extent{i, i + 3}}
		}
		if found, i = append(found, next), next.tokens.end; s.key(i) != "," && !s.isWord(i, "TO", "AND") {
			return found
		}
	}
}

// head reads the statement short of an INSERT's data, with its Identifier parameters bound.
func (s *Statement) head(parameters map[string]string) (head *script, data string, err error) {
	var insert insertHead
	head = readScript(s.Text, insert.reachedData)
	end := len(s.Text)
	if s.Kind == KindInsert {
		end = int(head.at(len(head.tokens) - 1).end)
	}
	bound, err := BindIdentifiers(s.Text[:end], parameters)
	return newScript(bound), s.Text[end:], err
}

func (s *Statement) hasSubjects() bool {
	return slices.Contains([]Kind{KindOther, KindInsert, KindInsertSelect, KindCreateAsSelect, KindDDL}, s.Kind)
}

// Subjects lists the tables that the statement writes, changes or describes. A database has an empty Table.
func (s *Statement) Subjects(database string, parameters map[string]string) (names []catalog.Name) {
	if !s.hasSubjects() {
		return nil
	}
	head, _, _ := s.head(parameters) // With a parameter missing nothing is named, and a server refuses the statement.
	for _, found := range head.subjects(database) {
		names = append(names, found.name)
	}
	return names
}

// DescribesTable reports whether the statement is DESCRIBE of a table.
func (s *Statement) DescribesTable() bool {
	return s.Kind == KindOther && readScript(s.Text, func(*script) bool { return true }).isWord(0, "DESCRIBE", "DESC")
}

// Renamed returns the text with other names for the tables that it reads, inserts into or describes.
func (s *Statement) Renamed(database string, parameters map[string]string, rename func(catalog.Name) (catalog.Name, bool)) (string, error) {
	head, data, err := s.head(parameters)
	if err != nil {
		return "", err
	}
	var edits []edit
	if s.Kind == KindInsert || s.Kind == KindInsertSelect || s.DescribesTable() {
		for _, found := range head.subjects(database) {
			if name, ok := rename(found.name); ok {
				edits = append(edits, head.replacing(found.tokens, QuoteName(name)))
			}
		}
	}
	text := applyEdits(head.text, edits)
	if len(s.tables) > 0 {
		text = RenameTables(text, database, rename)
	}
	return text + data, nil
}
