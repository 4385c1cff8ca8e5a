package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/merge"
	"shardwise/proxy/routing"
	"shardwise/shardexec"
)

// serveQuery takes a request from its credentials to its answer.
func (x *httpExchange) serveQuery() (err error) {
	s, q, conn := x.server, &x.query, x.out.conn
	q.protocol = protocolHTTP
	x.readParams()
	user, password, err := x.credentials()
	if err != nil {
		return err
	}
	if q.client, err = s.signIn(user, password, conn.address); err != nil {
		return s.turnAway(q, err)
	}
	if x.session, err = readSessionRequest(x.request.URI().QueryArgs(), q.client); err != nil {
		return err
	}
	if x.isMultipart() {
		defer func() { x.form.close() }()
		if err = s.checkPassword(q.client); err == nil {
			err = x.readForm()
		}
	} else {
		err = x.readStatement(int(s.Config().Limits.MaxQuerySize))
	}
	if err != nil {
		return s.turnAway(q, err)
	}
	if x.session.id != "" {
		key := sessionKey{q.client.name, password, x.session.id}
		held, refusal := s.sessions.acquire(key, s.Config().Limits.MaxSessions)
		if refusal != nil {
			return s.turnAway(q, refusal)
		}
		defer func() { s.sessions.release(key, held, x.session, err) }()
		q.session = &held.session
	}

	reads := routing.Class(q.statement.Kind) == routing.Select
	// A node refuses these, as it should: GET may not write, and only a terminal has an OUTFILE.
	q.verbatim = q.statement.Outfile || !reads && !x.request.Header.IsPost()
	// As on a server, a write goes on without its client.
	q.attend = func(cancel context.CancelCauseFunc) context.CancelCauseFunc { return conn.attend(q, cancel, reads) }
	defer conn.dismiss()
	return s.serve(s.life, q, x)
}

func (x *httpExchange) atHome() *chhttp.Request {
	home := x.query.home
	return &chhttp.Request{Endpoint: chhttp.Endpoint{Address: home.HTTPAddr, TLS: home.TLS}, Credentials: x.query.client.login}
}

func (x *httpExchange) relay(q *query, sql string) error {
	request := x.atHome()
	request.Method, request.QueryID, request.KillIfAbandoned = http.MethodPost, q.id, true
	if !x.request.Header.IsPost() {
		// A node lets GET only read. The reply leaves out the body of a HEAD.
		request.Method = http.MethodGet
	}
	request.Params, request.Header, request.Progress = x.forwardedParams(), x.forwardedHeader(), x.out.progress
	x.attach(request, sql)
	response, err := x.server.nodes.Do(q.ctx, request)
	if err == nil {
		return x.send(response)
	}
	_, undialled := errors.AsType[*chhttp.DialError](err)
	harmless := routing.Class(q.statement.Kind) == routing.Select && q.session == nil && exception.CodeOf(err) == 0
	if (undialled || harmless) && !errors.Is(err, context.Canceled) {
		return &unsentError{err}
	}
	return err
}

// send passes on a response and closes it.
func (x *httpExchange) send(response *chhttp.Response) error {
	defer func() { _ = response.Body.Close() }()
	out, header := &x.out, response.Header
	out.begin(response.Status)
	if x.query.route != "" {
		out.add(headerRoute, string(x.query.route))
	}
	if x.query.cacheUse != "" {
		out.add(headerCache, x.query.cacheUse)
	}
	out.closing = out.closing || !x.body.ended
	out.endHead(header)
	last, err := out.copy(response.Body)
	if err == nil {
		if code := header.Get(chhttp.HeaderExceptionCode); code != "" || response.Status >= http.StatusBadRequest {
			number, _ := strconv.ParseInt(code, 10, 32)
			return &relayedError{exception.Code(number)}
		}
		return nil
	}
	out.broken = true
	tag := header.Get(chhttp.HeaderExceptionTag)
	if raised := chhttp.ParseTrailer(last, tag); raised != nil {
		return &relayedError{raised.Code}
	}
	if x.query.home != nil {
		err = lostNode(x.query.home, err)
	}
	if plain := !x.framedAnswer && header.Get("Content-Encoding") == ""; plain && !chhttp.EndsTrailer(last, tag) && !errors.Is(err, errClientLeft) {
		_, _ = out.copy(bytes.NewReader(chhttp.AppendTrailer(nil, tag, exceptionOf(err).Error())))
	}
	return err
}

func (x *httpExchange) deliver(q *query, run *shardexec.Run) error {
	params := url.Values{}
	maps.Copy(params, x.transport)
	if q.session != nil && !q.away {
		params.Set("session_id", x.session.id)
		if err := x.holdSession(q); err != nil {
			return err
		}
		defer x.returnSession(q)
	}
	stop := x.reportProgress(run)
	response, err := merge.HTTP(run, merge.HTTPClient{Client: &x.server.nodes, Params: params, Header: x.forwardedHeader(), External: x.form.parts()})
	stop()
	if err != nil {
		return err
	}
	if q.fill != nil {
		x.keep(q, response)
	}
	return x.send(response)
}

