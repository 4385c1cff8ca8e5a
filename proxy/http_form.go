package proxy

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"os"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/merge"
	"shardwise/rewrite/syntax"
)

const (
	// formMemory is how much of a form's tables is held in memory. The rest goes to the spill directory.
	formMemory   = 1 << 20
	maxFormParts = 10_000
	// A server refuses a form field past 128 KiB, but joins all those that are named "query".
	queryFieldSize = 64 << 10
)

// form is a multipart body: the client's external tables, which a plan may need more than once, and fields about them.
type form struct {
	fields [][2]string
	tables []formTable

	directory string
	memory    []byte
	file      *os.File
	size      int64
}

type formTable struct {
	name, filename string
	header         textproto.MIMEHeader
	offset, length int64
}

func (x *httpExchange) isMultipart() bool {
	return bytes.HasPrefix(x.request.Header.ContentType(), []byte("multipart/form-data"))
}

// readForm reads the whole body, since its fields may hold the statement and its parameters.
func (x *httpExchange) readForm() (err error) {
	cfg, q := x.server.Config(), &x.query
	x.form = &form{directory: cfg.Spill.Directory}
	limited := &io.LimitedReader{R: &x.body, N: int64(cfg.Limits.MaxPacketSize)}
	parts := multipart.NewReader(limited, string(x.request.Header.MultipartFormBoundary()))
	room, text := int64(cfg.Limits.MaxQuerySize), []byte(x.inURL)
	for count := 0; ; count++ {
		part, err := parts.NextRawPart()
		if err == io.EOF {
			break
		}
		var value []byte
		if err == nil {
			value, err = x.form.take(part, room)
		}
		switch room -= int64(len(value)); {
		case limited.N == 0 || count == maxFormParts:
			return exception.New(exception.LimitExceeded, fmt.Sprintf(
				"A form may have %d parts and %d bytes (limits.max_packet_size)", maxFormParts, cfg.Limits.MaxPacketSize))
		case err != nil:
			return exception.New(exception.BadArguments, "The multipart body cannot be read: "+err.Error())
		case room < 0:
			return tooLong(int(cfg.Limits.MaxQuerySize))
		case value == nil:
		case part.FormName() == "query":
			text = append(text, value...)
		default:
			x.form.fields = append(x.form.fields, [2]string{part.FormName(), string(value)})
			x.readField(part.FormName(), string(value))
		}
	}
	if _, err := io.Copy(io.Discard, limited); err != nil {
		return err
	}
	q.text, q.external = string(text), x.form.names
	q.statement, err = syntax.Scan(q.text)
	return err
}

// readField takes what a server takes from a form: parameters, and the descriptions of tables.
func (x *httpExchange) readField(name, value string) {
	if describesTable(name) || bytes.HasPrefix([]byte(name), []byte(parameterPrefix)) {
		x.readParam(name, value)
	}
}

// take keeps a table, or returns a field's value, cut a byte past room.
func (f *form) take(part *multipart.Part, room int64) (value []byte, err error) {
	_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	filename, isTable := disposition["filename"]
	if !isTable {
		return io.ReadAll(io.LimitReader(part, room+1))
	}
	table := formTable{name: part.FormName(), filename: filename, header: part.Header, offset: f.size}
	table.length, err = io.Copy(f, part)
	f.tables = append(f.tables, table)
	return nil, err
}

func (f *form) Write(p []byte) (n int, err error) {
	if f.size += int64(len(p)); f.size <= formMemory {
		f.memory = append(f.memory, p...)
		return len(p), nil
	}
	if f.file == nil {
		if f.file, err = os.CreateTemp(f.directory, "shardwise-form-"); err != nil {
			return 0, err
		}
		// Without a name, the file cannot outlive the process.
		if err := os.Remove(f.file.Name()); err != nil {
			return 0, err
		}
		if _, err := f.file.Write(f.memory); err != nil {
			return 0, err
		}
		f.memory = nil
	}
	return f.file.Write(p)
}

func (f *form) close() {
	if f != nil && f.file != nil {
		_ = f.file.Close()
	}
}

func (f *form) open(table formTable) io.Reader {
	if f.file != nil {
		return io.NewSectionReader(f.file, table.offset, table.length)
	}
	return bytes.NewReader(f.memory[table.offset:][:table.length])
}

func (f *form) names() (names []string, _ error) {
	for _, table := range f.tables {
		names = append(names, table.name)
	}
	return names, nil
}

func (f *form) parts() (parts []merge.ExternalPart) {
	if f == nil {
		return nil
	}
	for _, table := range f.tables {
		parts = append(parts, merge.ExternalPart{Name: table.name, Filename: table.filename, Open: func() io.Reader { return f.open(table) }})
	}
	return parts
}

// attach sends the statement last, so that a body which breaks off runs nothing.
func (f *form) attach(request *chhttp.Request, sql string) {
	blank := multipart.NewWriter(io.Discard)
	request.Header.Add("Content-Type", blank.FormDataContentType())
	request.Stream = func(body io.Writer) error {
		out := multipart.NewWriter(body)
		if err := out.SetBoundary(blank.Boundary()); err != nil {
			return err
		}
		for _, field := range f.fields {
			if err := out.WriteField(field[0], field[1]); err != nil {
				return err
			}
		}
		for _, table := range f.tables {
			part, err := out.CreatePart(table.header)
			if err != nil {
				return err
			}
			if _, err := io.Copy(part, f.open(table)); err != nil {
				return err
			}
		}
		for rest := sql; rest != ""; rest = rest[min(len(rest), queryFieldSize):] {
			if err := out.WriteField("query", rest[:min(len(rest), queryFieldSize)]); err != nil {
				return err
			}
		}
		return out.Close()
	}
}
