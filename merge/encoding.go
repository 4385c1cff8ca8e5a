package merge

import (
	"io"
	"strconv"
	"strings"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"shardwise/shardexec"
)

// encoding returns the Content-Encoding that a server would choose, and whether the proxy can write it.
func (x *httpRun) encoding() (name string, supported bool) {
	if value, ok := x.run.Setting("enable_http_compression"); ok && !shardexec.Truthy(value) {
		return "", true
	}
	accepted := x.Header.Get("Accept-Encoding")
	for _, name := range []string{"zstd", "br", "lz4", "snappy", "gzip", "deflate", "xz", "bz2"} {
		if strings.Contains(accepted, name) {
			return name, name != "snappy" && name != "xz" && name != "bz2"
		}
	}
	return "", true
}

// encoder compresses a body as the client asked.
type encoder struct {
	// content is the Content-Encoding's writer. Frames, if any, are inside it.
	content io.WriteCloser
	frames  *compress.Writer
	out     io.Writer
}

func (x *httpRun) newEncoder(out io.Writer) (e encoder, err error) {
	text, _ := x.run.Setting("http_zlib_compression_level")
	level, err := strconv.Atoi(text)
	if err != nil {
		level = 3
	}
	level, err = min(max(level, 1), 9), nil
	switch name, _ := x.encoding(); name {
	case "zstd":
		e.content, err = zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(256<<10))
	case "br":
		e.content = brotli.NewWriterLevel(out, level)
	case "lz4":
		writer := lz4.NewWriter(out)
		e.content, err = writer, writer.Apply(lz4.BlockSizeOption(lz4.Block256Kb))
	case "gzip":
		e.content, err = gzip.NewWriterLevel(out, level)
	case "deflate":
		e.content, err = zlib.NewWriterLevel(out, level)
	}
	if x.framed() {
		e.frames = compress.NewWriter(compress.LevelZero, compress.LZ4)
	}
	if e.out = out; e.content != nil {
		e.out = e.content
	}
	return e, err
}

func (e encoder) plain() bool { return e.content == nil && e.frames == nil }

func (e encoder) write(data []byte) error {
	if e.frames != nil && len(data) > 0 {
		if err := e.frames.Compress(data); err != nil {
			return err
		}
		data = e.frames.Data
	}
	_, err := e.out.Write(data)
	return err
}

func (e encoder) close() error {
	if e.content == nil {
		return nil
	}
	return e.content.Close()
}
