package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"shardwise/internal/answer"
	"shardwise/internal/native"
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

// dialNative opens a session in the settings' database, and returns the other settings.
func dialNative(ctx context.Context, to endpoint, s settings) (*native.Conn, []native.Setting, error) {
	conn, err := native.Dial(ctx, native.Options{Address: to.NativeAddr, User: "default", Database: s["database"]})
	s = maps.Clone(s)
	delete(s, "database")
	return conn, native.SettingsOf(s), err
}

// askNative has printer turn the blocks into text, outside the measurement.
func askNative(printer endpoint) asker {
	return func(ctx context.Context, to endpoint, sql string, s settings) (r reply, err error) {
		conn, sent, err := dialNative(ctx, to, s)
		if err != nil {
			return r, err
		}
		defer func() { _ = conn.Close() }()
		blocks := answer.Blocks{}
		if err = r.measure(func() error { return conn.Do(ctx, &native.Query{SQL: sql, Settings: sent}, blocks.Add) }); err != nil {
			return r, err
		}
		printing, _, err := dialNative(ctx, printer, nil)
		if err != nil {
			return r, err
		}
		defer func() { _ = printing.Close() }()
		r.table, err = blocks.Print(ctx, printing)
		return r, err
	}
}

// protocol is "http" or "native".
type protocol string

func (p protocol) asker(printer endpoint) asker {
	if p == "native" {
		return askNative(printer)
	}
	return askHTTP
}

// session sends queries one after another, and drops their results.
type session struct {
	run   func(sql string) error
	close func() error
}

func (p protocol) open(ctx context.Context, to endpoint, s settings) (session, error) {
	if p != "native" {
		return session{func(sql string) error {
			_, err := stream(ctx, to, s, strings.NewReader(sql), io.Discard)
			return err
		}, func() error { return nil }}, nil
	}
	conn, sent, err := dialNative(ctx, to, s)
	return session{func(sql string) error {
		return conn.Do(ctx, &native.Query{SQL: sql, Settings: sent, Transient: true}, func(native.Packet) error { return nil })
	}, conn.Close}, err
}
