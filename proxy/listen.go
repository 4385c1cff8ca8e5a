package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"time"

	"shardwise/internal/config"
	"shardwise/internal/socket"
)

// The ports. Those before adminPort are the front doors.
const (
	httpPort = iota
	httpsPort
	nativePort
	nativeTLSPort
	adminPort
	ports
)

const (
	acceptPause = 100 * time.Millisecond
	// lastWords is how long a cancelled query has to tell its client.
	lastWords = time.Second
)

// listeners has nil for a port that is not open.
type listeners [ports]net.Listener

func addressesOf(cfg *config.Config) [ports]string {
	return [ports]string{cfg.Listen.HTTP, cfg.Listen.HTTPS, cfg.Listen.Native, cfg.Listen.NativeTLS, cfg.Admin.Listen}
}

func (l *listeners) open(cfg *config.Config) (err error) {
	keys := [ports]string{"listen.http", "listen.https", "listen.native", "listen.native_tls", "admin.listen"}
	for port, address := range addressesOf(cfg) {
		if address == "" {
			continue
		}
		if l[port], err = net.Listen("tcp", address); err != nil {
			l.close()
			return fmt.Errorf("%s: %w", keys[port], err)
		}
	}
	return nil
}

func (l *listeners) close()      { closeEach(l[:]) }
func (l *listeners) closeDoors() { closeEach(l[:adminPort]) }

func closeEach(listeners []net.Listener) {
	for _, listener := range listeners {
		if listener != nil {
			_ = listener.Close()
		}
	}
}

func (s *Server) serveAll(options Options) {
	serveHTTP := s.newHTTPDoor()
	secure := s.reloadingTLS(func(cfg *config.Config) *config.ServerTLS { return cfg.Listen.TLS })
	for port, serve := range [adminPort]func(net.Conn){
		httpPort: serveHTTP, httpsPort: withTLS(secure, serveHTTP),
		nativePort: s.serveNative, nativeTLSPort: withTLS(secure, s.serveNative),
	} {
		if listener := s.listeners[port]; listener != nil {
			s.workers.Go(func() { s.accept(listener, serve) })
		}
	}
	s.serveAdmin(options)
}

// reloadingTLS gives each new connection the certificate that is in force.
func (s *Server) reloadingTLS(choose func(*config.Config) *config.ServerTLS) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return choose(s.Config()).Config(), nil
	}}
}

func withTLS(settings *tls.Config, serve func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) {
		secure := tls.Server(conn, settings)
		defer func() { _ = secure.Close() }()
		serve(secure)
	}
}

func (s *Server) accept(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch limit := s.Config().Limits.MaxConnections; {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.log.Warn("a connection cannot be accepted", "error", err)
			time.Sleep(acceptPause)
		case s.connections.Add(1) > int64(limit):
			s.connections.Add(-1)
			s.log.Warn("a connection was refused by limits.max_connections", "limit", limit, "client", addressOf(conn))
			_ = conn.Close()
		default:
			s.workers.Go(func() { s.attend(socket.Wrap(conn.(*net.TCPConn)), serve) })
		}
	}
}

func (s *Server) attend(conn net.Conn, serve func(net.Conn)) {
	hangUp := func() { _ = conn.Close() }
	stop := context.AfterFunc(s.life, func() { time.AfterFunc(lastWords, hangUp) })
	defer func() {
		// One client's statement must not end every other's.
		if fault := recover(); fault != nil {
			s.log.Error("a connection ended in a panic", "panic", fault, "stack", string(debug.Stack()))
		}
		stop()
		s.connections.Add(-1)
		hangUp()
	}()
	serve(conn)
}

func addressOf(conn net.Conn) netip.Addr {
	return conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
}
