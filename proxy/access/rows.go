package access

import (
	"encoding/binary"
	"strconv"

	"shardwise/internal/native"
)

// AppendRows adds a block's rows as text. Columns other than String and UInt8 give "".
func AppendRows(rows [][]string, block *native.Block) [][]string {
	first := len(rows)
	for range block.Rows {
		rows = append(rows, make([]string, len(block.Columns)))
	}
	for i, column := range block.Columns {
		data := column.Data
		for n, row := range rows[first:] {
			switch column.Type {
			case "UInt8":
				row[i] = strconv.Itoa(int(data[n]))
			case "String":
				length, size := binary.Uvarint(data)
				row[i], data = string(data[size:][:length]), data[size:][length:]
			}
		}
	}
	return rows
}
