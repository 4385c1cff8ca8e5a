package chhttp

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"shardwise/internal/exception"
)

// maxZSTDWindow is what the reference decoder, and so a server, accepts.
const maxZSTDWindow = 128 << 20

// Decode undoes a body's Content-Encoding and then, if framed, ClickHouse's own compression
// (compress=1, decompress=1). The reader starts no goroutine, so it needs no closing.
func Decode(body io.Reader, encoding string, framed bool) (plain io.Reader, err error) {
	switch encoding {
	case "", "identity":
		plain = body
	case "gzip":
		plain, err = gzip.NewReader(body)
	case "deflate":
		plain, err = zlib.NewReader(body)
	case "br":
		plain = brotli.NewReader(body)
	case "zstd":
		plain, err = zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZSTDWindow))
	case "lz4":
		plain = lz4.NewReader(body)
	case "xz":
		plain, err = xz.NewReader(body)
	case "bz2":
		plain = bzip2.NewReader(body)
	case "snappy":
		plain = snappy.NewReader(body)
	default:
		return nil, exception.New(exception.NotImplemented, fmt.Sprintf("Unknown compression method %q", encoding))
	}
	if err != nil {
		return nil, exception.New(exception.CannotDecompress, fmt.Sprintf("The body is not %s: %v", encoding, err))
	}
	if framed {
		source := bufio.NewReader(plain)
		plain = &frames{source: source, decoded: compress.NewReader(source)}
	}
	return plain, nil
}

// frames gives ch-go's reader, which is made for a connection, a proper end.
type frames struct {
	source  *bufio.Reader
	decoded io.Reader
}

func (f *frames) Read(p []byte) (int, error) {
	_, end := f.source.Peek(1)
	n, err := f.decoded.Read(p)
	if errors.Is(err, io.EOF) {
		// The source ended between two frames only if it had nothing left before this read.
		if err = io.ErrUnexpectedEOF; end == io.EOF {
			err = io.EOF
		}
	}
	return n, err
}
