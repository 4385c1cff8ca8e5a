package merge

import (
	"bytes"
	"cmp"
	"strings"

	"shardwise/internal/chhttp"
	"shardwise/shardexec"
)

// rowEnds says how the ends of a format's rows are found without parsing them.
type rowEnds int

const (
	// hidden ends cannot be found, so one shard's output must follow another's whole.
	hidden rowEnds = iota
	// atNewline ends are all the newlines, since those in values are escaped.
	atNewline
	// atBareNewline ends are the newlines outside double quotes.
	atBareNewline
)

// rowFormats are the formats whose output is a header and then rows, with nothing between or after them.
var rowFormats = map[string]rowEnds{
	"tabseparated": atNewline, "tsv": atNewline, "tskv": atNewline,
	"jsoneachrow": atNewline, "jsonlines": atNewline, "ndjson": atNewline, "jsonl": atNewline,
	"jsonstringseachrow": atNewline, "jsoncompacteachrow": atNewline, "jsoncompactstringseachrow": atNewline,
	"csv":             atBareNewline,
	"tabseparatedraw": hidden, "tsvraw": hidden, "raw": hidden, "lineasstring": hidden, "rawblob": hidden,
	"rowbinary": hidden, "native": hidden, "null": hidden,
}

// rowFormat is the client's format, if its result can be joined from the shards' own output.
type rowFormat struct {
	// name is the client's spelling, and headless that of the same format without its header.
	name, headless string
	headerRows     uint64
	ends           rowEnds
}

// formatName is empty if the client leaves the format to the node.
func (x *httpRun) formatName() string {
	setting, _ := x.run.Setting("default_format")
	return cmp.Or(x.run.Plan.Format, x.Params.Get("default_format"), setting, x.Header.Get(chhttp.HeaderFormat))
}

// showsRowsBeforeLimit reports whether the result may tell of rows that only the last stage has seen.
func (x *httpRun) showsRowsBeforeLimit() bool {
	tells := func(format string) bool {
		format = strings.ToLower(format)
		_, byRows := rowFormats[strings.TrimSuffix(strings.TrimSuffix(format, "andtypes"), "withnames")]
		return !byRows && (strings.HasPrefix(format, "json") || format == "xml" || format == "template")
	}
	counted := strings.Contains(x.run.Last().SQL, "LIMIT") || x.run.Enabled("rows_before_aggregation") ||
		shardexec.Truthy(x.run.Last().Settings["rows_before_aggregation"])
	return counted && (tells(x.formatName()) || tells(x.Header.Get(chhttp.HeaderFormat)))
}

// streamFormat returns the client's format, and whether a result in it can be joined from pieces.
func (x *httpRun) streamFormat() (rowFormat, bool) {
	run, name, inHeader := x.run, x.formatName(), x.Header.Get(chhttp.HeaderFormat)
	format := rowFormat{name: name, headless: cmp.Or(name, "TSV")}
	for rows, suffix := range []string{"withnames", "withnamesandtypes"} {
		if cut := len(name) - len(suffix); cut > 0 && strings.EqualFold(name[cut:], suffix) {
			format.headless, format.headerRows = name[:cut], uint64(rows+1)
		}
	}
	var known bool
	format.ends, known = rowFormats[strings.ToLower(format.headless)]
	_, encodable := x.encoding()
	switch {
	case !known, !encodable:
		return format, false
	case inHeader != "" && inHeader != name: // Servers differ in which of the two wins.
		return format, false
	case run.Enabled(exceptionInFormat), run.Enabled("output_format_json_array_of_rows"):
		return format, false
	}
	for _, text := range []string{"format_tsv_null_representation", "format_csv_null_representation", "format_csv_delimiter"} {
		if value, _ := run.Setting(text); strings.ContainsAny(value, "\"\n") {
			return format, false
		}
	}
	return format, true
}

// last returns the length of the whole rows with which data begins.
func (e rowEnds) last(data []byte) int {
	if e == hidden {
		return len(data)
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	if e == atNewline {
		return end
	}
	for quotes := bytes.Count(data[:end], []byte{'"'}); quotes%2 != 0; {
		previous := bytes.LastIndexByte(data[:end-1], '\n') + 1
		quotes -= bytes.Count(data[previous:end], []byte{'"'})
		end = previous
	}
	return end
}

// skip returns the length of up to so many rows at the start of data, and how many there were.
func (e rowEnds) skip(data []byte, rows uint64) (length int, found uint64) {
	for quotes := 0; found < rows; {
		line := bytes.IndexByte(data[length:], '\n') + 1
		if line == 0 {
			return len(data), found
		}
		if e == atBareNewline {
			quotes += bytes.Count(data[length:length+line], []byte{'"'})
		}
		if length += line; quotes%2 == 0 {
			found++
		}
	}
	return length, found
}

// cut applies a window to whole rows.
func (e rowEnds) cut(data []byte, w *window) []byte {
	start, skipped := e.skip(data, w.skip)
	w.skip -= skipped
	length, kept := e.skip(data[start:], w.keep)
	w.keep -= kept
	return data[start : start+length]
}
