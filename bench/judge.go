package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"shardwise/internal/answer"
)

// judge says how a result is wrong, or nil.
type judge func(answer.Table) error

func judgeByNode(want answer.Table, sql string) judge {
	return func(got answer.Table) error { return answer.CompareTables(got, want, answer.OrderedBy(sql)) }
}

// judgeByStandard wants the rows that DuckDB gave. Names and types are each engine's own.
func judgeByStandard(path, sql string) (judge, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var rows [][]json.RawMessage
	if err := json.Unmarshal(text, &rows); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	want, theirFloats := make([]answer.Row, len(rows)), map[int]bool{}
	for i, row := range rows {
		for column, value := range row {
			cell := string(value)
			switch {
			case cell == "null":
				cell = `\N`
			case value[0] == '"': // text, dates and decimals
				if err := json.Unmarshal(value, &cell); err != nil {
					return nil, fmt.Errorf("%s: %w", path, err)
				}
				cell = strings.ReplaceAll(cell, "'", `\'`)
			case bytes.ContainsAny(value, ".e"):
				theirFloats[column] = true
			}
			want[i] = append(want[i], cell)
		}
	}
	return func(got answer.Table) error {
		floats := got.Floats()
		for column := range floats {
			floats[column] = floats[column] || theirFloats[column]
		}
		return answer.CompareRows(got.Rows, want, floats, answer.OrderedBy(sql)(got.Names))
	}, nil
}
