// Package socket makes the TCP connections on which queries travel.
package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// Dial connects to an address, with TLS if secure is not nil.
func Dial(ctx context.Context, address string, secure *tls.Config) (net.Conn, error) {
	dialled, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	plain := Wrap(dialled.(*net.TCPConn))
	if secure == nil {
		return plain, nil
	}
	if secure.ServerName == "" {
		secure = secure.Clone()
		secure.ServerName, _, _ = net.SplitHostPort(address) // It has been dialled, so it is sound.
	}
	encrypted := tls.Client(plain, secure)
	if err := encrypted.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	return encrypted, nil
}

// Plain returns the connection beneath any TLS.
func Plain(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// Raw gives access to the descriptor of a TCP connection, which may be under TLS.
func Raw(conn net.Conn) syscall.RawConn {
	raw, _ := Plain(conn).(syscall.Conn).SyscallConn() // It fails only for a nil connection.
	return raw
}
