package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"shardwise/internal/answer"
	"shardwise/internal/native"
	"shardwise/internal/testcluster"
)

// client keeps its connections, as real ones do.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096, IdleConnTimeout: 5 * time.Second, DisableCompression: true}}

// settings are URL parameters: ClickHouse settings, and `database`.
type settings map[string]string

func (s settings) with(more settings) settings {
	all := settings{}
	maps.Copy(all, s)
	maps.Copy(all, more)
	return all
}

func (s settings) values() url.Values {
	values := url.Values{}
	for name, value := range s {
		values.Set(name, value)
	}
	return values
}

// stream sends body, copies the answer to out, and returns the route that a proxy took.
func stream(ctx context.Context, to endpoint, s settings, body io.Reader, out io.Writer) (route string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+"/?"+s.values().Encode(), body)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body)
		return "", fmt.Errorf("HTTP %d: %s", response.StatusCode, strings.TrimSpace(string(message)))
	}
	_, err = io.Copy(out, response.Body)
	return response.Header.Get("X-Shardwise-Route"), err
}

// reply is one run of a query.
type reply struct {
	table   answer.Table
	route   string
	elapsed time.Duration
	// wireBytes is all that crossed loopback, between the nodes too.
	wireBytes uint64
}

// asker runs a query over one of the protocols.
type asker func(ctx context.Context, to endpoint, sql string, s settings) (reply, error)

// measure times run, and counts its traffic.
func (r *reply) measure(run func() error) error {
	before, err := loopbackBytes()
	if err != nil {
		return err
	}
	start := time.Now()
	if err := run(); err != nil {
		return err
	}
	r.elapsed = time.Since(start)
	after, err := loopbackBytes()
	r.wireBytes = after - before
	return err
}

func askHTTP(ctx context.Context, to endpoint, sql string, s settings) (r reply, err error) {
	var text strings.Builder
	err = r.measure(func() (err error) {
		r.route, err = stream(ctx, to, s.with(settings{"default_format": answer.Format, "wait_end_of_query": "1"}), strings.NewReader(sql), &text)
		return err
	})
	r.table = answer.Parse(text.String())
	return r, err
}

// askNative has printer turn the blocks into text, outside the measurement.
func askNative(printer *testcluster.Node) asker {
	return func(ctx context.Context, to endpoint, sql string, s settings) (r reply, err error) {
		conn, err := native.Dial(ctx, native.Options{Address: to.NativeAddr, User: "default", Database: s["database"]})
		if err != nil {
			return r, err
		}
		defer func() { _ = conn.Close() }()
		s = maps.Clone(s)
		delete(s, "database")
		var blocks []*native.Block
		err = r.measure(func() error {
			return conn.Do(ctx, &native.Query{SQL: sql, Settings: native.SettingsOf(s)}, func(packet native.Packet) error {
				if packet.Kind == native.Data {
					blocks = append(blocks, packet.Block)
				}
				return nil
			})
		})
		if err == nil {
			r.table, err = printBlocks(ctx, printer, blocks)
		}
		return r, err
	}
}

func printBlocks(ctx context.Context, printer *testcluster.Node, blocks []*native.Block) (table answer.Table, err error) {
	var data []byte
	for i, block := range blocks {
		numbered := native.Block{Rows: block.Rows}
		for position, column := range block.Columns {
			if i == 0 {
				table.Names, table.Types = append(table.Names, column.Name), append(table.Types, column.Type)
			}
			column.Name = fmt.Sprint("c", position) // a result may repeat a name, and a table may not
			numbered.Columns = append(numbered.Columns, column)
		}
		if block.Rows > 0 {
			data = numbered.AppendFormat(data)
		}
	}
	if len(data) == 0 {
		return table, nil
	}
	text, err := printer.Query(ctx, "SELECT * FROM format(Native, unhex('"+hex.EncodeToString(data)+"'))",
		settings{"default_format": answer.Format, "max_threads": "1", "max_query_size": "1000000000", "log_queries": "0"}.values())
	table.Rows = answer.Parse(text).Rows
	return table, err
}
