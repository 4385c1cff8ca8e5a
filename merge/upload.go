package merge

import (
	"fmt"
	"io"
	"math"
	"mime/multipart"
	"strconv"
	"strings"

	"shardwise/internal/chhttp"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/syntax"
)

const (
	partLimitSetting = "http_max_multipart_form_data_size"
	serverPartLimit  = 1 << 30
	// A server refuses a form field past 128 KiB, but joins all those that are named "query".
	queryFieldSize = 64 << 10
)

// partLimit is the size at which a node stops reading one part, perhaps without a word.
func (x *httpRun) partLimit() int {
	// A node takes this setting from the profile alone, so a larger value in a request counts for nothing.
	limit, err := strconv.Atoi(x.run.Effective[partLimitSetting])
	if err != nil || limit <= 0 {
		limit = math.MaxInt
	}
	return min(limit, serverPartLimit)
}

// upload is a query and its tables as the body of a request.
type upload struct {
	query     *native.Query
	external  []ExternalPart
	partLimit int

	form *multipart.Writer
	// part is open for the table that has had so many bytes written to it.
	part    io.Writer
	table   string
	written int
	buffer  []byte
}

func (u upload) attach(request *chhttp.Request) {
	if u.query.Feed == nil && len(u.external) == 0 {
		request.Body = []byte(u.query.SQL)
		return
	}
	blank := multipart.NewWriter(io.Discard)
	request.Header.Set("Content-Type", blank.FormDataContentType())
	request.Stream = func(body io.Writer) error {
		u.form = multipart.NewWriter(body)
		if err := u.form.SetBoundary(blank.Boundary()); err != nil {
			return err
		}
		return u.write()
	}
}

// write sends the query last, so that a body which breaks off runs nothing.
func (u *upload) write() error {
	for _, table := range u.external {
		part, err := u.form.CreateFormFile(table.Name, table.Filename)
		if err != nil {
			return err
		}
		if _, err := io.Copy(part, table.Open()); err != nil {
			return err
		}
	}
	if u.query.Feed != nil {
		if err := u.query.Feed(u.writeBlock); err != nil {
			return err
		}
	}
	for sql := u.query.SQL; sql != ""; {
		size := min(len(sql), queryFieldSize)
		if err := u.form.WriteField("query", sql[:size]); err != nil {
			return err
		}
		sql = sql[size:]
	}
	return u.form.Close()
}

// writeBlock starts another part before one would reach the limit. A node adds parts of one name together.
func (u *upload) writeBlock(table string, block *native.Block) error {
	u.buffer = u.buffer[:0]
	if block.Rows > 0 {
		u.buffer = block.AppendFormat(u.buffer)
	}
	if len(u.buffer) >= u.partLimit {
		return u.writeHalves(table, block)
	}
	if table != u.table {
		if err := u.form.WriteField(table+"_format", "Native"); err != nil {
			return err
		}
		if err := u.form.WriteField(table+"_structure", structureOf(block)); err != nil {
			return err
		}
	}
	if table != u.table || u.written+len(u.buffer) >= u.partLimit {
		part, err := u.form.CreateFormFile(table, table)
		if err != nil {
			return err
		}
		u.part, u.table, u.written = part, table, 0
	}
	u.written += len(u.buffer)
	_, err := u.part.Write(u.buffer)
	return err
}

func (u *upload) writeHalves(table string, block *native.Block) error {
	if block.Rows == 1 {
		message := fmt.Sprintf("A row of %d bytes cannot be handed to a node whose %s is %d", len(u.buffer), partLimitSetting, u.partLimit)
		return exception.New(exception.BadArguments, message)
	}
	indexed, err := native.Index(block)
	if err != nil {
		return err
	}
	for _, half := range []native.Span{{End: block.Rows / 2}, {Start: block.Rows / 2, End: block.Rows}} {
		if err := u.writeBlock(table, native.Pick([]*native.Indexed{indexed}, []native.Span{half}, len(block.Columns))); err != nil {
			return err
		}
	}
	return nil
}

func structureOf(block *native.Block) string {
	columns := make([]string, len(block.Columns))
	for i, column := range block.Columns {
		columns[i] = syntax.QuoteIdent(column.Name) + " " + column.Type
	}
	return strings.Join(columns, ", ")
}
