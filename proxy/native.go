package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"shardwise/cluster"
	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// helloWait bounds the time that someone who has not logged in can hold a connection.
const helloWait = 10 * time.Second

const wrongPort = "HTTP/1.0 400 Bad Request\r\n\r\nThis port is for ClickHouse's native protocol. HTTP has a port of its own.\r\n"

var errSessionLost = exception.New(exception.NetworkError,
	"The connection to the session's node has ended, and with it the session's settings and temporary tables. Connect again")

// nativeSession is one connection to the native door. Its state lives on a connection of its own to its home node.
type nativeSession struct {
	session
	server   *Server
	client   *client
	caller   *native.Caller
	revision int
	quotaKey string

	// link is the connection to the home node, and away the latest to another cluster.
	link, away nodeLink
}

// nodeLink is a connection to a node that speaks the client's revision, so that packets can pass unchanged.
type nodeLink struct {
	*native.Conn
	node *cluster.Node
	who  shardexec.Identity
}

func (l *nodeLink) close() {
	if l.Conn != nil {
		_ = l.Close()
	}
	*l = nodeLink{}
}

func (l *nodeLink) loggedInAs(login chhttp.Credentials) bool {
	return l.Conn != nil && l.who.User == login.User && l.who.Password == login.Password
}

func (s *Server) serveNative(socket net.Conn) {
	n := &nativeSession{server: s}
	defer n.link.close()
	defer n.away.close()
	peer := native.NewClient(socket)
	switch err := n.greet(peer, socket); {
	case errors.Is(err, native.ErrHTTP):
		_, _ = io.WriteString(socket, wrongPort)
		peer.Refuse(nil)
	case err != nil:
		if n.client != nil {
			_ = s.turnAway(&query{protocol: protocolNative, client: n.client}, err)
		}
		peer.Refuse(err)
	default:
		n.caller = peer.Listen(n.limits)
		defer func() { n.caller.Close(err) }()
		for err == nil {
			err = n.next()
		}
	}
}

func (n *nativeSession) greet(peer *native.Client, socket net.Conn) (err error) {
	timeouts := &n.server.Config().Timeouts
	peer.SetStalls(timeouts.ClientRead, timeouts.ClientWrite)
	waiting, stop := context.WithTimeout(n.server.draining, helloWait)
	defer stop()
	keep := context.AfterFunc(waiting, func() { _ = socket.Close() })
	err = peer.ReadHello()
	if keep(); err != nil {
		return err
	}
	if n.client, err = n.server.signIn(peer.Hello.User, peer.Hello.Password, addressOf(socket)); err != nil {
		return err
	}
	n.database, n.revision = peer.Hello.Database, peer.Revision()
	if err := n.goHome(n.server.life); err != nil {
		return err
	}
	n.quotaKey, err = peer.Greet(n.link.Conn)
	if n.revision = peer.Revision(); err != nil || n.quotaKey == "" {
		return err
	}
	// The key comes after the answer to the hello, and a node takes it only at login.
	return n.goHome(n.server.life)
}

func (n *nativeSession) limits() native.Limits {
	cfg := n.server.Config()
	return native.Limits{Query: int(cfg.Limits.MaxQuerySize), Block: int(cfg.Limits.MaxPacketSize), Stall: cfg.Timeouts.ClientRead}
}

// goHome gives the session a new connection, on the first node that answers.
func (n *nativeSession) goHome(ctx context.Context) error {
	who := shardexec.Identity{User: n.client.login.User, Password: n.client.login.Password, QuotaKey: n.quotaKey, Database: n.database}
	return n.server.settle(n.client, &n.session, func(node *cluster.Node) error { return n.dial(ctx, &n.link, node, who) })
}

func (n *nativeSession) dial(ctx context.Context, link *nodeLink, node *cluster.Node, who shardexec.Identity) error {
	link.close()
	timeouts := &n.server.Config().Timeouts
	options := native.Options{
		Address: node.NativeAddr, TLS: node.TLS, Revision: n.revision,
		User: who.User, Password: who.Password, QuotaKey: who.QuotaKey, Database: who.Database,
	}
	if !node.Loopback {
		options.Compression = native.LZ4
	}
	bounded, cancel := context.WithTimeout(ctx, timeouts.Connect)
	defer cancel()
	conn, err := native.Dial(bounded, options)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	*link = nodeLink{conn, node, who}
	conn.SetStalls(timeouts.NodeSilence, timeouts.NodeSilence)
	if n.caller != nil && conn.Revision() != n.revision {
		err = exception.New(exception.NetworkError, node.Name+" is too old for the revision that this connection agreed on. Connect again")
	} else if who.Roles != nil {
		err = conn.Do(bounded, &native.Query{SQL: setRole(who.Roles)}, func(native.Packet) error { return nil })
	}
	if err != nil {
		link.close()
	}
	return err
}

func setRole(roles []string) string {
	quoted := slices.Clone(roles)
	for i, role := range roles {
		quoted[i] = syntax.QuoteIdent(role)
	}
	return "SET ROLE " + cmp.Or(strings.Join(quoted, ", "), "NONE")
}

// keepHome makes sure that the session has a home. One that holds nothing moves when its node fails or a reload says so.
func (n *nativeSession) keepHome(ctx context.Context) error {
	st := n.server.state.Load()
	if err := n.client.admit(st.Config); err != nil {
		return err
	}
	node := n.homeIn(st.clusterOf(n.client))
	sound := node != nil && n.link.loggedInAs(n.client.login) && n.link.Alive()
	switch {
	case sound && (!n.blank() || node.Status().Healthy):
		return nil
	case n.blank():
		return n.goHome(ctx)
	}
	return errSessionLost
}

// next waits for the client's next message, and answers it. An error ends the connection.
func (n *nativeSession) next() error {
	call, message, err := n.caller.Await(n.server.draining, n.server.Config().Timeouts.ClientIdle)
	switch {
	case err != nil:
		return err
	case call != nil:
		return n.answer(call)
	case message.Kind == native.PingMessage && n.blank():
		return n.caller.Reply(native.Packet{Kind: native.Pong})
	}
	// The node must hear a session's pings, or it would close the connection as idle.
	ctx, cancel := context.WithTimeout(n.server.life, n.server.Config().Timeouts.ClientRead)
	defer cancel()
	if err := n.keepHome(ctx); err != nil {
		return err
	}
	reply, err := n.link.Exchange(ctx, message)
	if err != nil {
		return err
	}
	return n.caller.Reply(reply)
}

func (n *nativeSession) answer(call *native.Call) error {
	ctx, cancel := context.WithCancelCause(call.Context())
	defer cancel(nil)
	defer context.AfterFunc(n.server.life, func() { cancel(context.Cause(n.server.life)) })()
	err := n.keepHome(ctx)
	if err == nil {
		err = (&nativeDoor{nativeSession: n, call: call}).serve(ctx)
	}
	var failure *exception.Error
	if err != nil {
		failure = exceptionOf(err)
	}
	if err := call.End(failure); err != nil {
		return err
	}
	// A client learns that its session has gone as it would from a server.
	if err == errSessionLost || !n.blank() && !call.Spliced() && n.link.Broken() {
		return native.ErrHangUp
	}
	return nil
}
