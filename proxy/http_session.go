package proxy

import (
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
)

// A server's default_session_timeout and max_session_timeout, in seconds.
const (
	defaultSessionTimeout = 60
	longestSessionTimeout = 3600
)

// sessionRequest is what a URL says about its session. The id is empty if it has none.
type sessionRequest struct {
	// id is the one that the node knows.
	id string
	// timeout is empty for the node's default.
	timeout      string
	check, close bool
}

func readSessionRequest(args *fasthttp.Args, c *client) (r sessionRequest, err error) {
	r = sessionRequest{
		id: string(args.Peek("session_id")), timeout: string(args.Peek("session_timeout")),
		check: isOn(args.Peek("session_check")), close: isOn(args.Peek("close_session")),
	}
	if r.id == "" {
		return sessionRequest{}, nil
	}
	if _, err := strconv.ParseUint(r.timeout, 10, 31); err != nil && r.timeout != "" {
		return r, exception.New(exception.InvalidSessionTimeout, "Invalid session timeout: "+strconv.Quote(r.timeout))
	}
	if c.user.MapTo != nil {
		// Users who are mapped to one account must not meet in a session.
		r.id = strconv.Quote(c.name) + r.id
	}
	return r, nil
}

func (r sessionRequest) appendParams(params []byte) []byte {
	if r.id == "" {
		return params
	}
	params = chhttp.AppendParam(params, "session_id", r.id)
	if r.timeout != "" {
		params = chhttp.AppendParam(params, "session_timeout", r.timeout)
	}
	if r.check {
		params = chhttp.AppendParam(params, "session_check", "1")
	}
	if r.close {
		params = chhttp.AppendParam(params, "close_session", "1")
	}
	return params
}

func (r sessionRequest) lifetime() time.Duration {
	seconds, err := strconv.Atoi(r.timeout)
	if err != nil {
		seconds = defaultSessionTimeout
	}
	return time.Duration(min(seconds, longestSessionTimeout)) * time.Second
}

// sessionKey holds the password, so that a client who has not signed in can touch nobody's session.
type sessionKey struct{ user, password, id string }

type httpSession struct {
	session
	busy bool
	// proven is true once a node has taken the password.
	proven  bool
	expires time.Time
}

// httpSessions holds the sessions of all HTTP clients. The zero value is ready.
type httpSessions struct {
	mu    sync.Mutex
	open  map[sessionKey]*httpSession
	swept time.Time
}

// acquire locks a session. One that is new to the proxy may be old to the node, so it starts stale.
func (h *httpSessions) acquire(key sessionKey, limit int) (*httpSession, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	expired := func(_ sessionKey, s *httpSession) bool { return !s.busy && now.After(s.expires) }
	s := h.open[key]
	switch {
	case s != nil && s.busy:
		return nil, exception.New(exception.SessionIsLocked, fmt.Sprintf("Session %s is locked by a concurrent client", key.id))
	case s != nil && !expired(key, s):
		s.busy = true
		return s, nil
	case h.open == nil:
		h.open = map[sessionKey]*httpSession{}
	}
	delete(h.open, key)
	if full := len(h.open) >= limit; now.Sub(h.swept) > time.Second {
		// Some clients open a session for every statement. To forget one that holds nothing costs nothing.
		maps.DeleteFunc(h.open, func(key sessionKey, s *httpSession) bool { return expired(key, s) || full && !s.busy && s.blank() })
		h.swept = now
	}
	if len(h.open) >= limit {
		return nil, exception.New(exception.LimitExceeded, fmt.Sprintf("The proxy holds %d sessions (limits.max_sessions)", limit))
	}
	s = &httpSession{session: session{stale: true}, busy: true}
	h.open[key] = s
	return s, nil
}

func (h *httpSessions) release(key sessionKey, s *httpSession, request sessionRequest, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.busy, s.proven, s.expires = false, s.proven || err == nil, time.Now().Add(request.lifetime())
	code := exception.CodeOf(err)
	// A node that was lost may come back with no sessions.
	s.stale = s.stale || code == exception.NetworkError
	if request.close || !s.proven || code == exception.SessionNotFound {
		delete(h.open, key)
	}
}
