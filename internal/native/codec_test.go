package native

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"shardwise/internal/exception"
)

// tape is a socket that plays some bytes and records others.
type tape struct {
	net.Conn
	played   io.Reader
	recorded bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error)      { return t.played.Read(p) }
func (t *tape) SetReadDeadline(time.Time) error { return nil }
func (t *tape) Write(p []byte) (int, error)     { return t.recorded.Write(p) }

func linkOver(data []byte, compression Compression) (*link, *tape) {
	socket := &tape{played: bytes.NewReader(data)}
	l := newLink(socket)
	l.revision, l.compression = Revision, compression
	return l, socket
}

func fromHex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

// goldenColumns are rows as a server writes them.
var goldenColumns = []struct {
	typ  string
	rows int
	data string
}{
	{"String", 2, "0161 00"},
	{"Tuple()", 1, "30"},
	{"Nullable(Decimal(9, 2))", 2, "0001 01000000 00000000"},
	{"Array(LowCardinality(String))", 1, "0100000000000000 0000000000000000"},
	{"LowCardinality(Nullable(String))", 1, "0100000000000000 0006000000000000 0300000000000000 00 00 0161 0100000000000000 02"},
	{"Map(String, UInt8)", 1, "0100000000000000 0161 07"},
	{"Variant(String, UInt8)", 2, "0000000000000000 01ff 01"},
	{"Dynamic", 1, "0100000000000000 01 01 06537472696e67 0000000000000000 01 0131"},
	{"JSON(a UInt8)", 1, "0000000000000000 00 00 05 0000000000000000"},
	{"QBit(BFloat16, 3)", 1, "00060101010101010104000000000000"},
}

func goldenBlock(i int) *Block {
	c := goldenColumns[i]
	return &Block{Rows: c.rows, Columns: []Column{{Name: "x", Type: c.typ, Data: fromHex(c.data)}}}
}

func TestBlockEndsWhereItShould(t *testing.T) {
	for i, golden := range goldenColumns {
		want := goldenBlock(i)
		encoded := want.AppendFormat(nil)
		blocks := 0
		for got, err := range ReadFormat(iotest.OneByteReader(bytes.NewReader(slices.Repeat(encoded, 1000)))) {
			if blocks++; err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: got %v, %v", golden.typ, got, err)
			}
		}
		if blocks != 1000 {
			t.Errorf("%s: %d blocks", golden.typ, blocks)
		}
		for cut := 1; cut < len(encoded); cut++ {
			var last error
			for _, last = range ReadFormat(bytes.NewReader(encoded[:cut])) {
			}
			if !errors.Is(last, io.ErrUnexpectedEOF) {
				t.Errorf("%s cut at %d: %v", golden.typ, cut, last)
			}
		}
	}
}

var goldenPackets = map[string]Packet{
	"01 00 0100 02ffffffff 00 01 02 0178 06537472696e67 00 016100": {Kind: Data, Block: goldenBlock(0)},
	"07 00 0101 0203000000 00 00 00":                               {Kind: Totals, Block: &Block{Columns: []Column{}, Overflows: true, Bucket: 4}},
	"03 01 02 03 04 05 8001":                                       {Kind: ProgressPacket, Progress: Progress{Rows: 1, Bytes: 2, TotalRows: 3, WroteRows: 4, WroteBytes: 5, ElapsedNs: 128}},
	"06 01 02 03 01 09 01":                                         {Kind: ProfilePacket, Profile: Profile{Rows: 1, Blocks: 2, Bytes: 3, AppliedLimit: true, RowsBeforeLimit: 9, CalculatedRowsBeforeLimit: true}},
	"02 3c000000 0d44423a3a457863657074696f6e 1144423a3a457863657074696f6e3a206e6f 00 00": {
		Kind: Exception, Exception: exception.New(exception.UnknownTable, "no"),
	},
	"05": {Kind: EndOfStream},
}

func encodePacket(t testing.TB, p Packet, compression Compression) []byte {
	l, socket := linkOver(nil, compression)
	if err := errors.Join(l.putPacket(p), l.Flush()); err != nil {
		t.Fatal(err)
	}
	return socket.recorded.Bytes()
}

func TestGoldenPackets(t *testing.T) {
	for golden, want := range goldenPackets {
		if got := encodePacket(t, want, None); !bytes.Equal(got, fromHex(golden)) {
			t.Errorf("got %x, want %s", got, golden)
		}
		for _, compression := range []Compression{None, LZ4, ZSTD} {
			want.Raw = encodePacket(t, want, compression)
			l, _ := linkOver(want.Raw, compression)
			if got, err := l.readPacket(); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v, want %+v", got, err, want)
			}
		}
	}
}

