package native

import (
	"io"
	"net"
	"slices"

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

	in, frames *reader
	blocks     blockReader

	// The output is queued, and then out.
	queued     net.Buffers
	queuedSize int
	out        proto.Buffer
}

func newLink(socket net.Conn) link {
	in := newReader(socket)
	return link{socket: socket, in: in, frames: newFrameReader(in)}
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
	plain := proto.Buffer{Buf: make([]byte, 0, b.Size()+64*(1+len(b.Columns)))}
	b.encode(&plain, l.revision, plain.PutRaw)
	compressor := compressors[compression].Get().(*compress.Writer)
	defer compressors[compression].Put(compressor)
	for frame := range slices.Chunk(plain.Buf, frameSize) {
		if err := compressor.Compress(frame); err != nil {
			return err
		}
		l.out.PutRaw(compressor.Data)
		if err := l.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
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

// Unparsed returns the input from the start of the packet that could not be read, as after ErrOpaque.
func (l *link) Unparsed() io.Reader {
	held := net.Buffers{l.in.buf[l.in.start:]}
	return io.MultiReader(&held, l.socket)
}
