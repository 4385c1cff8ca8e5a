package native

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"shardwise/internal/exception"
)

const (
	// maxHello bounds what is read before a client has logged in.
	maxHello = 64 << 10
	// maxSettings bounds the settings of a query, and its parameters.
	maxSettings = 1 << 16
)

// ErrHTTP reports that a connection began like an HTTP request.
var ErrHTTP = errors.New("an HTTP request was sent to the native port")

// MessageKind is the code of a packet from a client.
type MessageKind = proto.ClientCode

// The packets that a client sends once it has logged in.
const (
	QueryMessage        = proto.ClientCodeQuery
	DataMessage         = proto.ClientCodeData
	CancelMessage       = proto.ClientCodeCancel
	PingMessage         = proto.ClientCodePing
	TablesStatusMessage = proto.ClientTablesStatusRequest
	// ScalarMessage carries a subquery's value from another server.
	ScalarMessage MessageKind = 7
)

// Message is one packet from a client. Kind says which fields are set.
type Message struct {
	Kind    MessageKind
	Request *Request
	// Table and Block are set for data and scalars. A block of no columns ends a run of them.
	Table string
	Block *Block
	// Raw is the packet as it was received.
	Raw []byte
}

// Client is the server's end of a connection.
type Client struct {
	*link
	Hello proto.ClientHello
	// compressedIn belongs to the goroutine that reads.
	compressedIn bool
}

// NewClient takes over a socket that was just accepted.
func NewClient(socket net.Conn) *Client {
	c := &Client{link: newLink(socket)}
	c.in.limit = maxHello
	return c
}

// ReadHello reads the client's first packet into Hello.
func (c *Client) ReadHello() error {
	r := c.in
	switch first := r.byte(); {
	case r.err != nil:
		return r.err
	case first == 'G' || first == 'P':
		return ErrHTTP
	case MessageKind(first) != proto.ClientCodeHello:
		return exception.New(exception.UnexpectedPacket, "Unexpected packet from client: expected Hello. Check the port, and whether it uses TLS")
	}
	c.Hello = proto.ClientHello{
		Name: r.string(), Major: r.int(), Minor: r.int(), ProtocolVersion: r.int(),
		Database: r.string(), User: r.string(), Password: r.string(),
	}
	c.revision = min(c.Hello.ProtocolVersion, Revision)
	if r.err == nil && c.revision < MinRevision {
		return exception.New(exception.NotImplemented, fmt.Sprintf(
			"This client speaks revision %d of the native protocol, and %d (ClickHouse 20.1) is the oldest supported. Upgrade it, or use HTTP",
			c.revision, MinRevision))
	}
	return r.err
}

// Greet answers the hello as the node behind home would, and returns the client's quota key.
func (c *Client) Greet(home *Conn) (quotaKey string, err error) {
	server := home.Server()
	server.Revision = min(server.Revision, Revision)
	c.revision = min(c.revision, server.Revision)
	server.EncodeAware(&c.out, c.revision)
	if err := c.Flush(); err != nil || !c.has(proto.FeatureAddendum) {
		return "", err
	}
	c.in.begin()
	quotaKey = c.in.string()
	return quotaKey, c.in.err
}

// Limits bound one message from a client.
type Limits struct {
	// Query bounds the bytes of a query with its settings, and Block those of a block, compressed or not.
	Query, Block int
	// Stall bounds each wait once the message has begun.
	Stall time.Duration
}

// Next waits for a message, and reads it. With ErrOpaque its Kind and Table are still set.
func (c *Client) Next(limits Limits) (Message, error) {
	r := c.in
	r.begin()
	r.limit, c.readStall = min(limits.Query, maxPacket), 0
	_ = c.socket.SetReadDeadline(time.Time{})
	m := Message{Kind: MessageKind(r.byte())}
	c.readStall = limits.Stall
	switch m.Kind {
	case QueryMessage:
		m.Request = c.readRequest()
		c.compressedIn = m.Request.Compression != None
	case DataMessage, ScalarMessage:
		r.limit = min(limits.Block, maxPacket)
		c.frames.limit = r.limit
		m.Table, m.Block = c.readBlock(c.compressedIn)
	case TablesStatusMessage:
		r.skipStrings(2 * r.bounded(r.uvarint(), maxSettings, "tables"))
	case CancelMessage, PingMessage:
	default:
		r.fail(exception.New(exception.UnknownPacketFromClient, fmt.Sprintf("Unknown packet %d from client", m.Kind)))
	}
	m.Raw = r.since(0)
	if m.EndsData() {
		c.rest()
	}
	return m, r.err
}

