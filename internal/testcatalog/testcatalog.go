// Package testcatalog shows one real node to the tests of the planner's parts, with no proxy between.
package testcatalog

import (
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"shardwise/internal/exception"
	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// Server is a catalog.Server on a node's HTTP interface.
type Server struct {
	URL    string
	Params url.Values
	// Described lists the subjects of Describe so far.
	Described []string
}

var refusal = regexp.MustCompile(`(?s)Code: (\d+)\. DB::Exception: (.*?)\.? \((\w+)\) \(version`)

// Query returns a statement's output. A refusal is an *exception.Error.
func (s *Server) Query(ctx context.Context, sql, format string) (string, error) {
	params := url.Values{"default_format": {format}, "print_pretty_type_names": {"0"}, "wait_end_of_query": {"1"}, "http_write_exception_in_output_format": {"0"}}
	for name, values := range s.Params {
		params[name] = values
	}
	response, err := testcluster.Post(ctx, s.URL, sql, params)
	if parts := refusal.FindStringSubmatch(response.Body); err != nil && parts != nil {
		code, _ := strconv.ParseInt(parts[1], 10, 32)
		return "", &exception.Error{Code: exception.Code(code), Message: parts[2], Name: parts[3]}
	}
	return response.Body, err
}

func (s *Server) rows(ctx context.Context, sql string) ([][]string, error) {
	text, err := s.Query(ctx, sql, "JSONCompactStringsEachRow")
	var rows [][]string
	for decoder := json.NewDecoder(strings.NewReader(text)); err == nil && decoder.More(); {
		var row []string
		err = decoder.Decode(&row)
		rows = append(rows, row)
	}
	return rows, err
}

// Normalize implements catalog.Server.
func (s *Server) Normalize(ctx context.Context, sql string) (string, error) {
	return s.Query(ctx, "SELECT formatQuerySingleLine("+syntax.QuoteString(sql)+")", "RawBLOB")
}

// Describe implements catalog.Server.
func (s *Server) Describe(ctx context.Context, subject string) ([]catalog.Column, error) {
	s.Described = append(s.Described, subject)
	rows, err := s.rows(ctx, "DESCRIBE "+subject)
	var columns []catalog.Column
	for _, row := range rows {
		columns = append(columns, catalog.Column{Name: row[0], Type: row[1], Default: row[2]})
	}
	return columns, err
}

// Catalog lists the tables of the server's database. x_all is sharded over x_local, and nothing is proved.
func (s *Server) Catalog(ctx context.Context, weights []int) (*catalog.Catalog, error) {
	rows, err := s.rows(ctx, `SELECT t.database, t.name, t.engine, t.as_select, c.name, c.type, c.default_kind
		FROM system.tables AS t LEFT JOIN system.columns AS c ON c.database = t.database AND c.table = t.name
		WHERE t.database = currentDatabase() ORDER BY c.position`)
	out := &catalog.Catalog{Weights: weights, Tables: map[catalog.Name]*catalog.Table{}}
	for _, row := range rows {
		name := catalog.Name{Database: row[0], Table: row[1]}
		table := out.Tables[name]
		if table == nil {
			table = &catalog.Table{Name: name, Engine: row[2]}
			out.Tables[name] = table
		}
		switch table.Engine {
		case "Distributed":
			name.Table = strings.TrimSuffix(name.Table, "_all") + "_local"
			table.Kind, table.Sharding = catalog.Sharded, &catalog.Sharding{Local: name}
		case "View":
			table.Kind, table.Definition = catalog.View, &catalog.Definition{Query: row[3]}
		}
		if row[4] != "" {
			table.Columns = append(table.Columns, catalog.Column{Name: row[4], Type: row[5], Default: row[6]})
		}
	}
	return out, err
}

// Shop is the sample shop on two shards, seen from one of them and from the node that holds all the rows.
type Shop struct {
	Cluster         *testcluster.Cluster
	Home, Reference *Server
	Catalog         *catalog.Catalog
}

// NewShop starts and loads the nodes, which end with the test.
func NewShop(t testing.TB) Shop {
	t.Helper()
	cluster, params := testcluster.New(t, testcluster.Options{Shards: 2, Reference: true}), url.Values{"database": {shop.Database}}
	s := Shop{Cluster: cluster, Home: &Server{URL: cluster.Shards[1][0].URL(), Params: params}, Reference: &Server{URL: cluster.Reference.URL(), Params: params}}
	err := shop.Load(t.Context(), cluster)
	if err == nil {
		s.Catalog, err = s.Home.Catalog(t.Context(), cluster.Weights)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}
