package chhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
)

const maxHeaderSize = 1 << 20

var errMalformed = errors.New("the answer is not HTTP")

// exchange is one request's hold on a connection, and its response's body.
type exchange struct {
	client      *Client
	conn        *conn
	ctx         context.Context
	unwatch     func() bool
	credentials Credentials
	killID      string

	response Response
	// chunks is nil for a body that is not chunked, of which left bytes remain; -1 is up to the connection's end.
	chunks   io.Reader
	left     int64
	begun    bool
	finished bool
	reusable bool
}

func (e *exchange) readHead(req *Request) error {
	line, err := e.conn.in.ReadSlice('\n')
	if err != nil {
		return err
	}
	if len(line) < len("HTTP/1.1 200") || !bytes.HasPrefix(line, []byte("HTTP/1.")) {
		return errMalformed
	}
	if e.response.Status, err = strconv.Atoi(string(line[9:12])); err != nil {
		return errMalformed
	}
	e.response.Header, e.response.Body = make(Header, 0, 1024), e
	e.left, e.reusable = -1, true
	for len(e.response.Header) < maxHeaderSize {
		if line, err = e.conn.in.ReadSlice('\n'); err != nil {
			return err
		}
		if len(line) <= len("\r\n") {
			if req.Method == http.MethodHead || e.response.Status == http.StatusNoContent {
				// A server may still send the last chunk, so the connection is not used again.
				e.chunks, e.left, e.reusable = nil, 0, false
			}
			return nil
		}
		if err := e.takeHeader(line, req); err != nil {
			return err
		}
	}
	return errMalformed
}

func (e *exchange) takeHeader(line []byte, req *Request) error {
	switch name, value := splitLine(line); {
	case Named(name, "Transfer-Encoding"):
		e.chunks = httputil.NewChunkedReader(e.conn.in)
	case Named(name, "Content-Length"):
		length, err := strconv.ParseUint(string(value), 10, 63)
		if err != nil {
			return errMalformed
		}
		e.left = int64(length)
	case Named(name, "Connection"):
		e.reusable = !Named(value, "close")
	case Named(name, "Keep-Alive"):
	case Named(name, HeaderProgress):
		if req.Progress != nil {
			req.Progress(value)
		}
	default:
		e.response.Header = append(e.response.Header, line...)
	}
	return nil
}

func (e *exchange) Read(p []byte) (n int, err error) {
	switch {
	case e.finished:
		return 0, io.EOF
	case e.conn == nil:
		return 0, http.ErrBodyReadAfterClose
	case e.chunks != nil:
		n, err = e.chunks.Read(p)
		if !e.begun && err == nil && n < len(p) && e.conn.in.Buffered() == 0 && e.conn.endsPromptly() {
			var more int
			more, err = e.chunks.Read(p[n:])
			n += more
		}
		if e.begun = true; err == io.EOF {
			end, _ := e.conn.in.ReadSlice('\n')
			e.finished, e.reusable = true, e.reusable && string(end) == "\r\n"
		}
	case e.left < 0:
		n, err = e.conn.in.Read(p)
		e.finished, e.reusable = err == io.EOF, false
	default:
		if e.left > 0 {
			n, err = e.conn.in.Read(p[:min(int64(len(p)), e.left)])
		}
		e.left -= int64(n)
		e.finished = e.left == 0
	}
	if e.finished {
		return n, io.EOF
	}
	if err != nil {
		err = causeOr(e.ctx, err)
	}
	return n, err
}

func (e *exchange) Close() error {
	link := e.conn
	if link == nil {
		return nil
	}
	e.conn = nil
	if e.unwatch() && e.finished && e.reusable && link.in.Buffered() == 0 {
		e.client.put(link)
		return nil
	}
	link.abort()
	if !e.finished && e.killID != "" {
		e.client.Kill(link.endpoint, e.credentials, e.killID)
	}
	return nil
}
