package proxy

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"shardwise/cluster"
	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/merge"
	"shardwise/proxy/access"
	"shardwise/proxy/routing"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

const protocolNative = "native"

var errUnfinished = exception.New(exception.NotImplemented,
	"Another server asks for an unfinished result, which can be given for one sharded table but not for a join, a subquery or a view. "+
		"Name this proxy once, as the only shard")

// composite matches the text that a server sends for a query that reads more than once.
var composite = regexp.MustCompile(`(?is)\bJOIN\b|\b__table2\b|\bSELECT\b.*\bSELECT\b|\bIN\s*\(?\s*[\x60a-z_]`)

// nativeDoor is the native protocol's part in one query.
type nativeDoor struct {
	*nativeSession
	call      *native.Call
	query     *query
	externals native.Externals
}

func (d *nativeDoor) serve(ctx context.Context) error {
	request := d.call.Request
	if request.Invalid != nil {
		return request.Invalid
	}
	q := &query{
		protocol: protocolNative, id: request.ID, text: request.SQL, client: d.client, session: &d.session,
		quotaKey: cmp.Or(request.QuotaKey, d.quotaKey), parameters: request.Parameters, verbatim: request.Partial && d.readsOneTable(),
	}
	if len(request.Settings) > 0 {
		q.settings, q.literals, q.optional = map[string]string{}, map[string]bool{}, map[string]bool{}
	}
	for _, setting := range request.Settings {
		q.optional[setting.Name] = setting.Flags&(native.Important|native.Custom) == 0
		q.settings[setting.Name], q.literals[setting.Name] = setting.Plain()
	}
	d.query, q.external, q.reshape = q, d.readExternals, d.reshape
	return d.server.serve(ctx, q, d)
}

func (d *nativeDoor) readExternals() (names []string, err error) {
	q := d.query
	d.externals, err = d.call.Externals(q.ctx, int(q.client.user.Limits.ExchangeMemory))
	for _, table := range d.externals.Tables {
		names = append(names, table.Name)
	}
	if len(d.externals.Scalars) > 0 {
		q.fence = "another server has sent the values of its subqueries"
	}
	return names, err
}

// readsOneTable reports whether the Distributed engine is sure to be right about the query.
func (d *nativeDoor) readsOneTable() bool {
	statement, err := syntax.Scan(d.call.SQL)
	if err != nil || composite.MatchString(d.call.SQL) {
		return false
	}
	tables := d.server.state.Load().clusterOf(d.client).Catalog().Tables
	names := statement.Tables(d.database, d.call.Parameters)
	return len(names) == 1 && tables[names[0]] != nil && tables[names[0]].Kind == catalog.Sharded
}

// linkTo returns the session's own connection if the node is its home, and otherwise one that is set up like it.
func (d *nativeDoor) linkTo(ctx context.Context, node *cluster.Node) (*native.Conn, error) {
	link, who := &d.away, d.query.identity()
	sound := link.node == node && reflect.DeepEqual(link.who, who) && link.Alive()
	if node.Name == d.home {
		link = &d.link
		if sound = link.Conn != nil && link.node.Name == node.Name && !link.Broken(); !sound && !d.blank() {
			return nil, errSessionLost
		}
	}
	if sound {
		return link.Conn, nil
	}
	err := d.dial(ctx, link, node, who)
	if err != nil && exception.CodeOf(err) == 0 {
		return nil, &unsentError{err}
	}
	return link.Conn, err
}

func (d *nativeDoor) relay(q *query, sql string) error {
	request := *d.call.Request
	request.ID, request.SQL = q.id, sql
	request.Settings = slices.DeleteFunc(slices.Clone(request.Settings), func(setting native.Setting) bool {
		_, overridden := q.rule.Settings[setting.Name]
		return overridden || isOwn(setting.Name)
	})
	added := maps.Clone(q.added)
	for _, setting := range request.Settings {
		delete(added, setting.Name)
	}
	request.Settings = append(request.Settings, native.AsLiterals(native.SettingsOf(added))...)
	if q.away {
		_, request.Parameters = q.given()
	}
	d.call.RawUploads = trustsClient(q.state.Config, q.client.user)
	d.call.OnlyReads = q.statement.Kind == syntax.KindSelect

	conn, err := d.linkTo(q.ctx, q.home)
	if err != nil {
		return err
	}
	switch err := d.call.Relay(q.ctx, conn, &request); {
	case err == nil && d.call.Raised() != nil:
		return &relayedError{d.call.Raised().Code}
	case err != nil && exception.CodeOf(err) == 0 && routing.Class(q.statement.Kind) == routing.Select && d.call.Repeatable():
		return &unsentError{err}
	default:
		return err
	}
}

// trustsClient reports whether the proxy would allow whatever the client could send a node itself.
func trustsClient(cfg *config.Config, user *config.User) bool {
	return len(cfg.Rules) == 0 && user.MapTo == nil
}

// inSession runs a query on q.home, with the client's external tables.
func (d *nativeDoor) inSession(ctx context.Context, q *native.Query, on func(native.Packet) error, splicing bool) error {
	conn, err := d.linkTo(ctx, d.query.home)
	if err != nil {
		return err
	}
	sent := *q
	sent.Settings, sent.QuotaKey = native.AsLiterals(q.Settings), d.query.quotaKey
	sent.Tables, sent.Scalars = slices.Concat(q.Tables, d.externals.Tables), d.externals.Scalars
	if splicing {
		return d.call.Splicing(ctx, conn, &sent, on)
	}
	return conn.Do(ctx, &sent, on)
}

func (d *nativeDoor) ask(ctx context.Context, question *native.Query) (rows [][]string, err error) {
	err = d.inSession(ctx, question, func(packet native.Packet) error {
		if packet.Kind == native.Data {
			rows = access.AppendRows(rows, packet.Block)
		}
		return nil
	}, false)
	return rows, err
}

func (d *nativeDoor) deliver(q *query, run *shardexec.Run) error {
	if d.call.Partial {
		return errUnfinished
	}
	opaque := givesStates(run.Plan)
	run.Session = func(ctx context.Context, stage *native.Query, on func(native.Packet) error) error {
		return d.inSession(ctx, stage, on, opaque && stage.SQL == run.Last().SQL)
	}
	result := nativeResult{call: d.call, discard: run.Plan.Format == "Null" && !run.Plan.Writes}
	if !opaque {
		result.fill = q.fill
	}
	if err := merge.Native(run, result.send); err != nil {
		return err
	}
	return result.finish(q.ctx)
}

func givesStates(plan *stage.Plan) bool {
	return slices.ContainsFunc(plan.Header, func(column catalog.Column) bool { return native.IsOpaque(column.Type) })
}

// reshape has a plan end on the session's own connection if it must: only there
// can raw states be spliced, and only there are another server's scalars known.
func (d *nativeDoor) reshape(plan *stage.Plan) *stage.Plan {
	if !givesStates(plan) && len(d.externals.Scalars) == 0 {
		return plan
	}
	moved, last := *plan, *plan.Stages[len(plan.Stages)-1]
	last.Site = stage.InSession
	moved.Stream, moved.Stages = nil, append(slices.Clone(plan.Stages[:last.ID]), &last)
	return &moved
}

func (d *nativeDoor) variant() string {
	if d.call.Partial {
		return ""
	}
	return d.call.Variant()
}

func (d *nativeDoor) replay(_ *query, answer []byte) error { return d.call.SendEncoded(answer) }
