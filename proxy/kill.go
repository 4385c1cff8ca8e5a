package proxy

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/proxy/access"
	"shardwise/proxy/activity"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// runningSQL shows the proxy's queries under the names that system.processes gives their columns.
const runningSQL = `SELECT position, query_id, user, query, current_database, query_id AS initial_query_id, user AS initial_user,
	toFloat64(seconds) AS elapsed, 1 AS is_initial_query FROM _running`

// victim is one of the proxy's queries that a KILL names.
type victim struct {
	entry *activity.Entry
	activity.Record
}

// kill answers KILL QUERY. A node judges the condition, for the proxy's queries and then for its own.
func (q *query) kill() error {
	victims, err := q.findVictims()
	if err != nil {
		return err
	}
	if len(victims) == 0 {
		return q.passThrough("it names no query of the proxy's")
	}
	q.setRoute(stage.PassThrough, "it stops queries of the proxy's")
	// The node refuses a user who may kill nothing, so it goes first.
	theirs, err := q.server.ask(q.ctx, q.backend, q.identity(), &native.Query{
		SQL:        q.statement.Prefix + "(" + q.statement.Query + "\n) AND position(query_id, " + syntax.QuoteString(shardexec.StagePrefix("")) + ") = 0" + q.statement.Suffix,
		Parameters: q.parameters,
	})
	if err != nil {
		return err
	}
	status, err := q.stop(victims)
	if err != nil {
		return err
	}
	var rows []string
	add := func(id, user, sql string) {
		rows = append(rows, fmt.Sprintf("(%s, %s, %s)", syntax.QuoteString(id), syntax.QuoteString(user), syntax.QuoteString(sql[:min(len(sql), loggedSQL)])))
	}
	for _, v := range victims {
		add(v.ID, v.User, v.SQL)
	}
	for _, row := range theirs {
		if len(row) == 4 && !slices.ContainsFunc(victims, func(v victim) bool { return v.ID == row[1] }) {
			add(row[1], row[2], row[3])
		}
	}
	return q.relay("SELECT '" + status + "' AS kill_status, killed.1 AS query_id, killed.2 AS user, killed.3 AS query FROM (SELECT arrayJoin([" +
		strings.Join(rows, ", ") + "]) AS killed)" + formatClause(q.statement))
}

// stop cancels the queries as the KILL's mode says, and returns the status that a server would show.
func (q *query) stop(victims []victim) (status string, err error) {
	mode := strings.ToUpper(strings.TrimSpace(q.statement.Suffix))
	if mode == "TEST" {
		return "unknown_status", nil
	}
	var entries []*activity.Entry
	for _, v := range victims {
		v.entry.Cancel(errCancelled)
		entries = append(entries, v.entry)
	}
	if mode == "SYNC" {
		return "finished", activity.Wait(q.ctx, entries)
	}
	return "waiting", nil
}

func (q *query) findVictims() ([]victim, error) {
	if q.statement.Query == "" {
		return nil, nil
	}
	if err := q.signInToNodes(); err != nil {
		return nil, err
	}
	anyone, err := q.account.Has(q.ctx, "KILL QUERY ON *.*")
	if err != nil {
		return nil, err
	}
	var candidates []victim
	var table [][]string
	for _, entry := range q.server.queries.Entries() {
		// A name and a grant are one cluster's. On another, only the same password shows the same client.
		r := entry.Record()
		here := r.Cluster == q.backend.Name()
		own := r.User == q.client.name && (here || entry.Password.Matches(q.client.password))
		if entry == q.entry || !own && (!here || !anyone) {
			continue
		}
		if !own {
			r.SQL = syntax.Redact(r.SQL, activity.MaxSQL)
		}
		table = append(table, []string{strconv.Itoa(len(candidates)), r.ID, r.User, r.SQL, r.Database, fmt.Sprint(r.Elapsed.Seconds())})
		candidates = append(candidates, victim{entry, r})
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	running := native.Table{Name: "_running", Blocks: []*native.Block{
		stringBlock([]string{"position", "query_id", "user", "query", "current_database", "seconds"}, table),
	}}
	lines, err := access.List(q.ctx, func(ctx context.Context, sql string) ([][]string, error) {
		return q.server.ask(ctx, q.backend, q.identity(), &native.Query{SQL: sql, Parameters: q.parameters, Tables: []native.Table{running}})
	}, "groupArray([position])", "FROM ("+runningSQL+") WHERE ("+q.statement.Query+"\n)")
	if code := exception.CodeOf(err); code == exception.UnknownIdentifier || code == exception.SyntaxError {
		// The condition is wrong, or asks what only a node knows.
		return nil, nil
	}
	var victims []victim
	for _, position := range access.Column(lines) {
		if i, err := strconv.Atoi(position); err == nil && i >= 0 && i < len(candidates) {
			victims = append(victims, candidates[i])
		}
	}
	return victims, err
}

func stringBlock(names []string, rows [][]string) *native.Block {
	block := &native.Block{Rows: len(rows)}
	for i, name := range names {
		var data []byte
		for _, row := range rows {
			data = append(binary.AppendUvarint(data, uint64(len(row[i]))), row[i]...)
		}
		block.Columns = append(block.Columns, native.Column{Name: name, Type: "String", Data: data})
	}
	return block
}

// claimID does for a staged query what a server does for two queries of one id, since the stages have ids of their own.
func (s *staging) claimID() error {
	for _, entry := range s.server.queries.Earlier(s.entry) {
		if entry.Record().User != s.client.name || !shardexec.Truthy(s.setting("replace_running_query")) {
			return exception.New(exception.QueryIDInUse, fmt.Sprintf("Query with id = %s is already running", s.id))
		}
		entry.Cancel(errCancelled)
	}
	return nil
}
