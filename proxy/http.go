package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"shardwise/cluster"
	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
)

const (
	protocolHTTP = "http"
	// maxHeadSize bounds a URL and its headers. It leaves room for the longest value that a server takes, 128 KiB.
	maxHeadSize = 160 << 10
	// lingerTime is how long the rest of a refused request is read, since closing on unread bytes would lose the answer.
	lingerTime = time.Second
)

// pages are the paths at which a node serves something that runs no statement.
var pages = []string{"/play", "/dashboard", "/binary", "/merges", "/replicas_status", "/favicon.ico"}

// newHTTPDoor returns the function that serves one connection.
func (s *Server) newHTTPDoor() func(net.Conn) {
	door := &fasthttp.Server{
		Handler: s.handleHTTP, ErrorHandler: refuseMalformed, ExpectHandler: invite,
		ReadBufferSize: maxHeadSize, StreamRequestBody: true, DisablePreParseMultipartForm: true,
		NoDefaultServerHeader: true, NoDefaultDate: true, NoDefaultContentType: true,
		SecureErrorLogMessage: true, Logger: slogPrinter{s.log},
	}
	return func(socket net.Conn) {
		conn := s.newHTTPConn(socket)
		defer context.AfterFunc(s.draining, conn.closeIfIdle)()
		_ = door.ServeConn(conn) // The client has had the answer to a bad request.
	}
}

type slogPrinter struct{ log *slog.Logger }

func (p slogPrinter) Printf(format string, args ...any) { p.log.Debug(fmt.Sprintf(format, args...)) }

func invite(ctx *fasthttp.RequestCtx) int {
	_ = ctx.Conn().(*httpConn).send([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
	return http.StatusContinue
}

func refuseMalformed(ctx *fasthttp.RequestCtx, err error) {
	conn := ctx.Conn().(*httpConn)
	if conn.state.Load() != connBusy {
		return
	}
	message := "The request is not valid HTTP, or did not arrive in time"
	if _, long := errors.AsType[*fasthttp.ErrSmallBuffer](err); long {
		message = fmt.Sprintf("The URL and the headers are longer than %d bytes. Send the query in the body", maxHeadSize)
	}
	out := reply{conn: conn, closing: true}
	out.refuse(exception.New(exception.BadArguments, message), nil, false)
	out.finish()
	conn.linger()
}

func (c *httpConn) linger() {
	_ = c.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.Copy(io.Discard, c.Conn)
}

func (s *Server) handleHTTP(ctx *fasthttp.RequestCtx) {
	conn := ctx.Conn().(*httpConn)
	conn.served = true
	conn.state.CompareAndSwap(connIdle, connBusy)
	x := &httpExchange{server: s, request: &ctx.Request}
	x.out = reply{conn: conn, legacy: !ctx.Request.Header.IsHTTP11(), bodiless: ctx.IsHead(), closing: ctx.Request.Header.ConnectionClose()}
	x.body.open(&ctx.Request)

	switch path := ctx.Path(); {
	case ctx.IsOptions(), !ctx.IsPost() && (slices.Contains(pages, string(path)) || bytes.HasPrefix(path, []byte("/js/")) && !bytes.ContainsAny(path, "?%\r\n ")):
		x.relayPage(string(path))
	case string(path) == "/ping", string(path) == "/" && !ctx.IsPost() && len(ctx.URI().QueryString()) == 0:
		x.out.text(http.StatusOK, nil, "Ok.\n")
	case string(path) != "/" && string(path) != "/query":
		x.out.text(http.StatusNotFound, nil, "There is no such handle. Send queries to / and health checks to /ping.\n")
	case !ctx.IsPost() && !ctx.IsGet() && !ctx.IsHead():
		x.out.text(http.StatusMethodNotAllowed, chhttp.Header("Allow: GET, HEAD, POST, OPTIONS\r\n"), "Send queries with GET or POST.\n")
	default:
		if err := x.serveQuery(); err != nil {
			x.fail(err)
		}
	}

	reusable := x.out.finish()
	if !x.body.ended {
		conn.linger()
	}
	// A shutdown that began before the state changed has passed this connection by.
	if conn.state.Store(connIdle); !reusable || !x.body.ended || s.draining.Err() != nil {
		ctx.SetConnectionClose()
	}
}

// relayPage fetches one of a node's own pages. It sends no credentials and no parameters, so it can run nothing.
func (x *httpExchange) relayPage(path string) {
	request := &chhttp.Request{Method: string(x.request.Header.Method()), Path: path}
	if request.Method == http.MethodOptions {
		request.Path = "/"
	}
	for _, name := range []string{"Accept-Encoding", "Origin"} {
		if value := x.request.Header.Peek(name); len(value) > 0 {
			request.Header.Add(name, string(value))
		}
	}
	st := x.server.state.Load()
	err := failOver(st.backends[st.DefaultCluster], func(node *cluster.Node) error {
		return watching(x.server.life, node, func(ctx context.Context) error {
			request.Endpoint = chhttp.Endpoint{Address: node.HTTPAddr, TLS: node.TLS}
			response, err := x.server.nodes.Do(ctx, request)
			if err != nil {
				return &unsentError{err}
			}
			x.out.bodiless = x.out.bodiless || response.Status == http.StatusNoContent
			return x.send(response)
		})
	})
	if err != nil {
		x.fail(err)
	}
}

// fail tells the client of an error, unless the response has done so.
func (x *httpExchange) fail(err error) {
	if x.out.headed {
		return
	}
	var header chhttp.Header
	if x.query.id != "" {
		header.Add(chhttp.HeaderQueryID, x.query.id)
	}
	if x.query.route != "" {
		header.Add(headerRoute, string(x.query.route))
	}
	if len(x.request.Header.Peek("Origin")) > 0 {
		header.Add("Access-Control-Allow-Origin", "*")
	}
	x.out.closing = x.out.closing || !x.body.ended
	x.out.refuse(exceptionOf(err), header, x.framedAnswer)
}
