package native

import (
	"sync"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/go-faster/city"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Compression is the way that blocks are sent. Either method is accepted once one is on.
type Compression int

// The methods of compression.
const (
	None Compression = iota
	LZ4
	ZSTD
)

const (
	checksumSize    = 16
	frameHeaderSize = 9
	// frameSize is about the most that goes into one frame.
	frameSize = 1 << 20
	// maxLZ4Ratio and maxZSTDRatio are the formats' own limits, so a frame cannot claim memory that it will not fill.
	maxLZ4Ratio  = 256
	maxZSTDRatio = 1 << 15

	frameStored = 0x02
	frameLZ4    = 0x82
	frameZSTD   = 0x90
)

var compressors = map[Compression]*sync.Pool{
	LZ4:  {New: func() any { return compress.NewWriter(compress.LevelZero, compress.LZ4) }},
	ZSTD: {New: func() any { return compress.NewWriter(compress.LevelZero, compress.ZSTD) }},
}

// plainBuffers hold a frame until it is compressed.
var plainBuffers = sync.Pool{New: func() any { return new(proto.Buffer) }}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

// newFrameReader reads what the frames in source hold. Unlike ch-go's reader it
// decompresses into the block's own memory, and never past the size that a frame states.
func newFrameReader(source *reader) *reader {
	r := &reader{limit: maxPacket}
	r.more = func(int) error {
		checksum := city.U128{Low: source.uint64(), High: source.uint64()}
		from := source.offset()
		method, packed, size := source.byte(), source.fixed(4), source.bounded(source.fixed(4), r.limit, "bytes in a frame")
		if packed < frameHeaderSize {
			source.malformed("a compressed frame is shorter than its header")
		}
		payload := source.take(packed - frameHeaderSize)
		if source.err == nil && city.CH128(source.since(from)) != checksum {
			source.malformed("a compressed frame's checksum does not match")
		}
		if source.err == nil && !r.decompress(method, payload, size) {
			source.malformed("a frame of method %#x does not hold the %d bytes that it states", method, size)
		}
		return source.err
	}
	return r
}

func (r *reader) decompress(method byte, payload []byte, size int) bool {
	if size > len(payload)*maxZSTDRatio || method != frameZSTD && size > len(payload)*maxLZ4Ratio {
		return false
	}
	if cap(r.buf)-len(r.buf) < size {
		r.grow(size)
	}
	end := len(r.buf) + size
	dst := r.buf[len(r.buf):end:end]
	r.buf = r.buf[:end]
	switch method {
	case frameStored:
		return copy(dst, payload) == size && len(payload) == size
	case frameLZ4:
		n, err := lz4.UncompressBlock(payload, dst)
		return err == nil && n == size
	case frameZSTD:
		decoder, err := zstdDecoder()
		if err != nil {
			return false
		}
		out, err := decoder.DecodeAll(payload, dst[:0])
		return err == nil && len(out) == size && copy(dst, out) == size
	}
	return false
}
