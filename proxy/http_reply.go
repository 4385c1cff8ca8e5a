package proxy

import (
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go/compress"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
)

// The headers that the proxy adds.
const (
	headerRoute = "X-Shardwise-Route"
	headerCache = "X-Shardwise-Cache"
)

const (
	replyBufferSize = 128 << 10
	// chunkHead is room for the size of a chunk, which is written once that is known.
	chunkHead = "00000\r\n"
	lastChunk = "0\r\n\r\n"
)

var (
	errClientLeft = exception.New(exception.QueryWasCancelled, "The client has left")
	replyBuffers  = sync.Pool{New: func() any { return new([replyBufferSize]byte) }}
)

// reply writes one response. Its end waits for finish, so that by the time a client
// has it, the query has let go of its session and the catalog knows of its DDL.
type reply struct {
	conn *httpConn
	// legacy is true for HTTP/1.0, which has no chunks, and bodiless for HEAD.
	legacy, bodiless bool
	// closing is true if the connection ends with this response.
	closing bool

	buffer  *[replyBufferSize]byte
	pending []byte
	// begun is true once the status is chosen, and headed once the headers have ended.
	begun, headed bool
	// broken leaves the body without its end, which is how HTTP says that it is incomplete.
	broken bool
}

func (r *reply) begin(status int) {
	if r.begun {
		return
	}
	r.begun, r.buffer = true, replyBuffers.Get().(*[replyBufferSize]byte)
	r.pending = strconv.AppendInt(append(r.buffer[:0], "HTTP/1.1 "...), int64(status), 10)
	r.pending = append(append(append(r.pending, ' '), http.StatusText(status)...), "\r\n"...)
}

func (r *reply) add(name, value string) { (*chhttp.Header)(&r.pending).Add(name, value) }

// progress sends a header at once. As with a server, the status is then 200 whatever follows.
func (r *reply) progress(value []byte) {
	r.begin(http.StatusOK)
	r.add(chhttp.HeaderProgress, string(value))
	_ = r.flush() // The next write fails too.
}

func (r *reply) endHead(header chhttp.Header) {
	r.headed, r.pending = true, append(r.pending, header...)
	if r.closing = r.closing || r.legacy || r.conn.server.draining.Err() != nil; r.closing {
		r.add("Connection", "Close")
	} else {
		r.add("Connection", "Keep-Alive")
	}
	if !r.legacy && !r.bodiless {
		r.add("Transfer-Encoding", "chunked")
	}
	r.pending = append(r.pending, "\r\n"...)
}

func (r *reply) flush() error {
	err := r.conn.send(r.pending)
	if r.pending = r.buffer[:0]; err != nil {
		r.broken = true
		return errClientLeft
	}
	return nil
}

// copy sends a body as it comes. If reading fails, the error comes with the last bytes read, which are valid until the next write.
func (r *reply) copy(body io.Reader) (last []byte, err error) {
	for {
		if len(r.pending) > replyBufferSize/2 {
			if err := r.flush(); err != nil {
				return nil, err
			}
		}
		start := len(r.pending)
		room := r.buffer[start+len(chunkHead) : replyBufferSize-len("\r\n"+lastChunk)]
		n, err := body.Read(room)
		if n > 0 {
			last = r.frame(start, room[:n])
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil {
			return last, err
		}
		if err := r.flush(); err != nil {
			return nil, err
		}
	}
}

// frame makes a chunk of data, which lies in the buffer with room for its size at start.
func (r *reply) frame(start int, data []byte) []byte {
	switch {
	case r.bodiless:
		return nil
	case r.legacy:
		r.pending = append(r.pending, data...)
		return r.pending[start:]
	}
	r.pending = append(r.pending, chunkHead...)
	for i, size := start+len(chunkHead)-len("\r\n")-1, len(data); size > 0; i, size = i-1, size>>4 {
		r.pending[i] = "0123456789abcdef"[size&15]
	}
	r.pending = append(r.pending[:len(r.pending)+len(data)], "\r\n"...)
	return data
}

// text sends a whole response of the proxy's own.
func (r *reply) text(status int, header chhttp.Header, body string) {
	r.begin(status)
	r.add("Date", time.Now().UTC().Format(http.TimeFormat))
	r.add("Content-Type", "text/plain; charset=UTF-8")
	r.endHead(header)
	_, _ = r.copy(strings.NewReader(body)) // A client who has left needs no answer.
}

// refuse reports an error as a server does. Framed says that the client expects ClickHouse's own compression.
func (r *reply) refuse(raised *exception.Error, header chhttp.Header, framed bool) {
	header.Add(chhttp.HeaderExceptionCode, strconv.Itoa(int(raised.Code)))
	header.Add(chhttp.HeaderExceptionTag, strings.ToLower(rand.Text()[:16]))
	status, body := chhttp.StatusOf(raised.Code), raised.Error()+"\n"
	if status == http.StatusUnauthorized {
		header.Add("WWW-Authenticate", `Basic realm="ClickHouse server HTTP API"`)
	}
	if framed {
		if frames := compress.NewWriter(compress.LevelZero, compress.LZ4); frames.Compress([]byte(body)) == nil {
			body = string(frames.Data)
		}
	}
	r.text(status, header, body)
}

// finish ends the response, and reports whether the connection can take another request.
func (r *reply) finish() (reusable bool) {
	if !r.begun {
		return false
	}
	if !r.broken && !r.legacy && !r.bodiless {
		r.pending = append(r.pending, lastChunk...)
	}
	_ = r.flush()
	replyBuffers.Put(r.buffer)
	return !r.broken && !r.closing
}
