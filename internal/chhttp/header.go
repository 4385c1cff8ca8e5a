package chhttp

import (
	"bytes"
	"iter"
	"slices"
)

// The headers that ClickHouse defines and the proxy reads or writes.
const (
	HeaderExceptionCode = "X-ClickHouse-Exception-Code"
	HeaderExceptionTag  = "X-ClickHouse-Exception-Tag"
	HeaderFormat        = "X-ClickHouse-Format"
	HeaderProgress      = "X-ClickHouse-Progress"
	HeaderQueryID       = "X-ClickHouse-Query-Id"
	HeaderSummary       = "X-ClickHouse-Summary"
)

// Header is header lines as they are on the wire, each ended by CRLF, so that
// relaying them keeps their order and spelling and costs one copy.
type Header []byte

// All yields each line's name and value.
func (h Header) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for line := range bytes.Lines(h) {
			if !yield(splitLine(line)) {
				return
			}
		}
	}
}

// Get returns the first value of a name, or "".
func (h Header) Get(name string) string {
	for key, value := range h.All() {
		if Named(key, name) {
			return string(value)
		}
	}
	return ""
}

// Add appends a line. Control characters in the value become spaces, so it cannot start another line.
func (h *Header) Add(name, value string) {
	line := append(append(*h, name...), ": "...)
	for i := range len(value) {
		line = append(line, max(value[i], ' '))
	}
	*h = append(line, "\r\n"...)
}

// Set replaces all lines of a name with one.
func (h *Header) Set(name, value string) {
	h.Del(name)
	h.Add(name, value)
}

// Del removes all lines of a name.
func (h *Header) Del(name string) {
	kept := (*h)[:0]
	for line := range bytes.Lines(*h) {
		if key, _ := splitLine(line); !Named(key, name) {
			kept = append(kept, line...)
		}
	}
	*h = kept
}

// Named reports whether a header's name is one of the given ones, in any case.
func Named(key []byte, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return len(key) == len(name) && bytes.EqualFold(key, []byte(name))
	})
}

func splitLine(line []byte) (name, value []byte) {
	name, value, _ = bytes.Cut(line, []byte(":"))
	return name, bytes.TrimSpace(value)
}
