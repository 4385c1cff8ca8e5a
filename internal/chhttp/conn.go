package chhttp

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shardwise/internal/socket"
)

const (
	bufferSize = 16 << 10
	lastChunk  = "0\r\n\r\n"
	// A node writes a small answer and its end apart. Waiting this long for the end lets them be passed on as one.
	endWait = 50 * time.Millisecond
)

// conn is one connection to a node.
type conn struct {
	socket      net.Conn
	endpoint    Endpoint
	in          *bufio.Reader
	out         *bufio.Writer
	abort       func()
	silence     time.Duration
	idleSince   time.Time
	writeFailed bool
}

func newConn(dialled net.Conn, to Endpoint, silence time.Duration) *conn {
	c := &conn{socket: dialled, endpoint: to, silence: silence}
	c.in, c.out = bufio.NewReaderSize(c, bufferSize), bufio.NewWriterSize(c, bufferSize)
	c.abort = func() { _ = socket.Plain(dialled).Close() }
	return c
}

func (c *conn) deadline() time.Time {
	if c.silence == 0 {
		return time.Time{}
	}
	return time.Now().Add(c.silence)
}

func (c *conn) Read(p []byte) (int, error) {
	_ = c.socket.SetReadDeadline(c.deadline())
	return c.socket.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	_ = c.socket.SetWriteDeadline(c.deadline())
	n, err := c.socket.Write(p)
	c.writeFailed = err != nil
	return n, err
}

// endsPromptly waits a moment for input, and reports whether that is the end of a chunked body.
func (c *conn) endsPromptly() bool {
	patience := c.silence
	c.silence = endWait
	next, _ := c.in.Peek(len(lastChunk)) // A lasting failure shows again in the next read.
	c.silence = patience
	return string(next) == lastChunk
}

func (c *conn) send(req *Request) error {
	_, _ = c.out.Write(appendHead(c.out.AvailableBuffer(), req)) // The writer keeps its error for Flush.
	if req.Stream == nil {
		_, _ = c.out.Write(req.Body)
		return c.out.Flush()
	}
	chunks := httputil.NewChunkedWriter(c.out)
	if err := req.Stream(chunkWriter{chunks, c.out}); err != nil {
		return err
	}
	_ = chunks.Close()
	_, _ = c.out.WriteString("\r\n")
	return c.out.Flush()
}

type chunkWriter struct {
	io.Writer
	out *bufio.Writer
}

// Flush sends at once what a Request's Stream has written to body.
func Flush(body io.Writer) error { return body.(chunkWriter).out.Flush() }

func appendHead(head []byte, req *Request) []byte {
	head = append(append(head, cmp.Or(req.Method, http.MethodPost)...), ' ')
	head = append(head, cmp.Or(req.Path, "/")...)
	mark := len(head)
	head = append(head, '?')
	if req.QueryID != "" {
		head = AppendParam(head, "query_id", req.QueryID)
	}
	// Basic authentication cannot carry a colon in the name.
	basic := !strings.Contains(req.User, ":")
	if !basic {
		head = AppendParam(AppendParam(head, "user", req.User), "password", req.Password)
	}
	if len(req.Params) > 0 && len(head) > mark+1 {
		head = append(head, '&')
	}
	if head = append(head, req.Params...); len(head) == mark+1 {
		head = head[:mark]
	}
	head = append(append(append(head, " HTTP/1.1\r\nHost: "...), req.Address...), "\r\n"...)
	if basic && req.User != "" {
		head = append(head, "Authorization: Basic "...)
		head = append(base64.StdEncoding.AppendEncode(head, []byte(req.User+":"+req.Password)), "\r\n"...)
	}
	head = append(head, req.Header...)
	if req.Stream != nil {
		return append(head, "Transfer-Encoding: chunked\r\n\r\n"...)
	}
	head = strconv.AppendInt(append(head, "Content-Length: "...), int64(len(req.Body)), 10)
	return append(head, "\r\n\r\n"...)
}

// AppendParam adds name=value to an encoded query.
func AppendParam(params []byte, name, value string) []byte {
	if len(params) > 0 && params[len(params)-1] != '?' {
		params = append(params, '&')
	}
	params = append(fasthttp.AppendQuotedArg(params, []byte(name)), '=')
	return fasthttp.AppendQuotedArg(params, []byte(value))
}
