package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"shardwise/internal/exception"
	"shardwise/internal/socket"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// purpose decides a service query's settings and how long it may take.
type purpose int

const (
	// lookup reads a system table.
	lookup purpose = iota
	// confirmation is a lookup that queries wait for, in SQL so plain that either of the server's analyzers takes it.
	confirmation
	// proof reads a table's rows, deleted ones too, so that they can be counted against its parts.
	proof
	// scan reads a table's rows.
	scan
)

var timeLimits = [...]time.Duration{lookup: 30 * time.Second, confirmation: 30 * time.Second, proof: time.Hour, scan: time.Hour}

// exactSettings undo what in a profile would shorten or change an answer.
var exactSettings = map[string]string{
	"limit": "0", "offset": "0", "final": "0", "use_query_cache": "0", "extremes": "0",
	"aggregate_functions_null_for_empty": "0", "empty_result_for_aggregation_by_empty_set": "0",
	"read_overflow_mode": "throw", "read_overflow_mode_leaf": "throw", "result_overflow_mode": "throw",
	"timeout_overflow_mode": "throw", "group_by_overflow_mode": "throw", "set_overflow_mode": "throw",
}

// purposeSettings are sent where the service account may change them.
var purposeSettings = [...]map[string]string{
	lookup: lookupSettings(""),
	// The old analyzer needs a fifth less CPU for system.parts.
	confirmation: lookupSettings("0"),
	proof:        {"log_comment": "shardwise proof", "max_threads": "2", "max_query_size": "16777216", "apply_deleted_mask": "0", "use_query_condition_cache": "0"},
	scan:         {"log_comment": "shardwise survey", "max_threads": "1", "os_thread_priority": "10", "use_query_condition_cache": "0"},
}

func lookupSettings(analyzer string) map[string]string {
	return map[string]string{
		"log_queries": "0", "log_processors_profiles": "0", "send_profile_events": "0", "max_threads": "1", "max_query_size": "16777216",
		"query_profiler_real_time_period_ns": "0", "query_profiler_cpu_time_period_ns": "0", "print_pretty_type_names": "0",
		"allow_experimental_analyzer": analyzer,
	}
}

// profile holds the settings to send to one node, by purpose.
type profile [len(purposeSettings)]clickhouse.Settings

func (n *Node) dial() (driver.Conn, error) {
	options := &clickhouse.Options{
		Addr:         []string{n.NativeAddr},
		Auth:         clickhouse.Auth{Username: n.cfg.ServiceAccount.User, Password: n.cfg.ServiceAccount.Password.Reveal()},
		DialStrategy: n.connect,
		DialTimeout:  n.cfg.Health.Timeout,
		ReadTimeout:  timeLimits[scan],
		MaxOpenConns: 32,
		MaxIdleConns: 3,
	}
	if !n.Loopback {
		options.Compression = &clickhouse.Compression{Method: clickhouse.CompressionLZ4}
	}
	return clickhouse.Open(options)
}

// connect closes the socket of a handshake that fails, as with a frozen node. The driver would leave it open.
func (n *Node) connect(ctx context.Context, _ int, options *clickhouse.Options, dial clickhouse.Dial) (clickhouse.DialResult, error) {
	var opened net.Conn
	own := *options
	own.DialContext = func(ctx context.Context, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, n.cfg.Health.Timeout)
		defer cancel()
		conn, err := socket.Dial(ctx, address, n.TLS)
		if err == nil {
			opened = conn
		}
		return conn, err
	}
	result, err := dial(ctx, n.NativeAddr, &own)
	if err != nil && opened != nil {
		_ = opened.Close()
	}
	return result, err
}

// rowReader is called for each row of an answer.
type rowReader func(driver.Rows) error

// into reads an answer of one row.
func into(targets ...any) rowReader {
	return func(rows driver.Rows) error { return rows.Scan(targets...) }
}

// eachRow calls use after each row has been read into the targets.
func eachRow(use func(), targets ...any) rowReader {
	return func(rows driver.Rows) error {
		err := rows.Scan(targets...)
		if err == nil {
			use()
		}
		return err
	}
}

