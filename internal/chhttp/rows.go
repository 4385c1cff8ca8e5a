package chhttp

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
)

const maxRowsSize = 64 << 20

var errBadRows = errors.New("the node's answer is not a small table of strings")

// Rows runs a statement whose result is small and has only String, UInt8 and Bool columns.
// The node's refusal is an *exception.Error.
func (c *Client) Rows(ctx context.Context, req *Request) ([][]string, error) {
	asked := *req
	asked.Params = AppendParam(slices.Clip(req.Params), "wait_end_of_query", "1")
	asked.Header = slices.Clip(req.Header)
	asked.Header.Add(HeaderFormat, "RowBinaryWithNamesAndTypes")
	response, err := c.Do(ctx, &asked)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRowsSize+1))
	switch {
	case err != nil:
		return nil, err
	case response.Status != http.StatusOK || response.Header.Get(HeaderExceptionCode) != "":
		return nil, ParseError(response.Status, response.Header, body)
	case len(body) > maxRowsSize:
		return nil, errBadRows
	}
	return decodeRows(body)
}

func decodeRows(data []byte) (rows [][]string, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	// take returns the next n bytes, and number the next varint. Both set err at the data's end.
	take := func(n uint64) (taken []byte) {
		if n > uint64(len(data)) {
			data, err = nil, errBadRows
			return []byte{0}
		}
		taken, data = data[:n], data[n:]
		return taken
	}
	number := func() uint64 {
		n, size := binary.Uvarint(data)
		if size <= 0 {
			data, err = nil, errBadRows
			return 0
		}
		take(uint64(size))
		return n
	}
	width := number()
	if width == 0 || width > uint64(len(data)) {
		return nil, errBadRows
	}
	types := make([]string, width)
	for i := range 2 * width { // The names come first, and the types overwrite them.
		types[i%width] = string(take(number()))
	}
	for len(data) > 0 {
		row := make([]string, width)
		for i, columnType := range types {
			switch columnType {
			case "String":
				row[i] = string(take(number()))
			case "UInt8", "Bool":
				row[i] = strconv.Itoa(int(take(1)[0]))
			default:
				return nil, errBadRows
			}
		}
		rows = append(rows, row)
	}
	if err != nil {
		return nil, err
	}
	return rows, nil
}
