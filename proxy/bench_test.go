package proxy_test

import (
	"bufio"
	"io"
	"net"
	"testing"

	"shardwise/e2e"
)

// The client allocates nothing, so the figures are the proxy's.
func BenchmarkPassThrough(b *testing.B) {
	env := e2e.Start(b, e2e.Options{})
	socket, err := new(net.Dialer).DialContext(b.Context(), "tcp", env.Proxy.HTTPAddr())
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	answers := bufio.NewReader(socket)
	b.ReportAllocs()
	for b.Loop() {
		_, err := io.WriteString(socket, "POST / HTTP/1.1\r\nHost: proxy\r\nContent-Length: 8\r\n\r\nSELECT 1")
		for line := []byte(nil); err == nil && string(line) != "0\r\n"; {
			line, err = answers.ReadSlice('\n')
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
