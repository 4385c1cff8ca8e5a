package cluster

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// encrypt puts a TLS listener in front of an address, and returns its port.
func (f *fixture) encrypt(address string, settings *tls.Config) int {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", settings)
	f.must(err)
	f.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", address); err == nil {
				go relay(client, server)
				go relay(server, client)
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestNodesBehindTLS(t *testing.T) {
	f := newFixtureOn(t, newServers(t, 1, 1))
	f.shard("t", "k UInt32", "k", "VALUES (1)")
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	authority := filepath.Join(t.TempDir(), "ca.crt")
	f.must(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	server := f.servers.Members()[0]
	text := fmt.Sprintf("clusters:\n  main:\n    shards: [{replicas: [{host: 127.0.0.1, http_port: %d, native_port: %d}]}]\n",
		f.encrypt(server.HTTPAddr(), issuer.TLS), f.encrypt(server.NativeAddr(), issuer.TLS))

	trusting := f.parse(text, "tls: {ca_file: "+authority+"}")
	_, err := Check(t.Context(), trusting)
	f.must(err)
	f.openWith(trusting)
	f.expect(f.table("t").Sharding.Proved, "a node at another address than its peers know is not recognised: %v", f.Advice())

	_, err = Check(t.Context(), f.parse(text, "tls: {}"))
	f.expect(err != nil && strings.Contains(err.Error(), "certificate"), "an unknown authority gives %v", err)
}
