package clients

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"

	"shardwise/e2e"
	"shardwise/internal/testcluster"
)

func TestClients(t *testing.T) {
	env := startShop(t)
	for name, open := range map[string]func(*testing.T, *e2e.Env) client{
		"clickhouse-go native": func(t *testing.T, env *e2e.Env) client {
			return openClickHouseGo(t, env, clickhouse.Native, env.NativeAddr)
		},
		"clickhouse-go HTTP": func(t *testing.T, env *e2e.Env) client {
			return openClickHouseGo(t, env, clickhouse.HTTP, httpAddress(env))
		},
		"ch-go":   func(_ *testing.T, env *e2e.Env) client { return chGo{env} },
		"Node.js": openNodeJS,
		"remote":  func(_ *testing.T, env *e2e.Env) client { return remote{env} },
	} {
		t.Run(name, func(t *testing.T) { runScenario(t, env, open(t, env)) })
	}
}

// inBackground starts run, which must end with an error once its context is cancelled.
func inBackground(ctx context.Context, run func(context.Context) error) (func() error, error) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	return func() error {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			return fmt.Errorf("the cancelled query ended with: %w", err)
		}
		return nil
	}, nil
}

// escaped spells text as a server reads a parameter's value.
func escaped(text string) string { return strings.ReplaceAll(text, `\`, `\\`) }

func literal(text string) string { return "'" + strings.ReplaceAll(escaped(text), "'", `\'`) + "'" }

type clickHouseGo struct{ db *sql.DB }

func openClickHouseGo(t *testing.T, env *e2e.Env, protocol clickhouse.Protocol, address string) client {
	db := clickhouse.OpenDB(&clickhouse.Options{
		Addr: []string{address}, Protocol: protocol, Auth: clickhouse.Auth{Database: env.Database},
		Compression: &clickhouse.Compression{Method: clickhouse.CompressionLZ4},
	})
	t.Cleanup(func() { _ = db.Close() })
	return clickHouseGo{db}
}

func (c clickHouseGo) query(ctx context.Context, query, text string) (all [][]string, err error) {
	if text != "" {
		ctx = clickhouse.Context(ctx, clickhouse.WithParameters(clickhouse.Parameters{"text": escaped(text)}))
	}
	rows, err := c.db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		row, cells := make([]string, len(columns)), make([]any, len(columns))
		for i := range row {
			cells[i] = &row[i]
		}
		all, err = append(all, row), rows.Scan(cells...)
	}
	return all, errors.Join(err, rows.Err(), rows.Close())
}

func (c clickHouseGo) insert(ctx context.Context, table string, id uint64, text string) error {
	batch, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	statement, err := batch.PrepareContext(ctx, "INSERT INTO "+table)
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(ctx, id, text)
	return errors.Join(err, batch.Commit())
}

func (c clickHouseGo) start(ctx context.Context, query, id string) (func() error, error) {
	return inBackground(ctx, func(ctx context.Context) error {
		_, err := c.query(clickhouse.Context(ctx, clickhouse.WithQueryID(id)), query, "")
		return err
	})
}

type chGo struct{ env *e2e.Env }

func (c chGo) do(ctx context.Context, query ch.Query) error {
	conn, err := ch.Dial(ctx, ch.Options{Address: c.env.NativeAddr, Database: c.env.Database, Compression: ch.CompressionZSTD})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return conn.Do(ctx, query)
}

func (c chGo) query(ctx context.Context, sql, text string) (rows [][]string, err error) {
	var results proto.Results
	query := ch.Query{Body: sql, Result: results.Auto(), OnResult: func(_ context.Context, block proto.Block) error {
		for i := range block.Rows {
			var row []string
			for _, result := range results {
				switch column := result.Data.(type) {
				case proto.ColumnOf[string]:
					row = append(row, column.Row(i))
				case proto.ColumnOf[uint64]:
					row = append(row, fmt.Sprint(column.Row(i)))
				default:
					return fmt.Errorf("a column of %T", column)
				}
			}
			rows = append(rows, row)
		}
		return nil
	}}
	if text != "" {
		query.Parameters = []proto.Parameter{{Key: "text", Value: literal(escaped(text))}}
	}
	err = c.do(ctx, query)
	return rows, err
}

func (c chGo) insert(ctx context.Context, table string, id uint64, text string) error {
	var texts proto.ColStr
	texts.Append(text)
	input := proto.Input{{Name: "id", Data: proto.ColUInt64{id}}, {Name: "text", Data: texts}}
	return c.do(ctx, ch.Query{Body: input.Into(table), Input: input})
}

func (c chGo) start(ctx context.Context, sql, id string) (func() error, error) {
	return inBackground(ctx, func(ctx context.Context) error {
		return c.do(ctx, ch.Query{Body: sql, QueryID: id, Result: new(proto.Results).Auto()})
	})
}

// remote is a node that reads through the proxy. It has the same tables, so it can analyse a view of them.
type remote struct{ env *e2e.Env }

func (r remote) post(ctx context.Context, sql string, params url.Values) (string, error) {
	params.Set("database", r.env.Database)
	response, err := testcluster.Post(ctx, r.env.Cluster.Reference.URL(), sql, params)
	return response.Body, err
}

func (r remote) view(sql string) string {
	qualified := strings.NewReplacer("FROM system", "FROM system", "FROM (", "FROM (", "FROM ", "FROM shop.", "JOIN ", "JOIN shop.").Replace(sql)
	return fmt.Sprintf("SELECT * FROM remote(%s, view(%s))", literal(r.env.NativeAddr), qualified)
}

func (r remote) query(ctx context.Context, sql, text string) ([][]string, error) {
	body, err := r.post(ctx, r.view(sql), url.Values{"default_format": {"TSVRaw"}, "param_text": {escaped(text)}})
	return rawRows(body), err
}

func (r remote) insert(ctx context.Context, table string, id uint64, text string) error {
	_, err := r.post(ctx, fmt.Sprintf("INSERT INTO FUNCTION remote(%s, shop, %s) VALUES (%d, %s)", literal(r.env.NativeAddr), table, id, literal(text)), url.Values{})
	return err
}

func (r remote) start(ctx context.Context, sql, id string) (func() error, error) {
	go func() { _, _ = r.post(ctx, r.view(sql), url.Values{"query_id": {id}}) }()
	return func() error {
		_, err := r.post(ctx, "KILL QUERY WHERE query_id = "+literal(id), url.Values{})
		return err
	}, nil
}
