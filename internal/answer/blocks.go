package answer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shardwise/internal/native"
)

// Blocks is a result as the native protocol gives it.
type Blocks map[native.PacketKind][]*native.Block

// Add keeps a packet's block, if it has one. It fits native.Conn.Do.
func (b Blocks) Add(packet native.Packet) error {
	if packet.Block != nil {
		b[packet.Kind] = append(b[packet.Kind], packet.Block)
	}
	return nil
}

// Print has a node spell the result, so that it can be compared.
func (b Blocks) Print(ctx context.Context, printer *native.Conn) (table Table, err error) {
	if len(b[native.Data]) == 0 {
		return table, nil
	}
	header := b[native.Data][0]
	if header.Rows > 0 {
		return table, errors.New("the answer does not begin with a header")
	}
	for _, column := range header.Columns {
		table.Names, table.Types = append(table.Names, column.Name), append(table.Types, column.Type)
	}
	for _, kind := range []native.PacketKind{native.Data, native.Totals, native.Extremes} {
		if len(b[kind]) == 0 {
			continue
		}
		if kind != native.Data {
			table.Rows = append(table.Rows, Row{""})
		}
		if err := table.print(ctx, printer, b[kind]); err != nil {
			return table, err
		}
	}
	return table, nil
}

func (t *Table) print(ctx context.Context, printer *native.Conn, blocks []*native.Block) error {
	// A result may repeat a name, and a table may not.
	numbered := native.Table{Name: "t"}
	for _, block := range blocks {
		renamed := &native.Block{Rows: block.Rows, Columns: slices.Clone(block.Columns)}
		for i, column := range block.Columns {
			if renamed.Columns[i].Name = fmt.Sprint("c", i); column.Name != t.Names[i] || column.Type != t.Types[i] {
				return fmt.Errorf("a block has %s %s where the header has %s %s", column.Name, column.Type, t.Names[i], t.Types[i])
			}
		}
		numbered.Blocks = append(numbered.Blocks, renamed)
	}
	query := &native.Query{SQL: "SELECT formatRowNoNewline('TSV', *) FROM t SETTINGS max_threads = 1", Tables: []native.Table{numbered}}
	return printer.Do(ctx, query, func(packet native.Packet) error {
		if packet.Kind != native.Data || packet.Block.Rows == 0 {
			return nil
		}
		indexed, err := native.Index(packet.Block)
		if err != nil {
			return err
		}
		lines, err := indexed.Key(0)
		for row := 0; err == nil && row < packet.Block.Rows; row++ {
			t.Rows = append(t.Rows, strings.Split(string(lines.Value(row)), "\t"))
		}
		return err
	})
}
