package native

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/ClickHouse/ch-go/proto"
)

const (
	// Revision is the newest revision spoken. It is the last before sparse columns.
	Revision = int(proto.FeatureServerQueryTimeInProgress)
	// MinRevision is the oldest. Before it, settings are binary.
	MinRevision = int(proto.FeatureSettingsSerializedAsStrings)

	// copyBelow is the size under which data is copied into the output, not referred to.
	copyBelow = 8 << 10
	// flushAbove is the size at which output is sent without being asked.
	flushAbove = 1 << 20
)

// link is what both ends of a connection share. One goroutine may read while another writes.
type link struct {
	socket   net.Conn
	revision int
	// compression is that of the current query.
	compression Compression

	// The stalls, if not 0, bound each wait for the socket.
	readStall, writeStall time.Duration

	in, frames *reader
	blocks     blockReader

	// The output is queued, and then out.
	queued     net.Buffers
	queuedSize int
	out        proto.Buffer
}

func newLink(socket net.Conn) *link {
	l := &link{socket: socket}
	l.in = newReader(readerFunc(l.read))
	l.frames = newFrameReader(l.in)
	return l
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (l *link) read(p []byte) (int, error) {
	l.heard()
	return l.socket.Read(p)
}

// heard starts the wait for the other end anew.
func (l *link) heard() {
	if l.readStall > 0 {
		_ = l.socket.SetReadDeadline(time.Now().Add(l.readStall)) // fails only as the read will
	}
}

// SetStalls bounds each wait for the other end. A read of 0 waits for ever.
func (l *link) SetStalls(read, write time.Duration) {
	l.readStall, l.writeStall = read, write
	_ = l.socket.SetReadDeadline(time.Time{})
}

// Revision is the revision that both ends speak.
func (l *link) Revision() int { return l.revision }

// Close closes the connection. Any goroutine may call it.
func (l *link) Close() error { return l.socket.Close() }

func (l *link) has(feature proto.Feature) bool { return feature.In(l.revision) }

// readBlock reads the table's name and the block of a packet.
func (l *link) readBlock(compressed bool) (table string, b *Block) {
	table = l.in.string()
	if !compressed || l.in.err != nil {
		return table, l.blocks.read(l.in, l.revision)
	}
	l.frames.begin()
	b = l.blocks.read(l.frames, l.revision)
	if l.frames.pos != len(l.frames.buf) {
		l.frames.malformed("a compressed frame goes on past its block")
	}
	l.in.fail(l.frames.err)
	return table, b
}

// rest lets go of what only a running query needs.
func (l *link) rest() {
	l.in.shrink()
	l.frames.shrink()
	l.blocks = blockReader{}
}

// putBlock queues the table's name and the block of a packet.
func (l *link) putBlock(table string, b *Block, compression Compression) error {
	l.out.PutString(table)
	if compression == None {
		b.encode(&l.out, l.revision, l.putShared)
		return l.flushIfFull()
	}
	plain := plainBuffers.Get().(*proto.Buffer)
	defer plainBuffers.Put(plain)
	compressor := compressors[compression].Get().(*compress.Writer)
	defer compressors[compression].Put(compressor)
	var err error
	putFrame := func() {
		if err == nil && len(plain.Buf) > 0 {
			if err = compressor.Compress(plain.Buf); err == nil {
				l.out.PutRaw(compressor.Data)
				err = l.flushIfFull()
			}
		}
		plain.Reset()
	}
	b.encode(plain, l.revision, func(data []byte) {
		for len(plain.Buf)+len(data) >= frameSize {
			fits := max(frameSize-len(plain.Buf), 0)
			plain.PutRaw(data[:fits])
			data = data[fits:]
			putFrame()
		}
		plain.PutRaw(data)
	})
	putFrame()
	return err
}

// putShared queues bytes that will not change.
func (l *link) putShared(data []byte) {
	if len(data) < copyBelow {
		l.out.PutRaw(data)
		return
	}
	l.queued = append(l.queued, l.out.Buf, data)
	l.queuedSize += len(l.out.Buf) + len(data)
	l.out.Buf = l.out.Buf[len(l.out.Buf):]
}

func (l *link) flushIfFull() error {
	if l.queuedSize+len(l.out.Buf) < flushAbove {
		return nil
	}
	return l.Flush()
}

// Flush sends what is queued, in one system call where it can.
func (l *link) Flush() (err error) {
	if l.writeStall > 0 {
		_ = l.socket.SetWriteDeadline(time.Now().Add(l.writeStall))
	}
	if len(l.queued) > 0 {
		all := append(l.queued, l.out.Buf)
		_, err = all.WriteTo(l.socket)
	} else if len(l.out.Buf) > 0 {
		_, err = l.socket.Write(l.out.Buf)
	}
	l.queued, l.queuedSize, l.out.Buf = nil, 0, l.out.Buf[:0]
	return err
}

// SendRaw queues a packet as it came from a connection of the same revision and compression.
func (l *link) SendRaw(packet []byte) error {
	l.putShared(packet)
	return l.flushIfFull()
}

// Buffered reports whether input is at hand, so that a flush can wait for it.
func (l *link) Buffered() bool { return l.in.pos < len(l.in.buf) }

// Splice passes on input as it comes, from the start of the packet that gave ErrOpaque,
// until ctx ends. That must be between two packets, and reading then goes on as before.
// The bytes are valid only during the call to pass.
func (l *link) Splice(ctx context.Context, pass func([]byte) error) error {
	if err := pass(l.in.buf[l.in.start:]); err != nil {
		return err
	}
	l.in.reset()
	l.frames.reset()
	_ = l.socket.SetReadDeadline(time.Time{})
	interrupted := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		_ = l.socket.SetReadDeadline(time.Now())
		close(interrupted)
	})()
	for chunk := make([]byte, readAhead); ; {
		n, err := l.socket.Read(chunk)
		if n > 0 {
			if err := pass(chunk[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			<-interrupted
			return l.socket.SetReadDeadline(time.Time{})
		} else if err != nil {
			return err
		}
	}
}
