package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"shardwise/internal/testcluster"
)

type memoryCommand struct {
	dataOptions
	Gigabytes float64 `default:"5" help:"The size of the insert, and of its export."`
}

// A row of the insert is a number, a tab, padding and a newline.
const (
	idDigits = 13
	rowBytes = 1000
)

func (c memoryCommand) Run(ctx context.Context) error {
	fmt.Printf(memoryFormat, "Work", "Size", "Time", "Proxy's peak memory")
	return errors.Join(c.exportTPCH(ctx), c.insertAndExport(ctx))
}

const memoryFormat = "%-22s %10s %8s %20s\n"

// peakOf runs transfer on a fresh proxy, so that the peak is its own.
func peakOf(cluster *testcluster.Cluster, name string, transfer func(proxy endpoint) (bytes uint64, err error)) error {
	return withProxy(cluster, "", func(proxy proxyProcess) error {
		start := time.Now()
		size, err := transfer(proxy.endpoint)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		_, peak, err := proxy.memory()
		fmt.Printf(memoryFormat, name, fmt.Sprintf("%.0f MB", megabytes(size)), fmt.Sprintf("%.1f s", time.Since(start).Seconds()), fmt.Sprintf("%.0f MB", peak))
		return err
	})
}

// lineCounter is a sink.
type lineCounter struct{ lines, bytes uint64 }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.lines, c.bytes = c.lines+uint64(bytes.Count(p, []byte{'\n'})), c.bytes+uint64(len(p))
	return len(p), nil
}

func export(ctx context.Context, from endpoint, database, sql string, rows uint64) (bytes uint64, err error) {
	var got lineCounter
	if _, err = stream(ctx, from, settings{"database": database}, strings.NewReader(sql), &got); err == nil && got.lines != rows {
		err = fmt.Errorf("%d rows, want %d", got.lines, rows)
	}
	return got.bytes, err
}

func (c memoryCommand) exportTPCH(ctx context.Context) (err error) {
	cluster, _, err := c.startTPC(ctx, "tpch", byItem)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	count, err := cluster.Reference.Query(ctx, "SELECT count() FROM tpch.lineitem", nil)
	if err != nil {
		return err
	}
	var rows uint64
	if _, err := fmt.Sscan(count, &rows); err != nil {
		return err
	}
	return peakOf(cluster, "Export of lineitem", func(proxy endpoint) (uint64, error) { return export(ctx, proxy, "tpch", exportLineitem, rows) })
}

func (c memoryCommand) insertAndExport(ctx context.Context) (err error) {
	cluster, err := testcluster.Start(ctx, testcluster.Options{Shards: c.Shards})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	err = cluster.Load(ctx, testcluster.Dataset{Database: "bulk", Tables: []testcluster.Table{{
		Name: "wide", Local: "wide_local", Columns: "id UInt64, padding String", Engine: "MergeTree ORDER BY id", ShardingKey: "id", Rows: "SELECT 0 AS id, '' WHERE false",
	}}})
	if err != nil {
		return err
	}
	rows := uint64(max(c.Gigabytes, 0) * 1e9 / rowBytes)
	err = peakOf(cluster, "One insert", func(proxy endpoint) (uint64, error) {
		reader, writer := io.Pipe()
		defer func() { _ = reader.Close() }()
		go func() { writer.CloseWithError(writeRows(writer, rows)) }()
		_, err := stream(ctx, proxy, settings{"query": "INSERT INTO bulk.wide FORMAT TSV", "distributed_foreground_insert": "1", "async_insert": "0"}, reader, io.Discard)
		return rows * rowBytes, err
	})
	if err != nil {
		return err
	}
	return peakOf(cluster, "Export of that insert", func(proxy endpoint) (uint64, error) { return export(ctx, proxy, "bulk", "SELECT * FROM wide", rows) })
}

func writeRows(w io.Writer, rows uint64) error {
	out, padding := bufio.NewWriterSize(w, 1<<20), strings.Repeat("x", rowBytes-idDigits-2)
	for id := range rows {
		if _, err := fmt.Fprintf(out, "%d\t%s\n", 1e12+id, padding); err != nil {
			return err
		}
	}
	return out.Flush()
}
