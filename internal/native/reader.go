// Package native speaks ClickHouse's native protocol, as a client and as a
// server, and moves blocks without decoding their values.
package native

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"shardwise/internal/exception"
)

const (
	minBuffer = 16 << 10
	// readAhead bounds the bytes that may have to move to the next buffer.
	readAhead = 256 << 10
	// growthAhead is the most that a claimed length can allocate before its bytes arrive.
	growthAhead = 4 << 20
	// maxPacket is the most bytes in one packet, and in one block once decompressed.
	maxPacket = 1<<31 - 1
)

// reader holds the current packet in one piece. Unless rewound, it never writes over
// bytes that it has handed out, so blocks point into its buffers. After an error every
// method returns zeros, so callers check err once.
type reader struct {
	// more appends at least one byte to buf, of the missing ones. It is nil if buf is all there is.
	more  func(missing int) error
	buf   []byte
	start int // of the current packet
	pos   int
	limit int
	err   error
	// fresh is set whenever buf is replaced. Whoever clears it knows later that no earlier block points into buf.
	fresh bool
}

func newReader(source io.Reader) *reader {
	r := &reader{limit: maxPacket}
	r.more = func(missing int) error {
		if len(r.buf) == cap(r.buf) || cap(r.buf)-len(r.buf) < min(missing, growthAhead/2) {
			r.grow(min(missing, growthAhead))
		}
		end := min(cap(r.buf), len(r.buf)+max(missing, readAhead))
		n, err := io.ReadAtLeast(source, r.buf[len(r.buf):end], 1)
		r.buf = r.buf[:len(r.buf)+n]
		return err
	}
	return r
}

func readerOf(data []byte) *reader { return &reader{buf: data, limit: maxPacket} }

// begin starts a packet.
func (r *reader) begin() { r.start = r.pos }

// offset is the number of bytes read from the current packet.
func (r *reader) offset() int { return r.pos - r.start }

// since returns the bytes read since an earlier offset.
func (r *reader) since(offset int) []byte { return r.buf[r.start+offset : r.pos : r.pos] }

// grow makes room for n more bytes, at least doubling so that copying stays linear.
func (r *reader) grow(n int) { r.move(max(n, len(r.buf)-r.start, minBuffer)) }

// reserve makes room for n unread bytes.
func (r *reader) reserve(n int) {
	if r.more != nil && cap(r.buf)-r.pos < n {
		r.grow(n)
	}
}

func (r *reader) move(room int) {
	kept := r.buf[r.start:]
	r.buf = append(make([]byte, 0, len(kept)+room), kept...)
	r.start, r.pos, r.fresh = 0, r.pos-r.start, true
}

// rewind uses a fresh buffer again, between two packets. Nothing read since fresh was cleared may still be in use.
func (r *reader) rewind() {
	if unread := r.buf[r.pos:]; r.fresh && len(unread) <= r.pos {
		r.buf, r.start, r.pos = append(r.buf[:0], unread...), 0, 0
	}
}

// shrink lets go of a large buffer, which an idle connection should not hold.
func (r *reader) shrink() {
	if r.begin(); cap(r.buf) > 4*minBuffer {
		r.move(0)
	}
}

// reset forgets the input and the error.
func (r *reader) reset() { *r = reader{more: r.more, limit: r.limit} }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) malformed(format string, args ...any) {
	r.fail(exception.New(exception.IncorrectData, "Malformed native data: "+fmt.Sprintf(format, args...)))
}

// need reports whether n unread bytes are at hand, waiting for them if it must.
func (r *reader) need(n uint64) bool {
	if r.err != nil {
		return false
	}
	if n > uint64(r.limit-r.offset()) {
		r.fail(exception.New(exception.TooLargeStringSize, fmt.Sprintf("A native packet is larger than the limit of %d bytes", r.limit)))
		return false
	}
	for len(r.buf)-r.pos < int(n) {
		err := io.EOF
		if r.more != nil {
			err = r.more(int(n) - (len(r.buf) - r.pos))
		}
		if errors.Is(err, io.EOF) && len(r.buf) > r.start {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			r.fail(err)
			return false
		}
	}
	return true
}

func (r *reader) take(n uint64) []byte {
	if !r.need(n) {
		return nil
	}
	r.pos += int(n)
	return r.buf[r.pos-int(n) : r.pos : r.pos]
}

// takeRows takes rows values of one width.
func (r *reader) takeRows(rows, width int) []byte { return r.take(uint64(rows) * uint64(width)) }

func (r *reader) byte() byte { return byte(r.fixed(1)) }

func (r *reader) bool() bool { return r.byte() != 0 }

func (r *reader) uint64() uint64 { return r.fixed(8) }

func (r *reader) fixed(width uint64) uint64 { return littleEndian(r.take(width)) }

func littleEndian(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

func (r *reader) uvarint() uint64 {
	var value uint64
	for shift := 0; shift < 64; shift += 7 {
		b := r.byte()
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
	r.malformed("a number is longer than 64 bits")
	return 0
}

// bounded checks a count that came off the wire.
func (r *reader) bounded(n uint64, most int, what string) int {
	if n > uint64(most) {
		r.fail(exception.New(exception.TooLargeArraySize, fmt.Sprintf("Too many %s in a native packet: %d, and the limit is %d", what, n, most)))
	}
	if r.err != nil {
		return 0
	}
	return int(n)
}

func (r *reader) int() int { return r.bounded(r.uvarint(), maxPacket, "units") }

func (r *reader) string() string { return string(r.take(r.uvarint())) }

// skipStrings passes n strings. Short ones that are already at hand take the inner loop.
func (r *reader) skipStrings(n int) {
	for n > 0 && r.err == nil {
		buf, pos := r.buf[:min(len(r.buf), r.start+r.limit)], r.pos
		for ; n > 0 && pos < len(buf); n-- {
			size := int(buf[pos])
			if size >= 0x80 || pos+size >= len(buf) {
				break
			}
			pos += 1 + size
		}
		r.pos = pos
		if n > 0 {
			r.take(r.uvarint())
			n--
		}
	}
}

func (r *reader) skipNumbers(n int) {
	for range n {
		r.uvarint()
	}
}
