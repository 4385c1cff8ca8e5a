package merge

import (
	"context"
	"net/url"
	"strconv"

	"shardwise/internal/chhttp"
	"shardwise/internal/native"
)

// exactRevision is the first at which the Native format keeps time zones and LowCardinality.
const exactRevision = 54405

// inSession runs an inner stage in the client's HTTP session, where its temporary tables are.
func (x *httpRun) inSession(ctx context.Context, query *native.Query, on func(native.Packet) error) error {
	params := url.Values{}
	for name, values := range x.Params {
		if x.belongsToSession(name) && name != "close_session" {
			params[name] = values
		}
	}
	send := func(sql string) (*chhttp.Request, error) {
		sent := *query
		sent.SQL = sql
		return x.request(ctx, x.run.Home, &sent, true, params, nil)
	}
	request, err := send(query.SQL + "\nFORMAT Native")
	if err != nil {
		return err
	}
	request.Params = chhttp.AppendParam(request.Params, "client_protocol_version", strconv.Itoa(exactRevision))
	// The node then reports any failure in the status, and has let go of the session by the end of the body.
	request.Params = chhttp.AppendParam(request.Params, "wait_end_of_query", "1")
	if blocks, err := x.readBlocks(ctx, request, on); err != nil || blocks > 0 {
		return err
	}

	// The format says nothing at all of a result with no rows.
	if request, err = send("DESCRIBE (" + query.SQL + "\n)"); err != nil {
		return err
	}
	rows, err := x.Client.Rows(ctx, request)
	if err != nil {
		return err
	}
	header := &native.Block{}
	for _, row := range rows {
		header.Columns = append(header.Columns, native.Column{Name: row[0], Type: row[1]})
	}
	return on(native.Packet{Kind: native.Data, Block: header})
}

func (x *httpRun) readBlocks(ctx context.Context, request *chhttp.Request, on func(native.Packet) error) (blocks int, err error) {
	response, err := x.Client.Do(ctx, request)
	if err != nil {
		return 0, err
	}
	if failed(response) {
		return 0, x.refusal(response, false)
	}
	defer func() { _ = response.Body.Close() }()
	for block, err := range native.ReadFormatAt(response.Body, exactRevision) {
		if err == nil {
			err = on(native.Packet{Kind: native.Data, Block: block})
		}
		if err != nil {
			return blocks, err
		}
		blocks++
	}
	return blocks, nil
}
