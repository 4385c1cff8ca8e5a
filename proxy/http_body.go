package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/valyala/fasthttp"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/rewrite/syntax"
)

const (
	// firstLook is how much of a body is read before asking whether the rest is an INSERT's data.
	firstLook = 32 << 10
	// strangersText is the most that is read and scanned for a client whose password no node has taken.
	strangersText = 128 << 10
)

// requestBody is the body as the client sends it. Unlike fasthttp's reader, it fails if the body is cut short.
type requestBody struct {
	source io.Reader
	// left is negative for a chunked body.
	left  int
	ended bool
	// fault is why the client's side failed.
	fault error

	// seen holds what was read in search of the statement, while keeping is on.
	seen    []byte
	keeping bool
	// plain decodes the body. It is set if the statement's text is followed by more.
	plain io.Reader
}

func (b *requestBody) open(request *fasthttp.Request) {
	b.source, b.left = request.BodyStream(), request.Header.ContentLength()
	b.ended = b.source == nil || b.left == 0
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	n, err := b.source.Read(p)
	if b.left > 0 {
		b.left -= n
	}
	if b.keeping {
		b.seen = append(b.seen, p[:n]...)
	}
	switch {
	case b.left == 0, b.left < 0 && err == io.EOF:
		b.ended, err = true, io.EOF
	case err != nil:
		b.fault = exception.New(exception.CannotReadAllData, "The request's body broke off: "+err.Error())
		err = b.fault
	}
	return n, err
}

func holdsData(statement *syntax.Statement) bool {
	return statement.Kind == syntax.KindInsert && statement.Format != ""
}

// readStatement finds the statement, which a server reads as the URL's query, a newline and the body.
// It reads no more of an INSERT's data than it must.
func (x *httpExchange) readStatement(limit int) (err error) {
	q, body := &x.query, &x.body
	q.text = x.inURL
	if x.inURL != "" || body.ended {
		if q.statement, err = syntax.Scan(q.text); body.ended || err == nil && holdsData(q.statement) {
			return err
		}
		q.text += "\n"
	}
	encoding := string(x.request.Header.ContentEncoding())
	body.keeping = encoding != "" || x.framedBody
	defer func() { body.keeping = false }()
	plain, err := chhttp.Decode(body, encoding, x.framedBody)
	if err != nil {
		return err
	}
	room := min(body.left, firstLook)
	if body.left < 0 {
		room = 512
	}
	text := append(make([]byte, 0, len(q.text)+room+1), q.text...)
	for wanted := min(firstLook, limit+1); ; wanted = min(4*wanted, limit+1) {
		if wanted > strangersText {
			if err := x.server.checkPassword(q.client); err != nil {
				return err
			}
		}
		var whole bool
		if text, whole, err = readUpTo(plain, text, wanted); err != nil {
			return x.decodingError(err)
		}
		q.text = string(text)
		q.statement, err = syntax.Scan(q.text)
		switch data := err == nil && holdsData(q.statement); {
		case len(text) > limit && !data, len(body.seen) > 2*limit+replyBufferSize && !data:
			return tooLong(limit)
		case whole:
			return err
		case data && !bytes.HasSuffix(text, []byte(q.statement.Format)):
			body.plain = plain
			return nil
		case len(text) > limit:
			return tooLong(limit)
		}
	}
}

func tooLong(limit int) error {
	return exception.New(exception.SyntaxError, fmt.Sprintf("Max query size exceeded: the proxy takes %d bytes (limits.max_query_size)", limit))
}

func (x *httpExchange) decodingError(err error) error {
	if x.body.fault != nil {
		return x.body.fault
	}
	return exception.New(exception.CannotDecompress, "The request's body cannot be decompressed: "+err.Error())
}

// readUpTo appends until text has the wanted length or the source ends.
func readUpTo(source io.Reader, text []byte, wanted int) (_ []byte, whole bool, err error) {
	for len(text) < wanted {
		if len(text) == cap(text) {
			text = append(text, 0)[:len(text)]
		}
		n, err := source.Read(text[len(text):min(cap(text), wanted)])
		if text = text[:len(text)+n]; err != nil {
			if err == io.EOF {
				return text, true, nil
			}
			return text, false, err
		}
	}
	return text, false, nil
}

// attach puts a statement, and whatever data the client sends with it, in a request to a node.
func (x *httpExchange) attach(request *chhttp.Request, sql string) {
	body, encoding := &x.body, x.request.Header.ContentEncoding()
	inURL := func(sql string) { request.Params = chhttp.AppendParam(request.Params, "query", sql) }
	asSent := func() {
		if len(encoding) > 0 {
			request.Header.Add("Content-Encoding", string(encoding))
		}
		if x.framedBody {
			request.Params = chhttp.AppendParam(request.Params, "decompress", "1")
		}
		request.Stream = x.streaming(body.seen, body)
	}
	switch encoded := len(encoding) > 0 || x.framedBody; {
	case x.form != nil:
		x.form.attach(request, sql)
	case body.plain == nil && !body.ended && x.query.text == x.inURL:
		inURL(sql)
		asSent()
	case body.plain == nil:
		request.Body = []byte(sql)
	case encoded && sql == x.query.text:
		if x.inURL != "" {
			inURL(x.inURL)
		}
		asSent()
	default:
		request.Stream = x.streaming([]byte(sql), body.plain)
	}
}

// streaming returns a body of head and then the rest. A failure on the client's side is an exception, so that no node is blamed.
func (x *httpExchange) streaming(head []byte, rest io.Reader) func(io.Writer) error {
	return func(node io.Writer) error {
		if _, err := node.Write(head); err != nil {
			return err
		}
		buffer := replyBuffers.Get().(*[replyBufferSize]byte)
		defer replyBuffers.Put(buffer)
		for {
			n, readErr := rest.Read(buffer[:])
			if _, err := node.Write(buffer[:n]); err != nil {
				return err
			}
			if readErr != nil && !errors.Is(readErr, io.EOF) {
				return x.decodingError(readErr)
			}
			if readErr != nil {
				return nil
			}
			// A node gives up on a body that pauses, so a slow client's rows must not wait for more.
			if err := chhttp.Flush(node); err != nil {
				return err
			}
		}
	}
}
