package faults_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// door is one client's way to a proxy or a node.
type door interface {
	// query also reports whether any of the result had arrived before an error.
	query(ctx context.Context, sql string) (rows []string, begun bool, err error)
	exec(ctx context.Context, sql string) error
	close()
}

type httpDoor struct {
	url    string
	client *http.Client
}

func newHTTPDoor(url string) door {
	return httpDoor{url + "/?database=" + database, &http.Client{Transport: &http.Transport{DisableCompression: true}}}
}

func (d httpDoor) query(ctx context.Context, sql string) ([]string, bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, strings.NewReader(sql))
	if err != nil {
		return nil, false, err
	}
	response, err := d.client.Do(request)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, false, fmt.Errorf("HTTP %d: %s", response.StatusCode, body)
	}
	return strings.Split(string(body), "\n"), true, err
}

func (d httpDoor) exec(ctx context.Context, sql string) error {
	_, _, err := d.query(ctx, sql)
	return err
}

func (d httpDoor) close() { d.client.CloseIdleConnections() }

type nativeDoor struct{ conn clickhouse.Conn }

func newNativeDoor(address string) door {
	conn, _ := clickhouse.Open(&clickhouse.Options{Addr: []string{address}, Auth: clickhouse.Auth{Database: database}}) // It dials only when used.
	return nativeDoor{conn}
}

func (d nativeDoor) query(ctx context.Context, sql string) (lines []string, begun bool, err error) {
	rows, err := d.conn.Query(ctx, sql)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = rows.Close() }()
	var cells []any
	for _, column := range rows.ColumnTypes() {
		cells = append(cells, reflect.New(column.ScanType()).Interface())
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, false, err
		}
		var line []byte
		for _, cell := range cells {
			line = fmt.Append(line, reflect.ValueOf(cell).Elem(), "\t")
		}
		lines = append(lines, string(line))
	}
	return lines, len(lines) > 0, rows.Err()
}

func (d nativeDoor) exec(ctx context.Context, sql string) error { return d.conn.Exec(ctx, sql) }

func (d nativeDoor) close() { _ = d.conn.Close() }
