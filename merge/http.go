package merge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"slices"
	"sync"
	"time"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

// A result of more rows than this should not wait, whole, in the proxy and then in a node.
const bigResultRows = 200_000

// heldTime keeps a result that trickles in from being held back.
const heldTime = 100 * time.Millisecond

// HTTPClient is the part of a client's request that belongs to HTTP.
type HTTPClient struct {
	Client *chhttp.Client
	// Params are the URL's parameters, less the query, its id, credentials, settings and param_*.
	Params url.Values
	// Header has the client's headers, less those for credentials, the connection and the body.
	Header chhttp.Header
	// External has the client's own tables. Their structures and formats are in Params.
	External []ExternalPart
}

// ExternalPart is a table that a client sent as multipart data.
type ExternalPart struct {
	Name, Filename string
	Open           func() io.Reader
}

// HTTP runs a plan until the status and headers of its result are known. The body is
// formatted and compressed for the client. If reading it fails, it has said what it could
// of the error, and the client's connection must be broken. Close the body before the run.
func HTTP(run *shardexec.Run, client HTTPClient) (*chhttp.Response, error) {
	x := &httpRun{run: run, HTTPClient: client}
	run.Session = x.inSession
	if stream := run.Plan.Stream; stream != nil {
		switch format, byRows := x.streamFormat(); {
		case byRows && len(stream.Order) == 0 && (format.ends != hidden || !stream.HasLimit && stream.Offset == 0):
			return x.assemble(func() pieces { return x.startRows(format) })
		case byRows && isBig(stream) && x.canFormatRows(format):
			return x.assemble(func() pieces { return x.startFormatted(format) })
		}
	}
	last := run.Last()
	err := run.Prepare(last)
	if err == nil && !x.showsRowsBeforeLimit() {
		last, err = run.Condense()
	}
	if err != nil {
		return nil, err
	}
	return x.relay(last)
}

// httpRun is a run for a client that speaks HTTP.
type httpRun struct {
	HTTPClient
	run *shardexec.Run
}

func isBig(stream *stage.Stream) bool {
	small := stream.HasLimit && max(stream.Offset, stream.Limit) < bigResultRows ||
		stream.Stage.Rows > 0 && stream.Stage.Rows < bigResultRows
	return !small
}

// relay runs a stage on one node, in the client's own format, and returns that node's response.
func (x *httpRun) relay(s *stage.Stage) (*chhttp.Response, error) {
	run := x.run
	answered := make(chan *chhttp.Response)
	ended := make(chan error, 1)
	go func() {
		ended <- run.Attempt(run.Context(), s, shardexec.Shards(s)[0], func(ctx context.Context, t *shardexec.Task) error {
			response, err := x.answer(ctx, t)
			if err != nil {
				return err
			}
			t.Commit()
			body := &relayedBody{
				source: response.Body, task: t, closed: make(chan struct{}), ended: ended,
				tag: response.Header.Get(chhttp.HeaderExceptionTag), plain: !x.compressed(response),
			}
			response.Body = body
			answered <- response
			return t.Deliver(func() error {
				select {
				case <-body.closed:
				case <-ctx.Done():
				}
				return nil
			})
		})
	}()
	select {
	case response := <-answered:
		x.sign(&response.Header, nil)
		return response, nil
	case err := <-ended:
		return nil, err
	}
}

// answer sends a task, and returns its response once that has begun to arrive and may go to the client.
func (x *httpRun) answer(ctx context.Context, t *shardexec.Task) (*chhttp.Response, error) {
	response, err := x.post(ctx, t, x.run.Plan.Format, x.Params, x.Header)
	if err != nil {
		return nil, err
	}
	// An error that the client wants inside its format is for the node to spell.
	if failed(response) && !x.run.Enabled(exceptionInFormat) {
		return nil, x.refusal(response, x.framed())
	}
	t.Begun()
	start, whole, err := x.readStart(response)
	if err == nil && !x.run.Plan.Writes {
		err = t.Local(x.run.Confirmed(ctx))
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	response.Body = &startedBody{response.Body, start, whole}
	return response, nil
}

// startedBody is a body whose start has been read. If that is the whole, its end comes with its last bytes, which saves the client a packet.
type startedBody struct {
	io.ReadCloser
	start []byte
	whole bool
}

func (b *startedBody) Read(p []byte) (int, error) {
	if len(b.start) == 0 {
		return b.ReadCloser.Read(p)
	}
	n := copy(p, b.start)
	if b.start = b.start[n:]; len(b.start) == 0 && b.whole {
		return n, io.EOF
	}
	return n, nil
}

// readStart reads what comes promptly of a body, so that a small result is whole before any of it is past recall.
func (x *httpRun) readStart(response *chhttp.Response) (start []byte, whole bool, err error) {
	start = make([]byte, 0, 2048)
	for began := time.Now(); len(start) == 0 || len(start) < heldBytes && time.Since(began) < heldTime; {
		start = slices.Grow(start, max(len(start)/2, 1))
		n, err := response.Body.Read(start[len(start):cap(start)])
		if start = start[:len(start)+n]; errors.Is(err, io.EOF) {
			return start, true, nil
		} else if err != nil {
			return nil, false, x.brokenBy(err, response, start)
		}
	}
	return start, false, nil
}

// brokenBy returns the exception with which a node ended a body, or else err.
func (x *httpRun) brokenBy(err error, response *chhttp.Response, body []byte) error {
	plain, readErr := chhttp.Decode(bytes.NewReader(body), response.Header.Get("Content-Encoding"), x.framed())
	var tail []byte
	for piece := make([]byte, fullPiece); readErr == nil; {
		var n int
		n, readErr = plain.Read(piece)
		tail = keepLast(tail, piece[:n], chhttp.MaxTrailerSize)
	}
	if raised := chhttp.ParseTrailer(tail, response.Header.Get(chhttp.HeaderExceptionTag)); raised != nil {
		return raised
	}
	return err
}

// keepLast appends more to tail, and drops all but the last so many bytes.
func keepLast(tail, more []byte, size int) []byte {
	tail = append(tail, more[max(0, len(more)-size):]...)
	return append(tail[:0], tail[max(0, len(tail)-size):]...)
}

// relayedBody is a node's body. It adds the trailer for a failure that the node could not report.
type relayedBody struct {
	source io.ReadCloser
	task   *shardexec.Task
	tag    string
	plain  bool
	// tail is the last few bytes, which show whether the node wrote a trailer.
	tail    []byte
	trailer []byte
	err     error

	closing sync.Once
	closed  chan struct{}
	ended   <-chan error
}

func (b *relayedBody) Read(p []byte) (int, error) {
	if b.err != nil {
		if len(b.trailer) == 0 {
			return 0, b.err
		}
		n := copy(p, b.trailer)
		b.trailer = b.trailer[n:]
		return n, nil
	}
	n, err := b.source.Read(p)
	b.task.Gave(0, uint64(n))
	b.tail = keepLast(b.tail, p[:n], 64)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if b.err = err; exception.CodeOf(err) == 0 {
		b.err = exception.New(exception.NetworkError, "The answer from "+b.task.Node.Name+" broke off: "+err.Error())
	}
	if b.plain && !bytes.Contains(b.tail, []byte(" "+b.tag+"\r\n")) {
		b.trailer = chhttp.AppendTrailer(nil, b.tag, b.err.Error())
	}
	return n, nil
}

func (b *relayedBody) Close() (err error) {
	b.closing.Do(func() {
		err = b.source.Close()
		close(b.closed)
		<-b.ended
	})
	return err
}
