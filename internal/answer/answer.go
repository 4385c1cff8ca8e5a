// Package answer judges one query result by another, for tests and benchmarks.
//
// Names and types must be equal. So must every value, but for floats, whose sums depend on the
// order of addition and may differ by 1e-9. Rows are a bag, unless an Order says more.
package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Format is the ClickHouse format that Parse and Compare read.
const Format = "TSVWithNamesAndTypes"

// Row is one row's cells, as TSV spells them.
type Row []string

// Table is a whole result. Totals and extremes are rows too, each set after an empty one.
type Table struct {
	Names, Types []string
	Rows         []Row
}

// Parse reads a result in Format.
func Parse(text string) Table {
	var table Table
	for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		switch cells := strings.Split(line, "\t"); i {
		case 0:
			table.Names = cells
		case 1:
			table.Types = cells
		default:
			table.Rows = append(table.Rows, cells)
		}
	}
	return table
}

// Compare returns the first difference between two results in Format, or nil.
func Compare(got, want string, order Order) error {
	return CompareTables(Parse(got), Parse(want), order)
}

// CompareTables returns the first difference between two results, or nil.
func CompareTables(got, want Table, order Order) error {
	if !slices.Equal(got.Names, want.Names) {
		return fmt.Errorf("column names are %.200q, want %q", got.Names, want.Names)
	}
	if !slices.Equal(got.Types, want.Types) {
		return fmt.Errorf("column types are %q, want %q", got.Types, want.Types)
	}
	return CompareRows(got.Rows, want.Rows, want.Floats(), order(want.Names))
}

// Floats says of each column whether its type holds floats.
func (t Table) Floats() []bool {
	floats := make([]bool, len(t.Types))
	for i, name := range t.Types {
		floats[i] = strings.Contains(name, "Float")
	}
	return floats
}

// CompareRows wants the same bag of rows, with the inOrder columns in the same sequence too.
func CompareRows(got, want []Row, floats []bool, inOrder []int) error {
	if len(got) != len(want) {
		return fmt.Errorf("%d rows, want %d", len(got), len(want))
	}
	if i := firstDifference(got, want, floats, inOrder); i >= 0 {
		return fmt.Errorf("row %d is %q, want %q", i+1, got[i], want[i])
	}
	got, want = sorted(got, floats), sorted(want, floats)
	if i := firstDifference(got, want, floats, allColumns(len(floats))); i >= 0 {
		return fmt.Errorf("with both sorted, row %d is %q, want %q", i+1, got[i], want[i])
	}
	return nil
}

func firstDifference(got, want []Row, floats []bool, columns []int) int {
	if len(columns) == 0 {
		return -1
	}
	for i, row := range got {
		if len(row) != len(want[i]) {
			return i
		}
		for _, column := range columns {
			if column < len(row) && !sameCell(row[column], want[i][column], floats[column]) {
				return i
			}
		}
	}
	return -1
}

// sorted orders by the exact cells first, so that a float's last digits seldom decide.
func sorted(rows []Row, floats []bool) []Row {
	type keyed struct {
		exact, rounded []string
		row            Row
	}
	keys := make([]keyed, len(rows))
	for i, row := range rows {
		keys[i].row = row
		for column, cell := range row {
			if column < len(floats) && floats[column] {
				keys[i].rounded = append(keys[i].rounded, roundNumbers(cell))
			} else {
				keys[i].exact = append(keys[i].exact, trimFraction(cell))
			}
		}
	}
	slices.SortFunc(keys, func(a, b keyed) int {
		return cmp.Or(slices.Compare(a.exact, b.exact), slices.Compare(a.rounded, b.rounded), slices.Compare(a.row, b.row))
	})
	result := make([]Row, len(rows))
	for i, key := range keys {
		result[i] = key.row
	}
	return result
}