// query runs a statement as the service account.
func (n *Node) query(ctx context.Context, why purpose, sql string, read rowReader, tables ...*ext.Table) error {
	settings := n.profile.Load()
	if settings == nil {
		var err error
		if settings, err = n.readProfile(ctx); err != nil {
			return err
		}
		n.profile.Store(settings)
	}
	err := n.send(ctx, timeLimits[why], sql, read, clickhouse.WithSettings(settings[why]), clickhouse.WithExternalTable(tables...))
	if code := exception.CodeOf(err); code == readonly || code == settingConstraintViolation {
		n.profile.Store(nil)
	}
	return err
}

// These refusals mean that the service account's profile has changed.
const (
	readonly                   exception.Code = 164
	settingConstraintViolation exception.Code = 452
)

var errFrozen = errors.New("the node stopped answering")

func (n *Node) send(caller context.Context, limit time.Duration, sql string, read rowReader, options ...clickhouse.QueryOption) error {
	// The driver turns a context's deadline into a setting, which a read-only account may not send.
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	defer context.AfterFunc(caller, func() { cancel(caller.Err()) })()
	defer context.AfterFunc(n.Alive(), func() { cancel(errFrozen) })()
	defer time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) }).Stop()

	rows, err := n.pool.Query(clickhouse.Context(ctx, options...), sql)
	if err == nil {
		for err == nil && rows.Next() {
			err = read(rows)
		}
		err = cmp.Or(err, rows.Err(), rows.Close())
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err = n.asException(err); err != nil && exception.CodeOf(err) == 0 {
		return fmt.Errorf("%s: %w", n.Name, err)
	}
	return err
}

func (n *Node) asException(err error) error {
	if refusal, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return &exception.Error{Code: exception.Code(refusal.Code), Message: refusal.Message, Node: n.Name}
	}
	return err
}

// readProfile finds the settings that the node knows and lets the service account change.
func (n *Node) readProfile(ctx context.Context) (*profile, error) {
	wanted := append(slices.Collect(maps.Keys(exactSettings)), "max_threads")
	for _, settings := range purposeSettings {
		wanted = slices.AppendSeq(wanted, maps.Keys(settings))
	}
	var (
		version       string
		host          machine
		names, values []string
		fixed         []uint8
	)
	// One row, so that a profile's limit cannot shorten it. The server shows a limit or an offset as 0 once it has applied it.
	sql := `SELECT version(), hostName(), toUInt64OrZero(extract(anyIf(value, name = 'max_threads'), 'auto.([0-9]+)')),
		groupArray(name), groupArray(if(changed AND name IN ('limit', 'offset'), 'some rows', value)), groupArray(readonly)
		FROM system.settings WHERE name IN ` + stringList(wanted)
	if err := n.send(ctx, timeLimits[lookup], sql, into(&version, &host.name, &host.cores, &names, &values, &fixed)); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: the service account cannot read its own settings", n.Name)
	}
	n.changeHealth(func(h *health) { h.version, h.machine = version, host })
	var result profile
	for why, settings := range purposeSettings {
		result[why] = clickhouse.Settings{}
		for i, name := range names {
			exact, needed := exactSettings[name]
			switch value := cmp.Or(exact, settings[name]); {
			case value == "" || value == values[i]:
			case fixed[i] == 0:
				result[why][name] = value
			case needed:
				return nil, fmt.Errorf("%s: the service account's profile fixes %s at %s, which would falsify what it reads", n.Name, name, values[i])
			}
		}
	}
	return &result, nil
}

// stringList spells the right side of IN.
func stringList(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = syntax.QuoteString(value)
	}
	slices.Sort(quoted)
	return "(" + strings.Join(slices.Compact(quoted), ", ") + ")"
}

// tableFilter picks at least these tables from a system table, in the form that the server applies before it opens them.
func tableFilter(column string, tables map[catalog.Name]bool) string {
	var databases, names []string
	for table := range tables {
		databases, names = append(databases, table.Database), append(names, table.Table)
	}
	return "database IN " + stringList(databases) + " AND " + column + " IN " + stringList(names)
}
