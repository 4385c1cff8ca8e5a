package faults_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"shardwise/internal/native"
)

// door is one client's way to a proxy or a node.
type door interface {
	// query also reports whether any of the result had arrived before an error.
	query(ctx context.Context, sql string) (rows []string, begun bool, err error)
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

func (d httpDoor) close() { d.client.CloseIdleConnections() }

// nativeDoor reads packets itself, since a driver may drop the rows that arrive together with an error.
type nativeDoor struct {
	address string
	conn    *native.Conn
}

func newNativeDoor(address string) door { return &nativeDoor{address: address} }

func (d *nativeDoor) query(ctx context.Context, sql string) (rows []string, begun bool, err error) {
	if d.conn == nil || !d.conn.Alive() {
		d.close()
		if d.conn, err = native.Dial(ctx, native.Options{Address: d.address, Database: database}); err != nil {
			return nil, false, err
		}
	}
	err = d.conn.Do(ctx, &native.Query{SQL: sql}, func(packet native.Packet) error {
		if packet.Kind != native.Data || packet.Block.Rows == 0 {
			return nil
		}
		more, err := rowsOf(packet.Block)
		rows = append(rows, more...)
		return err
	})
	return rows, len(rows) > 0, err
}

// rowsOf spells rows of integers and strings as their bytes.
func rowsOf(block *native.Block) ([]string, error) {
	indexed, err := native.Index(block)
	if err != nil {
		return nil, err
	}
	rows := make([]string, block.Rows)
	for column := range block.Columns {
		cells, err := indexed.Key(column)
		if err != nil {
			return nil, err
		}
		for row := range rows {
			rows[row] += string(cells.Value(row)) + "\t"
		}
	}
	return rows, nil
}

func (d *nativeDoor) close() {
	if d.conn != nil {
		_ = d.conn.Close()
	}
}
