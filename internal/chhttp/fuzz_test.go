package chhttp

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"

	"shardwise/internal/exception"
)

func FuzzResponse(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nX-ClickHouse-Progress: {}\r\nTransfer-Encoding: chunked\r\n\r\n0a\r\n\x01\x01a\x06String\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 404 Not Found\r\nContent-Length: 46\r\n\r\nCode: 60. DB::Exception: No. (UNKNOWN_TABLE)\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		e := &exchange{ctx: t.Context(), conn: &conn{in: bufio.NewReader(bytes.NewReader(data))}}
		if e.readHead(&Request{}) != nil {
			return
		}
		body, _ := io.ReadAll(e)
		rows, _ := decodeRows(body)
		if len(body) > len(data) || len(rows) > len(body) {
			t.Errorf("%d bytes gave a body of %d and %d rows", len(data), len(body), len(rows))
		}
		if ParseError(e.response.Status, e.response.Header, body) == nil {
			t.Error("a failure has no error")
		}
	})
}

func FuzzTrailer(f *testing.F) {
	f.Add("rows\n", "It broke")
	f.Add("", strings.Repeat("long ", MaxTrailerSize/4))
	f.Fuzz(func(t *testing.T, rows, message string) {
		const tag = "qzkvjwxhgfbpmdyt"
		if strings.Contains(rows+message, tag) {
			return
		}
		body := AppendTrailer([]byte(rows), tag, exception.New(exception.NetworkError, message).Error())
		if raised := ParseTrailer(body, tag); raised == nil || raised.Code != exception.NetworkError || !EndsTrailer(body, tag) {
			t.Errorf("%q gave %v", body, raised)
		}
		if len(body)-len(rows) > MaxTrailerSize || ParseTrailer([]byte(rows), tag) != nil {
			t.Errorf("a trailer of %d bytes, or one in %q", len(body)-len(rows), rows)
		}
	})
}