// EndsData reports whether the message ends the external tables, or the rows of an INSERT.
func (m Message) EndsData() bool {
	return m.Kind == DataMessage && m.Block != nil && len(m.Block.Columns) == 0
}

// Answer says which request the packets that follow belong to.
func (c *Client) Answer(request *Request) { c.compression = request.Compression }

// Send queues a packet, encoded from its fields.
func (c *Client) Send(p Packet) error { return c.putPacket(p) }

// Request is a query as a client sent it. Its external tables follow as messages.
type Request struct {
	Query
	Compression Compression
	// Partial is true if another server asks for an unfinished result, to merge with others.
	Partial bool
	// Invalid, if set, is the answer to give. The connection can still be used.
	Invalid *exception.Error

	stage proto.Stage
	// info is the client's description of itself, as encoded.
	info []byte
}

func (c *Client) readRequest() *Request {
	r := c.in
	q := &Request{Query: Query{ID: r.string()}}
	from := r.offset()
	q.QuotaKey = c.readClientInfo()
	q.info = r.since(from)
	q.Settings = readSettings(r)
	if c.has(proto.FeatureInterServerSecret) {
		r.skipStrings(1)
	}
	q.stage = proto.Stage(r.byte())
	q.Partial = q.stage != proto.StageComplete
	if r.bool() {
		q.Compression = LZ4
		for _, s := range q.Settings {
			if s.Name == "network_compression_method" && strings.EqualFold(s.Value, "zstd") {
				q.Compression = ZSTD
			}
		}
	}
	q.SQL = r.string()
	if c.has(proto.FeatureParameters) {
		q.Parameters = map[string]string{}
		for _, p := range readSettings(r) {
			if p.Flags&Custom != 0 && (!strings.HasPrefix(p.Value, "'") || quotedLength(p.Value) != len(p.Value)) {
				q.Invalid = cmp.Or(q.Invalid, exception.New(exception.BadArguments, fmt.Sprintf("The value of query parameter %.100q is not one quoted string", p.Name)))
			}
			q.Parameters[p.Name] = unquote(p.Value)
		}
	}
	return q
}

// readClientInfo passes a client's description of itself, and returns the quota key in it.
func (c *Client) readClientInfo() (quotaKey string) {
	r := c.in
	if proto.ClientQueryKind(r.byte()) == proto.ClientQueryNone {
		return ""
	}
	r.skipStrings(3) // the first query's user, id and address
	if c.has(proto.FeatureQueryStartTime) {
		r.uint64()
	}
	origin := proto.Interface(r.byte())
	switch origin {
	case proto.InterfaceTCP:
		r.skipStrings(3) // the system user, host and program
		r.skipNumbers(3) // its version and revision
	case proto.InterfaceHTTP:
		r.byte()         // the method
		r.skipStrings(1) // the user agent
		for _, header := range []proto.Feature{proto.FeatureXForwardedForInClientInfo, proto.FeatureRefererInClientInfo} {
			if c.has(header) {
				r.skipStrings(1)
			}
		}
	}
	quotaKey = r.string()
	if c.has(proto.FeatureDistributedDepth) {
		r.skipNumbers(1)
	}
	if origin == proto.InterfaceTCP {
		r.skipNumbers(1) // the patch version
	}
	if c.has(proto.FeatureOpenTelemetry) && r.bool() {
		r.take(16 + 8)   // the trace and the span
		r.skipStrings(1) // the trace's state
		r.byte()         // its flags
	}
	if c.has(proto.FeatureParallelReplicas) {
		r.skipNumbers(3)
	}
	return quotaKey
}

func readSettings(r *reader) []Setting {
	var settings []Setting
	for name := r.string(); name != ""; name = r.string() {
		settings = append(settings, Setting{Name: name, Flags: SettingFlags(r.uvarint()), Value: r.string()})
		r.bounded(uint64(len(settings)), maxSettings, "settings")
	}
	return settings
}

// Forward queues a client's request on a connection of the client's revision, so
// that packets can then pass both ways as they are. It sends no external tables.
func (c *Conn) Forward(request *Request) error {
	c.compression = request.Compression
	return c.putQuery(&request.Query, request.info, request.stage)
}
