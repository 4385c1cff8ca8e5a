package merge

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"

	"shardwise/internal/chhttp"
	"shardwise/shardexec"
)

// heldBytes of a result wait for the rest, as on a server, so that an early error gets a proper status.
const heldBytes = 1 << 20

// pieces is one try at a result that the proxy puts together from text that the shards have formatted.
type pieces interface {
	// next returns the next piece, which may be empty, or errEnd.
	next() ([]byte, error)
	// recycle says that the piece which next gave last is no longer needed.
	recycle()
	// head returns a node's response header, and the summary's fields that it has wrong.
	head() (chhttp.Header, counters)
	producers() stopper
}

// assemble answers with the pieces that start gives. It starts again if a node is lost before any is sent.
func (x *httpRun) assemble(start func() pieces) (*chhttp.Response, error) {
	if err := x.run.Prepare(x.run.Plan.Stream.Stage); err != nil {
		return nil, err
	}
	for tries := 0; ; tries++ {
		body := &rowBody{stream: start(), held: x.run.NewSpool()}
		err := body.hold(x.waitsForEnd())
		if err == nil {
			return x.respond(body)
		}
		if !body.stream.producers().shouldRestart(err, tries) {
			return nil, err
		}
	}
}

func (x *httpRun) respond(body *rowBody) (*chhttp.Response, error) {
	header, result := body.stream.head()
	header = slices.Clone(header)
	x.sign(&header, result)
	header.Del("Content-Encoding")
	if name, _ := x.encoding(); name != "" {
		header.Add("Content-Encoding", name)
	}
	body.tag = header.Get(chhttp.HeaderExceptionTag)
	var err error
	if body.encoder, err = x.newEncoder(&body.encoded); err != nil {
		return nil, err
	}
	return &chhttp.Response{Status: http.StatusOK, Header: header, Body: body}, nil
}

// rowBody is a stream as the client reads it. It does its work only when read.
type rowBody struct {
	stream pieces
	held   *shardexec.Spool
	done   bool
	// lent is true once pieces come straight from the stream.
	lent    bool
	tag     string
	encoder encoder
	encoded bytes.Buffer
	// ready is what Read gives next, and err what it gives after that.
	ready []byte
	err   error
}

// hold keeps the start of the result, or the whole of it.
func (b *rowBody) hold(whole bool) error {
	for whole || b.held.Size() < heldBytes {
		piece, err := b.stream.next()
		if errors.Is(err, errEnd) {
			b.stream.producers().halt()
			b.done = true
			return nil
		}
		if err == nil {
			err = b.held.Push(piece)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *rowBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.fill()
	}
	n := copy(p, b.ready)
	if b.ready = b.ready[n:]; len(b.ready) == 0 && b.done && b.held.Size() == 0 && b.encoder.plain() && b.err == nil {
		b.err = io.EOF
		return n, b.err
	}
	return n, nil
}

func (b *rowBody) fill() {
	switch {
	case b.held.Size() > 0:
		b.ready, b.err = b.held.Pop()
	case b.done:
		b.err = errEnd
	default:
		if b.lent {
			b.stream.recycle()
		}
		b.lent = true
		b.ready, b.err = b.stream.next()
	}
	if b.err != nil {
		b.stream.producers().halt()
		if errors.Is(b.err, errEnd) {
			b.err = io.EOF
		} else {
			b.err = tooLate(b.err)
			b.ready = chhttp.AppendTrailer(nil, b.tag, b.err.Error())
		}
	}
	if b.encoder.plain() {
		return
	}
	b.encoded.Reset()
	err := b.encoder.write(b.ready)
	if err == nil && b.err != nil {
		err = b.encoder.close()
	}
	if b.ready = b.encoded.Bytes(); err != nil {
		b.err = err
	}
}

func (b *rowBody) Close() error {
	b.stream.producers().halt()
	return nil
}
