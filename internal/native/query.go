package native

import (
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	"shardwise/internal/exception"
)

const (
	clientName = "shardwise"
	// Servers keep old behaviour for clients of old versions, so the proxy names a current one.
	clientMajor, clientMinor = 26, 7
)

// Setting is one setting of a query. A server ignores an unknown one unless it is Important.
type Setting struct {
	Name, Value string
	Flags       SettingFlags
}

// Plain undoes AsLiterals. Typed is true for a literal other than a string, which stays as it is.
func (s Setting) Plain() (value string, typed bool) {
	if s.Flags&Custom != 0 && strings.HasPrefix(s.Value, "'") {
		return unquote(s.Value), false
	}
	return s.Value, s.Flags&Custom != 0
}

// SettingFlags qualify a setting.
type SettingFlags uint64

// The flags of a setting.
const (
	Important SettingFlags = 1 << iota
	// Custom marks a setting that is not built in. Its Value is a quoted or typed literal.
	Custom
)

// SettingsOf lists settings in the order of their names. As over HTTP, an unknown one is an error.
func SettingsOf(values map[string]string) []Setting {
	settings := make([]Setting, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		settings = append(settings, Setting{Name: name, Value: values[name], Flags: Important})
	}
	return settings
}

// AsLiterals spells plain values as strings. A node then reads them as it reads a URL's,
// and takes a custom setting, which it would otherwise refuse as unknown.
func AsLiterals(settings []Setting) []Setting {
	literals := slices.Clone(settings)
	for i, setting := range settings {
		if setting.Flags&Custom == 0 {
			literals[i].Value, literals[i].Flags = quote(setting.Value), setting.Flags|Custom
		}
	}
	return literals
}

// Table is an external table. A block of no rows makes an empty one.
type Table struct {
	Name   string
	Blocks []*Block
}

// Query is a statement and all that is sent with it.
type Query struct {
	// Transient promises that Do's caller keeps no packet's bytes, so that their memory can be used again.
	Transient bool

	ID, SQL, QuotaKey string
	Settings          []Setting
	// Parameters are the values of {name:Type}, spelled as in HTTP's param_name.
	Parameters map[string]string
	Tables     []Table
	// Scalars are the values of subqueries that another server has worked out.
	Scalars []Table
	// Feed, if set, streams more blocks of external tables.
	Feed func(send func(table string, b *Block) error) error
}

// putQuery queues a Query packet. info is the encoded description of the client.
func (l *link) putQuery(q *Query, info []byte, stage proto.Stage) error {
	if len(q.Parameters) > 0 && !l.has(proto.FeatureParameters) {
		return exception.New(exception.NotImplemented, "The server is too old for query parameters over the native protocol")
	}
	out := &l.out
	proto.ClientCodeQuery.Encode(out)
	out.PutString(q.ID)
	if out.PutRaw(info); info == nil {
		proto.ClientInfo{
			Query: proto.ClientQueryInitial, Interface: proto.InterfaceTCP, InitialAddress: "0.0.0.0:0", QuotaKey: q.QuotaKey,
			ClientName: clientName, Major: clientMajor, Minor: clientMinor, ProtocolVersion: l.revision,
		}.EncodeAware(out, l.revision)
	}
	for _, s := range q.Settings {
		s.encode(out)
	}
	out.PutString("")
	if l.has(proto.FeatureInterServerSecret) {
		out.PutString("")
	}
	out.PutUVarInt(uint64(stage))
	out.PutBool(l.compression != None)
	out.PutString(q.SQL)
	if l.has(proto.FeatureParameters) {
		for _, name := range slices.Sorted(maps.Keys(q.Parameters)) {
			Setting{Name: name, Value: quote(q.Parameters[name]), Flags: Custom}.encode(out)
		}
		out.PutString("")
	}
	return nil
}

// encode leaves out a setting with no name, which would end the list early.
func (s Setting) encode(out *proto.Buffer) {
	if s.Name != "" {
		out.PutString(s.Name)
		out.PutUVarInt(uint64(s.Flags))
		out.PutString(s.Value)
	}
}
