package native

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/ClickHouse/ch-go/proto"
)

const maxColumns = 1 << 20

// Column is one column of a block, undecoded.
type Column struct {
	Name, Type string
	// Data is the prefix and the body, as on the wire. It is empty in a block of no rows.
	Data []byte
}

// Block is a run of rows. Blocks are shared, so nothing may change one.
type Block struct {
	Rows    int
	Columns []Column
	// Overflows marks the row of the groups that passed max_rows_to_group_by.
	Overflows bool
	// Bucket is one more than the bucket of a two-level aggregation, or 0.
	Bucket int32
}

// Size is the number of bytes of data.
func (b *Block) Size() int {
	size := 0
	for _, c := range b.Columns {
		size += len(c.Data)
	}
	return size
}

// Header returns a block of the same columns and no rows.
func (b *Block) Header() *Block {
	header := &Block{Columns: make([]Column, len(b.Columns))}
	for i, c := range b.Columns {
		header.Columns[i] = Column{Name: c.Name, Type: c.Type}
	}
	return header
}

// AppendFormat appends the block in the Native format, which is the encoding of revision 0.
func (b *Block) AppendFormat(dst []byte) []byte {
	out := proto.Buffer{Buf: dst}
	b.encode(&out, 0, out.PutRaw)
	return out.Buf
}

// ReadFormat reads blocks in the Native format, up to the end or the first error.
func ReadFormat(source io.Reader) iter.Seq2[*Block, error] { return ReadFormatAt(source, 0) }

// ReadFormatAt is ReadFormat for the answer to a request that set client_protocol_version.
func ReadFormatAt(source io.Reader, revision int) iter.Seq2[*Block, error] {
	return func(yield func(*Block, error) bool) {
		r := newReader(source)
		var blocks blockReader
		for {
			if r.begin(); !r.need(1) && errors.Is(r.err, io.EOF) {
				return
			}
			if b := blocks.read(r, revision); !yield(b, r.err) || r.err != nil {
				return
			}
		}
	}
}

// The fields before a block.
const (
	endOfFields = iota
	overflowsField
	bucketField
)

// encode writes all but the columns' data to out, and hands that to putData in its turn.
func (b *Block) encode(out *proto.Buffer, revision int, putData func([]byte)) {
	if proto.FeatureBlockInfo.In(revision) {
		proto.BlockInfo{Overflows: b.Overflows, BucketNum: int(b.Bucket) - 1}.Encode(out)
	}
	out.PutInt(len(b.Columns))
	out.PutInt(b.Rows)
	for _, c := range b.Columns {
		out.PutString(c.Name)
		out.PutString(c.Type)
		if proto.FeatureCustomSerialization.In(revision) {
			out.PutBool(false)
		}
		putData(c.Data)
	}
}

// blockReader reads blocks. It sizes the buffer for each from the one before, so that bytes land where they stay.
type blockReader struct {
	lastRows, lastSize int
}

func (br *blockReader) read(r *reader, revision int) *Block {
	b := &Block{}
	if proto.FeatureBlockInfo.In(revision) {
		b.readFields(r)
	}
	columns := r.bounded(r.uvarint(), maxColumns, "columns")
	b.Rows = r.bounded(r.uvarint(), maxPacket, "rows")
	if br.lastRows > 0 {
		expected := br.lastSize * min(b.Rows, 2*br.lastRows) / br.lastRows
		r.reserve(min(expected+expected/16, 16*growthAhead))
	}
	// The buffer may move until the block ends, so columns are found by offset.
	spans := make([][2]int, 0, min(columns, 64))
	b.Columns = make([]Column, 0, cap(spans))
	for w := (walker{reader: r}); len(spans) < columns && r.err == nil; {
		c := Column{Name: r.string(), Type: r.string()}
		if proto.FeatureCustomSerialization.In(revision) && r.bool() {
			r.fail(fmt.Errorf("%w: sparse %.200s", ErrOpaque, c.Type))
		}
		from := r.offset()
		if b.Rows > 0 && r.err == nil {
			w.body(w.prefix(c.Type, 0), b.Rows)
		}
		b.Columns, spans = append(b.Columns, c), append(spans, [2]int{from, r.offset()})
	}
	if r.err != nil {
		return nil
	}
	if packet := r.since(0); b.Rows > 0 {
		for i, span := range spans {
			b.Columns[i].Data = packet[span[0]:span[1]:span[1]]
		}
		if len(packet) > minBuffer {
			br.lastRows, br.lastSize = b.Rows, len(packet)
		}
	}
	return b
}

func (b *Block) readFields(r *reader) {
	for {
		switch field := r.uvarint(); field {
		case endOfFields:
			return
		case overflowsField:
			b.Overflows = r.bool()
		case bucketField:
			b.Bucket = int32(r.fixed(4)) + 1
		default:
			r.malformed("unknown block field %d", field)
		}
	}
}
