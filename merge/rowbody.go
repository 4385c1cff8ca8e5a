package merge

import (
	"bytes"
	"errors"
	"io"

	"shardwise/internal/chhttp"
	"shardwise/shardexec"
)

// rowBody is a stream as the client reads it. It does its work only when read.
type rowBody struct {
	stream  *rowStream
	held    *shardexec.Spool
	done    bool
	tag     string
	encoder encoder
	encoded bytes.Buffer
	// ready is what Read gives next, and err what it gives after that.
	ready []byte
	err   error
}

func (b *rowBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.fill()
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

func (b *rowBody) fill() {
	switch {
	case b.held.Size() > 0:
		b.ready, b.err = b.held.Pop()
	case b.done:
		b.err = io.EOF
	default:
		b.ready, b.err = b.stream.next()
	}
	if b.err != nil {
		b.stream.shards.stop(errStopped)
		if !errors.Is(b.err, io.EOF) {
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
	b.stream.shards.stop(errStopped)
	return nil
}