// holdSession keeps the node from ending a session while the stages, most of which run outside it, take their time.
func (x *httpExchange) holdSession(q *query) error {
	if q.session.blank() && !x.session.check {
		return nil
	}
	err := x.touchSession(q.ctx, sessionRequest{id: x.session.id, timeout: strconv.Itoa(longestSessionTimeout), check: x.session.check})
	if exception.CodeOf(err) == exception.InvalidSessionTimeout {
		return nil
	}
	return err
}

// returnSession gives the session the end that the client asked for.
func (x *httpExchange) returnSession(q *query) {
	if !q.session.blank() || x.session.check || x.session.close || routing.Class(q.statement.Kind) == routing.DDL {
		ctx, cancel := context.WithTimeout(x.server.life, q.state.Timeouts.Connect)
		defer cancel()
		_ = x.touchSession(ctx, x.session) // At worst the session ends late.
	}
}

func (x *httpExchange) touchSession(ctx context.Context, session sessionRequest) error {
	request := x.atHome()
	request.Params, request.Body = session.appendParams(nil), []byte(emptySet)
	_, err := x.server.nodes.Rows(ctx, request)
	return err
}

// reportProgress sends the stages' progress as headers, if the client wants that, until stop is called.
func (x *httpExchange) reportProgress(run *shardexec.Run) (stop func()) {
	interval := time.Duration(progressInterval(run)) * time.Millisecond
	if interval == 0 {
		return func() {}
	}
	var reporter sync.WaitGroup
	done := make(chan struct{})
	reporter.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(interval):
				p := run.Progress()
				x.out.progress(fmt.Appendf(nil, `{"read_rows":"%d","read_bytes":"%d","total_rows_to_read":"%d","elapsed_ns":"%d"}`,
					p.ReadRows, p.ReadBytes, p.TotalRows, run.Elapsed()))
			}
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}

func (x *httpExchange) ask(ctx context.Context, question *native.Query) ([][]string, error) {
	request := x.atHome()
	if !x.query.away {
		request.Params = sessionRequest{id: x.session.id, timeout: x.session.timeout, check: x.session.check}.appendParams(nil)
	}
	request.Body = []byte(question.SQL)
	// A question about the session itself must not see what holds for this request alone.
	if x.query.session == nil || !x.query.session.stale {
		x.describeRequest(request, question)
	}
	rows, err := x.server.nodes.Rows(ctx, request)
	if err != nil && exception.CodeOf(err) == 0 && ctx.Err() == nil {
		return nil, &unsentError{err}
	}
	return rows, err
}

func (x *httpExchange) describeRequest(request *chhttp.Request, question *native.Query) {
	params := appendIdentity(request.Params, x.query.identity())
	for _, setting := range question.Settings {
		params = chhttp.AppendParam(params, setting.Name, setting.Value)
	}
	for name, value := range question.Parameters {
		params = chhttp.AppendParam(params, parameterPrefix+name, value)
	}
	for name, values := range x.transport {
		if name != "default_format" && describesTable(name) {
			params = chhttp.AppendParam(params, name, values[0])
		}
	}
	if request.Params = params; x.form != nil {
		x.form.attach(request, question.SQL)
	}
}

func (x *httpExchange) variant() string {
	header := &x.request.Header
	return fmt.Sprintf("%q %q %q %t", x.transport, header.Peek("Accept-Encoding"), header.Peek(chhttp.HeaderFormat), len(header.Peek("Origin")) > 0)
}

// keep reads a response into the result cache, and leaves it as it was for the client. An entry is its header, an empty line and its body.
func (x *httpExchange) keep(q *query, response *chhttp.Response) {
	defer q.fill.Abandon()
	if response.Status != http.StatusOK || response.Header.Get(chhttp.HeaderExceptionCode) != "" {
		return
	}
	head := append(append([]byte{}, response.Header...), "\r\n"...)
	entry, whole, err := readUpTo(response.Body, head, int(q.fill.Limit)+1)
	rest := io.Reader(response.Body)
	switch {
	case err != nil:
		rest = failingReader{err}
	case whole:
		rest = http.NoBody
		q.fill.Store(q.ctx, entry)
	default:
		q.fill.TooLarge()
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(entry[len(head):]), rest), response.Body}
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

func (x *httpExchange) replay(q *query, answer []byte) error {
	if q.session != nil && !q.away {
		defer func() { _ = q.atHome(q.backend, func() error { x.returnSession(q); return nil }) }()
	}
	head, body, _ := bytes.Cut(answer, []byte("\r\n\r\n"))
	header := append(chhttp.Header(bytes.Clone(head)), "\r\n"...)
	header.Set(chhttp.HeaderQueryID, q.id)
	header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	return x.send(&chhttp.Response{Status: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(body))})
}