func TestClaimedSizesAllocateLittle(t *testing.T) {
	for name, c := range map[string]struct {
		block Block
		want  exception.Code
	}{
		"rows":     {Block{Rows: 1 << 30, Columns: []Column{{Type: "UInt8"}}}, 0},
		"string":   {Block{Rows: 1, Columns: []Column{{Type: "String", Data: fromHex("ffffffff03")}}}, 0},
		"bytes":    {Block{Rows: 1 << 30, Columns: []Column{{Type: "UInt64"}}}, exception.TooLargeStringSize},
		"elements": {Block{Rows: 1, Columns: []Column{{Type: "Array(UInt8)", Data: fromHex("ffffffffffffffff")}}}, exception.TooLargeArraySize},
		"depth":    {Block{Rows: 1, Columns: []Column{{Type: strings.Repeat("Array(", 5000) + "UInt8" + strings.Repeat(")", 5000)}}}, exception.TooDeepAST},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, err := range ReadFormat(bytes.NewReader(c.block.AppendFormat(nil))) {
			if err == nil || exception.CodeOf(err) != c.want {
				t.Errorf("%s: got %v, want code %d", name, err, c.want)
			}
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 2*growthAhead {
			t.Errorf("%s: %d bytes allocated", name, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestDamagedFrameIsRefused(t *testing.T) {
	packet := encodePacket(t, Packet{Kind: Data, Block: goldenBlock(0)}, LZ4)
	packet[len(packet)-1]++
	l, _ := linkOver(packet, LZ4)
	if _, err := l.readPacket(); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}

func FuzzPacket(f *testing.F) {
	for golden := range goldenPackets {
		f.Add(fromHex(golden), false)
	}
	for i := range goldenColumns {
		f.Add(encodePacket(f, Packet{Kind: Data, Block: goldenBlock(i)}, None), false)
		f.Add(encodePacket(f, Packet{Kind: Data, Block: goldenBlock(i)}, LZ4), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, compressed bool) {
		l, _ := linkOver(data, map[bool]Compression{true: LZ4}[compressed])
		p, err := l.readPacket()
		if err != nil || p.Block == nil {
			return
		}
		l, _ = linkOver(encodePacket(t, p, None), None)
		if again, err := l.readPacket(); err != nil || !reflect.DeepEqual(again.Block, p.Block) {
			t.Errorf("%v became %v, %v", p.Block, again.Block, err)
		}
	})
}

func FuzzVector(f *testing.F) {
	for _, c := range goldenColumns {
		f.Add(c.typ, uint8(c.rows), fromHex(c.data))
	}
	f.Fuzz(func(t *testing.T, typ string, rows uint8, data []byte) {
		prefix, v, err := Column{Type: typ, Data: data}.Vector(int(rows))
		if err != nil {
			return
		}
		if _, again, err := (Column{Type: typ, Data: v.Append(slices.Clone(prefix))}).Vector(int(rows)); err != nil || !reflect.DeepEqual(again, v) {
			t.Errorf("%v became %v, %v", v, again, err)
		}
	})
}

func FuzzMessage(f *testing.F) {
	var seed proto.Buffer
	proto.Query{
		ID: "id", Body: "SELECT {p:String}", Info: proto.ClientInfo{Query: proto.ClientQueryInitial, Interface: proto.InterfaceTCP},
		Settings: []proto.Setting{{Key: "limit", Value: "1"}}, Parameters: []proto.Parameter{{Key: "p", Value: `'a\'\x41\\n'`}},
	}.EncodeAware(&seed, Revision)
	f.Add(seed.Buf)
	read := func(data []byte) (Message, error) {
		c := NewClient(&tape{played: bytes.NewReader(data)})
		c.revision = Revision
		return c.Next(Limits{Query: 1 << 20, Block: 1 << 20})
	}
	if m, err := read(seed.Buf); err != nil || m.Request.Parameters["p"] != `a'A\n` {
		f.Fatalf("got %+v, %v", m.Request, err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = NewClient(&tape{played: bytes.NewReader(data)}).ReadHello()
		m, err := read(data)
		if err != nil || m.Request == nil || m.Request.Invalid != nil {
			return
		}
		l, socket := linkOver(nil, None)
		node := &Conn{link: l}
		if err := errors.Join(node.Forward(m.Request), node.Flush()); err != nil {
			t.Fatal(err)
		}
		if again, err := read(socket.recorded.Bytes()); err != nil || !reflect.DeepEqual(again.Request, m.Request) {
			t.Errorf("%+v became %+v, %v", m.Request, again.Request, err)
		}
	})
}
