package merge

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"shardwise/internal/chhttp"
	"shardwise/internal/native"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// formattedStream is one try at a result whose rows the shards format one by one, each beside
// its sort keys, so that the proxy can order and count rows of a format that it cannot parse.
type formattedStream struct {
	*httpRun
	*blockSource
	format rowFormat
	// merged is nil if the rows need no order.
	merged *merger
	// header is nil until a node has formatted a result of no rows.
	header      chhttp.Header
	rows, bytes uint64
	// given is the last piece, and spare is room for the next.
	given, spare []byte
}

// canFormatRows reports whether the function formatRow gives what the format would.
func (x *httpRun) canFormatRows(format rowFormat) bool {
	name := strings.ToLower(format.headless)
	return x.run.HasDistinctNames() && name != "native" && name != "null"
}

func (x *httpRun) startFormatted(format rowFormat) pieces {
	stream := formattedBy(x.run.Plan.Stream, x.run.Plan.Header, format.headless)
	s := &formattedStream{httpRun: x, format: format, blockSource: startBlocks(x.run, stream, (*shardexec.Task).Private)}
	if len(stream.Order) > 0 {
		s.merged = newMerger(s.blockSource, stream.Order)
	}
	return s
}

// formattedBy returns a stream whose first column is each row's text, and whose others are its sort keys.
func formattedBy(stream *stage.Stream, header []catalog.Column, format string) *stage.Stream {
	names := make([]string, len(header))
	for i, column := range header {
		names[i] = syntax.QuoteIdent(column.Name)
	}
	all := strings.Join(names, ", ")
	columns := []string{fmt.Sprintf("formatRow(%s, %s)", syntax.QuoteString(format), all)}
	for _, key := range stream.Order {
		if key.Column < len(header) {
			columns = append(columns, names[key.Column])
		}
	}
	formatted, wrapped := *stream, *stream.Stage
	formatted.Stage, formatted.Order = &wrapped, slices.Clone(stream.Order)
	for i, key := range stream.Order {
		if key.Column < len(header) {
			formatted.Order[i].Column = slices.Index(columns, names[key.Column])
		} else {
			formatted.Order[i].Column = len(columns) + key.Column - len(header)
		}
	}
	wrap := func(sql string) string {
		return fmt.Sprintf("SELECT %s, * EXCEPT (%s) FROM (%s\n)", strings.Join(columns, ", "), all, sql)
	}
	wrapped.SQL, wrapped.ShardSQL = wrap(wrapped.SQL), map[int]string{}
	for shard, sql := range stream.Stage.ShardSQL {
		wrapped.ShardSQL[shard] = wrap(sql)
	}
	return &formatted
}

func (s *formattedStream) next() ([]byte, error) {
	if s.header == nil {
		return s.preamble()
	}
	blocks, spans, err := s.nextRows()
	if err != nil {
		return nil, err
	}
	texts := make([]*native.Key, len(blocks))
	size := 0
	for _, span := range spans {
		if texts[span.Source] == nil {
			if texts[span.Source], err = blocks[span.Source].Key(0); err != nil {
				return nil, err
			}
		}
		for row := span.Start; row < span.End; row++ {
			size += len(texts[span.Source].Value(row))
		}
		s.rows += uint64(span.End - span.Start)
	}
	piece := slices.Grow(s.spare[:0], size)
	for _, span := range spans {
		for row := span.Start; row < span.End; row++ {
			piece = append(piece, texts[span.Source].Value(row)...)
		}
	}
	s.bytes += uint64(size)
	s.given, s.spare = piece, nil
	return piece, nil
}

func (s *formattedStream) recycle() { s.spare = s.given }

func (s *formattedStream) nextRows() ([]*native.Indexed, []native.Span, error) {
	if s.merged != nil {
		spans, err := s.merged.nextSpans()
		return s.merged.blocks, spans, err
	}
	block, err := s.nextArrival()
	if err != nil {
		return nil, nil, err
	}
	indexed, err := native.Index(block)
	return []*native.Indexed{indexed}, []native.Span{{End: block.Rows}}, err
}

// preamble has a node format a result of no rows, which gives the response's headers and the format's.
func (s *formattedStream) preamble() (text []byte, err error) {
	columns := make([]string, len(s.run.Plan.Header))
	for i, column := range s.run.Plan.Header {
		columns[i] = fmt.Sprintf("defaultValueOfTypeName(%s) AS %s", syntax.QuoteString(column.Type), syntax.QuoteIdent(column.Name))
	}
	empty := &stage.Stage{ID: len(s.run.Plan.Stages), Site: stage.OnAnyNode, SQL: "SELECT " + strings.Join(columns, ", ") + " LIMIT 0"}
	err = s.run.Attempt(s.shards.ctx, empty, shardexec.Anywhere, func(ctx context.Context, t *shardexec.Task) error {
		response, body, err := s.open(ctx, t, s.format.name)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		s.header = response.Header
		text, err = io.ReadAll(body)
		return err
	})
	return text, err
}

func (s *formattedStream) head() (chhttp.Header, counters) {
	return s.header, counters{{"result_rows", s.rows}, {"result_bytes", s.bytes}}
}

func (s *formattedStream) producers() stopper { return s.shards }
