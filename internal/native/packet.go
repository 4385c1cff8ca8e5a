package native

import (
	"fmt"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"shardwise/internal/exception"
)

// PacketKind is the code of a packet from a server.
type PacketKind = proto.ServerCode

// The packets that a server sends.
const (
	Data           = proto.ServerCodeData
	Exception      = proto.ServerCodeException
	ProgressPacket = proto.ServerCodeProgress
	Pong           = proto.ServerCodePong
	EndOfStream    = proto.ServerCodeEndOfStream
	ProfilePacket  = proto.ServerCodeProfile
	Totals         = proto.ServerCodeTotals
	Extremes       = proto.ServerCodeExtremes
	TablesStatus   = proto.ServerCodeTablesStatus
	Log            = proto.ServerCodeLog
	TableColumns   = proto.ServerCodeTableColumns
	ProfileEvents  = proto.ServerProfileEvents
)

type (
	// Progress is the work done since the last such packet.
	Progress = proto.Progress
	// Profile sums up a result.
	Profile = proto.Profile
	// ServerHello is a server's name, version and time zone.
	ServerHello = proto.ServerHello
)

// Packet is one packet from a server. Kind says which fields are set.
type Packet struct {
	Kind PacketKind
	// Block is set for Data, Totals, Extremes, Log and ProfileEvents.
	Block     *Block
	Progress  Progress
	Profile   Profile
	Exception *exception.Error
	// Raw is the packet as it was received.
	Raw []byte
}

// compressible is false for the blocks that are never compressed.
func compressible(kind PacketKind) bool { return kind != Log && kind != ProfileEvents }

func (l *link) readPacket() (Packet, error) {
	r := l.in
	r.begin()
	p := Packet{Kind: PacketKind(r.byte())}
	switch p.Kind {
	case Data, Totals, Extremes, Log, ProfileEvents:
		_, p.Block = l.readBlock(l.compression != None && compressible(p.Kind))
	case Exception:
		p.Exception = readException(r)
	case ProgressPacket:
		p.Progress = Progress{Rows: r.uvarint(), Bytes: r.uvarint(), TotalRows: r.uvarint(), WroteRows: r.uvarint(), WroteBytes: r.uvarint()}
		if l.has(proto.FeatureServerQueryTimeInProgress) {
			p.Progress.ElapsedNs = r.uvarint()
		}
	case ProfilePacket:
		p.Profile = Profile{
			Rows: r.uvarint(), Blocks: r.uvarint(), Bytes: r.uvarint(),
			AppliedLimit: r.bool(), RowsBeforeLimit: r.uvarint(), CalculatedRowsBeforeLimit: r.bool(),
		}
	case TableColumns:
		r.skipStrings(2)
	case TablesStatus:
		for n := r.int(); n > 0 && r.err == nil; n-- {
			r.skipStrings(2)
			if replicated := r.bool(); replicated {
				r.uvarint() // its delay
			}
		}
	case Pong, EndOfStream:
	default:
		r.fail(exception.New(exception.UnknownPacketFromServer, fmt.Sprintf("Unknown packet %d from the server", p.Kind)))
	}
	if r.err != nil {
		return Packet{}, r.err
	}
	p.Raw = r.since(0)
	return p, nil
}

// putPacket queues a packet from its fields, or from Raw if it has none.
func (l *link) putPacket(p Packet) error {
	switch p.Kind {
	case Data, Totals, Extremes, Log, ProfileEvents:
		if p.Kind == ProfileEvents && !l.has(proto.FeatureProfileEvents) {
			return nil
		}
		p.Kind.Encode(&l.out)
		if !compressible(p.Kind) {
			return l.putBlock("", p.Block, None)
		}
		return l.putBlock("", p.Block, l.compression)
	case Exception:
		p.Kind.Encode(&l.out)
		putException(&l.out, p.Exception)
	case ProgressPacket:
		p.Kind.Encode(&l.out)
		p.Progress.EncodeAware(&l.out, l.revision)
	case ProfilePacket:
		p.Profile.EncodeAware(&l.out, l.revision)
	case Pong, EndOfStream:
		p.Kind.Encode(&l.out)
	default:
		l.putShared(p.Raw)
	}
	return l.flushIfFull()
}

const exceptionClass = "DB::Exception"

func readException(r *reader) *exception.Error {
	code, class, message := int32(r.fixed(4)), r.string(), r.string()
	r.skipStrings(1) // the stack trace
	r.bool()         // whether another is nested, which no server sets
	e := exception.New(exception.Code(code), strings.TrimPrefix(message, class+": "))
	if e.Name == "" && proto.Error(code).IsAError() {
		e.Name = proto.Error(code).String()
	}
	return e
}

func putException(out *proto.Buffer, e *exception.Error) {
	message := exceptionClass + ": " + e.Message
	if e.Node != "" {
		message = exceptionClass + ": Received from " + e.Node + ". " + message
	}
	(&proto.Exception{Code: proto.Error(e.Code), Name: exceptionClass, Message: message}).EncodeAware(out, Revision)
}
