package proxy

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/shardexec"
)

// transportParams are the URL's parameters that are not settings, besides those that httpExchange has a field for.
var transportParams = []string{"default_format", "compress", "buffer_size", "wait_end_of_query", "stacktrace", "client_protocol_version"}

// sessionParams go to a node only with a statement that runs in the session.
var sessionParams = []string{"session_id", "session_timeout", "session_check", "close_session"}

// ownHeaders are those that end at the proxy: they belong to the connection or the body, or say who the client is.
var ownHeaders = []string{
	"Host", "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "TE", "Trailer", "Upgrade", "Expect",
	"Content-Length", "Transfer-Encoding", "Content-Type", "Content-Encoding", "Authorization", "X-Forwarded-For",
	"X-ClickHouse-User", "X-ClickHouse-Key", "X-ClickHouse-Quota", "X-ClickHouse-SSL-Certificate-Auth",
	"X-ClickHouse-Database", chhttp.HeaderQueryID, "X-ClickHouse-100-Continue",
}

// httpExchange is one request and its response. It is the HTTP door of a query.
type httpExchange struct {
	server  *Server
	request *fasthttp.Request
	body    requestBody
	out     reply
	query   query

	// inURL is the part of the statement that the URL holds.
	inURL string
	// transport has the transportParams, and the descriptions of external tables.
	transport url.Values
	// framedBody and framedAnswer say that ClickHouse's own compression is used.
	framedBody, framedAnswer bool
	session                  sessionRequest
	form                     *form
}

// readParams sorts the URL's parameters. Like a server, it takes the first of a name, but the last value of a setting.
func (x *httpExchange) readParams() {
	q, args, header := &x.query, x.request.URI().QueryArgs(), &x.request.Header
	either := func(inHeader, inURL string) string {
		if value := header.Peek(inHeader); len(value) > 0 {
			return string(value)
		}
		return string(args.Peek(inURL))
	}
	x.inURL = string(args.Peek("query"))
	q.id = cmp.Or(string(args.Peek("query_id")), string(header.Peek(chhttp.HeaderQueryID)))
	q.database, q.quotaKey = either("X-ClickHouse-Database", "database"), either("X-ClickHouse-Quota", "quota_key")
	x.framedBody, x.framedAnswer = isOn(args.Peek("decompress")), isOn(args.Peek("compress"))
	for key, value := range args.All() {
		switch name := string(key); name {
		case "", "query", "query_id", "database", "quota_key", "user", "password", "decompress":
		case "role":
			q.roles = append(q.roles, string(value))
		default:
			x.readParam(string(key), string(value))
		}
	}
}

func (x *httpExchange) readParam(name, value string) {
	switch parameter, isParameter := strings.CutPrefix(name, parameterPrefix); {
	case isParameter:
		put(&x.query.parameters, parameter, value)
	case slices.Contains(sessionParams, name):
	case slices.Contains(transportParams, name), x.isMultipart() && describesTable(name):
		if x.transport == nil {
			x.transport = url.Values{}
		}
		x.transport.Add(name, value)
	default:
		put(&x.query.settings, name, value)
	}
}

func describesTable(param string) bool {
	return strings.HasSuffix(param, "_structure") || strings.HasSuffix(param, "_types") || strings.HasSuffix(param, "_format")
}

func put(values *map[string]string, name, value string) {
	if *values == nil {
		*values = map[string]string{}
	}
	(*values)[name] = value
}

func isOn(value []byte) bool { return shardexec.Truthy(string(value)) }

// credentials reads whichever of the three ways the client has used.
func (x *httpExchange) credentials() (user, password string, err error) {
	header, args := &x.request.Header, x.request.URI().QueryArgs()
	user, password = string(header.Peek("X-ClickHouse-User")), string(header.Peek("X-ClickHouse-Key"))
	authorization, inURL := header.Peek("Authorization"), args.Has("user") || args.Has("password")
	switch inHeaders := user != "" || password != ""; {
	case len(header.Peek("X-ClickHouse-SSL-Certificate-Auth")) > 0:
		return "", "", badCredentials("a client's certificate cannot sign in to a node through the proxy")
	case inHeaders && len(authorization) > 0:
		return "", "", badCredentials("it is not allowed to use X-ClickHouse HTTP headers and Authorization HTTP header simultaneously")
	case inHeaders && inURL:
		return "", "", badCredentials("it is not allowed to use X-ClickHouse HTTP headers and authentication via parameters simultaneously")
	case inURL:
		return string(args.Peek("user")), string(args.Peek("password")), nil
	case len(authorization) == 0:
		return user, password, nil
	}
	scheme, encoded, _ := bytes.Cut(authorization, []byte(" "))
	decoded, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(encoded))
	if err != nil || !chhttp.Named(scheme, "Basic") {
		return "", "", badCredentials("the Authorization header must hold Basic credentials")
	}
	user, password, _ = strings.Cut(string(decoded), ":")
	return user, password, nil
}

func badCredentials(why string) error {
	return exception.New(exception.AuthenticationFailed, "Invalid authentication: "+why)
}

// forwardedHeader returns the client's headers as a node gets them.
func (x *httpExchange) forwardedHeader() chhttp.Header {
	header := make(chhttp.Header, 0, 256)
	for name, value := range x.request.Header.All() {
		if !chhttp.Named(name, ownHeaders...) {
			header = append(append(append(append(header, name...), ": "...), value...), "\r\n"...)
		}
	}
	// A node believes the last address, which the client cannot choose.
	chain := x.out.conn.forwarded
	if before := x.request.Header.Peek("X-Forwarded-For"); len(before) > 0 {
		chain = string(before) + ", " + chain
	}
	header.Add("X-Forwarded-For", chain)
	return header
}

// forwardedParams returns the URL's parameters for a relayed statement, short of the statement and its encoding.
func (x *httpExchange) forwardedParams() (params []byte) {
	q := &x.query
	for key, value := range x.request.URI().QueryArgs().All() {
		switch name := string(key); name {
		case "query", "query_id", "database", "quota_key", "user", "password", "decompress", "role":
		default:
			if _, replaced := q.added[name]; !replaced && !isOwn(name) && !slices.Contains(sessionParams, name) {
				params = chhttp.AppendParam(params, name, string(value))
			}
		}
	}
	for name, value := range q.added {
		params = chhttp.AppendParam(params, name, value)
	}
	who := shardexec.Identity{Database: q.database, QuotaKey: q.quotaKey, Roles: q.roles}
	if q.away {
		who = q.identity()
	} else {
		params = x.session.appendParams(params)
	}
	return appendIdentity(params, who)
}

func appendIdentity(params []byte, who shardexec.Identity) []byte {
	if who.Database != "" {
		params = chhttp.AppendParam(params, "database", who.Database)
	}
	if who.QuotaKey != "" {
		params = chhttp.AppendParam(params, "quota_key", who.QuotaKey)
	}
	for _, role := range who.Roles {
		params = chhttp.AppendParam(params, "role", role)
	}
	return params
}

// progressInterval returns how often the client wants a progress header, or 0.
func progressInterval(run *shardexec.Run) (milliseconds int) {
	if !run.Enabled("send_progress_in_http_headers") {
		return 0
	}
	text, _ := run.Setting("http_headers_progress_interval_ms")
	const serverDefault, shortest = 100, 10
	if milliseconds, err := strconv.Atoi(text); err == nil {
		return min(max(milliseconds, shortest), 1<<30)
	}
	return serverDefault
}
