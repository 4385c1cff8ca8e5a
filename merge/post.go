package merge

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shardwise/cluster"
	"shardwise/internal/chhttp"
	"shardwise/internal/native"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

const (
	exceptionInFormat = "http_write_exception_in_output_format"
	maxErrorSize      = 8 << 20
)

var sessionParams = []string{"session_id", "session_timeout", "session_check", "close_session"}

// post sends a task over HTTP, and counts the progress that the headers report.
func (x *httpRun) post(ctx context.Context, t *shardexec.Task, format string, params url.Values, header chhttp.Header) (*chhttp.Response, error) {
	query := t.Query()
	if format != "" {
		query.SQL += "\nFORMAT " + syntax.QuoteIdent(format)
	}
	request, err := x.request(ctx, t.Node, query, t.InSession, params, header)
	if err != nil {
		return nil, err
	}
	meter := meter{task: t}
	request.Progress = func(value []byte) { meter.report(string(value)) }
	response, err := x.Client.Do(ctx, request)
	if err == nil {
		meter.report(response.Header.Get(chhttp.HeaderSummary))
	}
	return response, err
}

// request spells a query as the client's own HTTP request.
func (x *httpRun) request(ctx context.Context, node *cluster.Node, query *native.Query, inSession bool, params url.Values, header chhttp.Header) (*chhttp.Request, error) {
	who := x.run.Identity
	request := &chhttp.Request{
		Endpoint:    chhttp.Endpoint{Address: node.HTTPAddr, TLS: node.TLS},
		Credentials: chhttp.Credentials{User: who.User, Password: who.Password},
		Header:      slices.Clone(header), QueryID: query.ID, KillIfAbandoned: true,
	}
	add := func(name, value string) { request.Params = chhttp.AppendParam(request.Params, name, value) }
	if who.Roles != nil && len(who.Roles) == 0 && !inSession {
		session, err := x.rolelessSession(ctx, *request)
		if err != nil {
			return nil, err
		}
		add("session_id", session)
		add("close_session", "1")
	}
	for name, values := range params {
		if name == "decompress" || !inSession && x.belongsToSession(name) {
			continue
		}
		for _, value := range values {
			add(name, value)
		}
	}
	for _, role := range who.Roles {
		add("role", role)
	}
	if who.Database != "" {
		add("database", who.Database)
	}
	if who.QuotaKey != "" {
		add("quota_key", who.QuotaKey)
	}
	for _, setting := range query.Settings {
		add(setting.Name, setting.Value)
	}
	for name, value := range query.Parameters {
		add("param_"+name, value)
	}
	form := upload{query: query, partLimit: x.partLimit()}
	if inSession {
		form.external = x.External
	}
	form.attach(request)
	return request, nil
}

// rolelessSession opens a session with no role, which a URL has no way to ask for.
func (x *httpRun) rolelessSession(ctx context.Context, request chhttp.Request) (string, error) {
	id := rand.Text()
	request.Params, request.Header, request.QueryID = []byte("session_id="+id), nil, ""
	request.Body = []byte("SET ROLE NONE")
	_, err := x.Client.Rows(ctx, &request)
	return id, err
}

// belongsToSession reports whether a parameter is about the session or the client's external tables.
func (x *httpRun) belongsToSession(param string) bool {
	return slices.Contains(sessionParams, param) || slices.ContainsFunc(x.External, func(part ExternalPart) bool {
		suffix, ok := strings.CutPrefix(param, part.Name)
		return ok && (suffix == "_structure" || suffix == "_types" || suffix == "_format")
	})
}

// framed reports whether the client asked for ClickHouse's own compressed frames.
func (x *httpRun) framed() bool { return shardexec.Truthy(x.Params.Get("compress")) }

func (x *httpRun) compressed(response *chhttp.Response) bool {
	return x.framed() || response.Header.Get("Content-Encoding") != ""
}

func failed(response *chhttp.Response) bool {
	return response.Status != http.StatusOK || response.Header.Get(chhttp.HeaderExceptionCode) != ""
}

// refusal closes a failed response, and returns the exception in it.
func (x *httpRun) refusal(response *chhttp.Response, framed bool) error {
	defer func() { _ = response.Body.Close() }()
	return chhttp.ParseError(response.Status, response.Header, readError(response, framed))
}

// readError returns as much of a failed response's text as can be had. The headers still hold its code.
func readError(response *chhttp.Response, framed bool) []byte {
	decoded, err := chhttp.Decode(response.Body, response.Header.Get("Content-Encoding"), framed)
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(decoded, maxErrorSize))
	return text
}

// open sends a task whose output the proxy joins to others, and returns its response and the plain body.
func (x *httpRun) open(ctx context.Context, t *shardexec.Task, format string) (*chhttp.Response, io.Reader, error) {
	header := slices.Clone(x.Header)
	header.Del(chhttp.HeaderFormat)
	if header.Del("Accept-Encoding"); !t.Node.Loopback {
		header.Add("Accept-Encoding", "lz4")
	}
	params := maps.Clone(x.Params)
	delete(params, "compress")
	// Older servers would end a failed body cleanly, with the error as one more row.
	if x.run.MayChange(exceptionInFormat) {
		t.Settings[exceptionInFormat] = "0"
	}
	response, err := x.post(ctx, t, format, params, header)
	if err != nil {
		return nil, nil, err
	}
	if failed(response) {
		return nil, nil, x.refusal(response, false)
	}
	body, err := chhttp.Decode(response.Body, response.Header.Get("Content-Encoding"), false)
	if err != nil {
		_ = response.Body.Close()
		return nil, nil, err
	}
	return response, body, nil
}

// waitsForEnd reports whether the client asked that nothing be sent before the result is whole.
func (x *httpRun) waitsForEnd() bool {
	return shardexec.Truthy(x.Params.Get("wait_end_of_query")) || x.run.Enabled("http_wait_end_of_query")
}
