package shardexec

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"shardwise/cluster"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/syntax"
)

// login is all that a connection keeps from one query to the next, so that
// only a client who would have made the same connection is handed one.
type login struct {
	address                  string
	tls                      *tls.Config
	user, password, quotaKey string
	database, setRole        string
}

type connection struct {
	*native.Conn
	login login
	// expires bounds how long a changed password, role or profile can go unnoticed.
	expires time.Time
	reaper  *time.Timer
}

// pool keeps native connections between queries.
type pool struct {
	mu     sync.Mutex
	idle   map[login][]*connection
	busy   int64
	closed bool
}

func newPool() *pool { return &pool{idle: map[login][]*connection{}} }

func loginOf(node *cluster.Node, who Identity) login {
	l := login{
		address: node.NativeAddr, tls: node.TLS,
		user: who.User, password: who.Password, quotaKey: who.QuotaKey, database: who.Database,
	}
	if who.Roles != nil {
		l.setRole = "SET ROLE NONE"
	}
	if len(who.Roles) > 0 {
		quoted := make([]string, len(who.Roles))
		for i, role := range who.Roles {
			quoted[i] = syntax.QuoteIdent(role)
		}
		l.setRole = "SET ROLE " + strings.Join(quoted, ", ")
	}
	return l
}

// get returns an idle connection, at no cost of a round trip, or else a new one.
func (p *pool) get(ctx context.Context, node *cluster.Node, who Identity, options *Options) (*connection, error) {
	l := loginOf(node, who)
	for c := p.pop(l); c != nil; c = p.pop(l) {
		if time.Now().Before(c.expires) && c.Alive() {
			return c, nil
		}
		p.put(c, false)
	}
	c, err := dial(ctx, l, node.Loopback, options)
	if err != nil {
		if exception.CodeOf(err) == exception.AuthenticationFailed {
			p.drop(func(other login) bool { return other.user == l.user && other.password == l.password })
		}
		return nil, err
	}
	c.reaper = time.AfterFunc(options.LoginAge, func() { p.reap(c) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy++
	return c, nil
}

func dial(ctx context.Context, l login, loopback bool, options *Options) (*connection, error) {
	expires := time.Now().Add(options.LoginAge)
	ctx, cancel := context.WithTimeoutCause(ctx, options.Connect, fmt.Errorf("no connection within %v", options.Connect))
	defer cancel()
	settings := native.Options{
		Address: l.address, TLS: l.tls, User: l.user, Password: l.password, QuotaKey: l.quotaKey, Database: l.database,
	}
	if !loopback {
		settings.Compression = native.LZ4
	}
	conn, err := native.Dial(ctx, settings)
	if err != nil {
		return nil, err
	}
	if l.setRole != "" {
		if err := conn.Do(ctx, &native.Query{SQL: l.setRole}, func(native.Packet) error { return nil }); err != nil {
			_ = conn.Close()
			return nil, err
		}
	}
	return &connection{Conn: conn, login: l, expires: expires}, nil
}

func (p *pool) pop(l login) *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[l]
	if len(idle) == 0 {
		return nil
	}
	c := idle[len(idle)-1]
	p.unlist(l, len(idle)-1)
	p.busy++
	return c
}

func (p *pool) unlist(l login, position int) {
	if p.idle[l] = slices.Delete(p.idle[l], position, position+1); len(p.idle[l]) == 0 {
		delete(p.idle, l)
	}
}

// put takes back a connection that get gave out.
func (p *pool) put(c *connection, sound bool) {
	p.mu.Lock()
	p.busy--
	keep := sound && !p.closed && time.Now().Before(c.expires)
	if keep {
		p.idle[c.login] = append(p.idle[c.login], c)
	}
	p.mu.Unlock()
	if !keep {
		c.discard()
	}
}

func (c *connection) discard() {
	c.reaper.Stop()
	_ = c.Close()
}

// reap closes an expired connection if it is idle. If it is busy, put will.
func (p *pool) reap(c *connection) {
	p.mu.Lock()
	position := slices.Index(p.idle[c.login], c)
	if position >= 0 {
		p.unlist(c.login, position)
	}
	p.mu.Unlock()
	if position >= 0 {
		_ = c.Close()
	}
}

// drop closes the idle connections whose login matches.
func (p *pool) drop(matches func(login) bool) {
	var dropped []*connection
	p.mu.Lock()
	for l, idle := range p.idle {
		if matches(l) {
			dropped = append(dropped, idle...)
			delete(p.idle, l)
		}
	}
	p.mu.Unlock()
	for _, c := range dropped {
		c.discard()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.drop(func(login) bool { return true })
}

func (p *pool) count() (idle, busy int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, connections := range p.idle {
		idle += int64(len(connections))
	}
	return idle, p.busy
}

// Do runs one query on a node over a pooled connection. The query must leave the session as it found it.
func (e *Executor) Do(ctx context.Context, node *cluster.Node, who Identity, query *native.Query, on func(native.Packet) error) error {
	c, err := e.pool.get(ctx, node, who, e.options.Load())
	if err != nil {
		return err
	}
	sent := *query
	sent.QuotaKey, sent.Settings = who.QuotaKey, native.AsLiterals(query.Settings)
	err = c.Do(ctx, &sent, on)
	e.pool.put(c, !c.Broken())
	return err
}
