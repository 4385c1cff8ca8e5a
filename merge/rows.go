package merge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shardwise/internal/chhttp"
	"shardwise/shardexec"
)

const (
	// A shard's output is passed on in pieces of about this size, but for a smaller first one.
	firstPiece, fullPiece = 32 << 10, 256 << 10
	// A shard whose turn has not come is read this far at once, and then a piece
	// at each pause, which is enough to keep the node from giving up on its reader.
	readAhead = 2 << 20
	pause     = 250 * time.Millisecond
	// A query that a limit has made needless gets this long to end by itself, which
	// is cheaper than a KILL QUERY and a new connection.
	linger = 100 * time.Millisecond
)

var pieceBuffers = sync.Pool{New: func() any { return new([fullPiece]byte) }}

// rowStream is one try at joining the output that the shards have formatted.
type rowStream struct {
	*httpRun
	format rowFormat
	shards *scatter[[]byte]
	window window
	// whole is true if the client asked that nothing be sent before the end.
	whole bool
	// headers has each shard's response header, once it has one.
	headers []atomic.Pointer[chhttp.Header]
	seen    []bool
	// first is the position of the shard whose header rows were kept, or -1.
	first int
	// given is the piece that next gave last, as its shard cut it.
	given []byte

	// Where rows have hidden ends, shards take turns, and the later ones wait in spools.
	turn    int
	called  []chan struct{}
	waiting []*shardexec.Spool
	ended   []bool
}

func (x *httpRun) startRows(format rowFormat) pieces {
	stream := x.run.Plan.Stream
	count := len(shardexec.Shards(stream.Stage))
	s := &rowStream{
		httpRun: x, format: format, window: windowOf(stream), first: -1,
		whole:   x.waitsForEnd(),
		headers: make([]atomic.Pointer[chhttp.Header], count), seen: make([]bool, count), ended: make([]bool, count),
	}
	for range count {
		s.called = append(s.called, make(chan struct{}))
		s.waiting = append(s.waiting, x.run.NewSpool())
	}
	close(s.called[0])
	s.shards = startScatter(x.run, stream.Stage, false, s.read)
	return s
}

// read is one try at a shard's rows.
func (s *rowStream) read(ctx context.Context, t *shardexec.Task, position int, emit func([]byte) error) error {
	format := s.format.name
	if s.format.ends == hidden && position > 0 {
		format = s.format.headless
	}
	if s.run.Plan.Stream.HasLimit {
		var release func()
		ctx, release = lingering(ctx)
		defer release()
	}
	response, body, err := s.open(ctx, t, format)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	t.Begun()
	s.headers[position].Store(&response.Header)
	sent := 0
	return readPieces(body, s.format, response.Header.Get(chhttp.HeaderExceptionTag), func(piece []byte) error {
		t.Gave(0, uint64(len(piece)))
		return t.Deliver(func() error {
			if sent += len(piece); s.format.ends == hidden && !s.whole && sent > readAhead {
				select {
				case <-s.called[position]:
				case <-time.After(pause):
				case <-ctx.Done():
				}
			}
			return emit(piece)
		})
	})
}

// lingering returns a context that ends with parent, but a little later if that was only stopped.
func lingering(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		cause := context.Cause(parent)
		if errors.Is(cause, errStopped) {
			select {
			case <-ctx.Done():
			case <-time.After(linger):
			}
		}
		cancel(cause)
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// readPieces cuts a body at the ends of rows, but not within its header.
// It holds back as much as an exception's trailer could be.
func readPieces(body io.Reader, format rowFormat, tag string, emit func([]byte) error) error {
	buffer, size := newPiece(0), firstPiece
	defer func() { recyclePiece(buffer) }()
	header := format.headerRows
	if format.ends == hidden {
		header = 0
	}
	for {
		n, err := body.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
		if err != nil {
			// A decompressor may end cleanly where the trailer does.
			if raised := chhttp.ParseTrailer(buffer, tag); raised != nil {
				return raised
			}
			if !errors.Is(err, io.EOF) {
				return err
			}
			if len(buffer) == 0 {
				return nil
			}
			return emit(bytes.Clone(buffer))
		}
		if len(buffer) < size {
			continue
		}
		end := format.ends.last(buffer[:len(buffer)-chhttp.MaxTrailerSize])
		if _, found := format.ends.skip(buffer[:end], header); found < header {
			end = 0
		} else {
			header = 0
		}
		piece, rest := buffer[:end], buffer[end:]
		buffer = append(newPiece(2*len(rest)), rest...)
		if size = cap(buffer); end > 0 {
			if err := emit(piece); err != nil {
				return err
			}
		}
	}
}

// newPiece returns an empty buffer with at least so much room.
func newPiece(room int) []byte {
	if room > fullPiece {
		return make([]byte, 0, room)
	}
	return pieceBuffers.Get().(*[fullPiece]byte)[:0]
}

func recyclePiece(piece []byte) {
	if cap(piece) == fullPiece {
		pieceBuffers.Put((*[fullPiece]byte)(piece[:fullPiece]))
	}
}

func (s *rowStream) recycle() {
	recyclePiece(s.given)
	s.given = nil
}

// next returns the next piece of the result, which may be empty, or errEnd.
func (s *rowStream) next() ([]byte, error) {
	if s.given = nil; s.format.ends == hidden {
		return s.nextInTurn()
	}
	if s.shards.open == 0 || s.window.full() && s.first >= 0 {
		return nil, errEnd
	}
	it, err := s.shards.next(0)
	if err != nil || it.end {
		return nil, err
	}
	if s.given = it.value; s.first < 0 {
		s.first = it.position
	}
	// Each shard's first piece has the header rows, and the first to speak has its own kept.
	length := 0
	if !s.seen[it.position] {
		s.seen[it.position] = true
		length, _ = s.format.ends.skip(it.value, s.format.headerRows)
	}
	var header []byte
	if it.position == s.first {
		header = it.value[:length]
	}
	rows := it.value[length:]
	if stream := s.run.Plan.Stream; stream.HasLimit || s.window.skip > 0 {
		rows = s.format.ends.cut(rows, &s.window)
	}
	if len(header) > 0 {
		return append(slices.Clip(header), rows...), nil
	}
	return rows, nil
}

func (s *rowStream) nextInTurn() ([]byte, error) {
	s.first = 0
	if spool := s.waiting[s.turn]; spool.Size() > 0 {
		return spool.Pop()
	}
	if s.ended[s.turn] {
		if s.turn == len(s.ended)-1 {
			return nil, errEnd
		}
		s.turn++
		close(s.called[s.turn])
		return nil, nil
	}
	it, err := s.shards.next(0)
	switch {
	case err != nil:
		return nil, err
	case it.end:
		s.ended[it.position] = true
		return nil, nil
	case it.position == s.turn:
		s.given = it.value
		return it.value, nil
	}
	return nil, s.waiting[it.position].Push(it.value)
}

func (s *rowStream) head() (chhttp.Header, counters) {
	var rows, size uint64
	for i := range s.headers {
		if shard := s.headers[i].Load(); shard != nil {
			summary := parseCounters(shard.Get(chhttp.HeaderSummary))
			rows, size = rows+summary.get("result_rows"), size+summary.get("result_bytes")
		}
	}
	w := windowOf(s.run.Plan.Stream)
	start, end := w.take(int(rows))
	return *s.headers[max(s.first, 0)].Load(), counters{{"result_rows", uint64(end - start)}, {"result_bytes", size}}
}

func (s *rowStream) producers() stopper { return s.shards }
