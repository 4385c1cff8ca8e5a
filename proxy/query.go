package proxy

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"shardwise/cluster"
	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/proxy/access"
	"shardwise/proxy/activity"
	"shardwise/proxy/admission"
	"shardwise/proxy/resultcache"
	"shardwise/proxy/routing"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// The proxy's own settings that are not the planner's.
const (
	dialectSetting = syntax.OwnSettingPrefix + "dialect"
	cacheSetting   = syntax.OwnSettingPrefix + "cache"
)

// emptySet stands in for a SET of the proxy's own settings. It changes nothing, so even a read-only user may run it.
const emptySet = "SET dialect = 'clickhouse'"

// door is a protocol's part in a query.
type door interface {
	// relay sends a statement to q.home in place of the client's, and passes all else both ways unchanged.
	relay(q *query, sql string) error
	// deliver runs a plan and sends its result. It offers that to q.fill, if there is one.
	deliver(q *query, run *shardexec.Run) error
	// variant spells what shapes an answer's bytes besides the query. It is empty if they cannot be kept.
	variant() string
	// replay sends an answer that deliver once kept.
	replay(q *query, answer []byte) error
	// ask runs a small statement in the client's session, with its external tables in sight.
	ask(ctx context.Context, question *native.Query) ([][]string, error)
}

// query is one statement on its way through the proxy.
type query struct {
	// The door fills in these. Session is nil outside a session, and roles for the session's or the user's own.
	protocol, id, text   string
	client               *client
	session              *session
	database, quotaKey   string
	roles                []string
	settings, parameters map[string]string
	// literals marks the settings whose values are SQL literals, and optional those to drop if no node knows them.
	literals, optional map[string]bool
	// external, if set, names the request's own tables. It is called only on the way to the planner.
	external func() ([]string, error)
	// verbatim forbids planning, and fence, if set, is a reason not to look beneath the names of sharded tables.
	verbatim bool
	fence    string
	// reshape, if set, turns a plan into one whose result the door can deliver.
	reshape func(*stage.Plan) *stage.Plan
	// attend, if set, is handed the means to stop the query, and returns the one that others must use.
	attend func(context.CancelCauseFunc) context.CancelCauseFunc
	// statement is the text scanned, unless the door leaves that to serve.
	statement *syntax.Statement

	server  *Server
	state   *state
	door    door
	ctx     context.Context
	entry   *activity.Entry
	rule    *config.Rule
	backend *backend
	account *access.Account
	home    *cluster.Node
	// away is true if the query runs on another cluster than its session's.
	away bool
	// added holds settings to send on top of the client's own when relaying.
	added    map[string]string
	route    stage.Route
	fill     *resultcache.Fill
	cacheUse string
	// externals is what external returned.
	externals []string
}

var noRule config.Rule

// serve answers a query. Unless the error is a *relayedError, the door has yet to tell the client of it.
func (s *Server) serve(ctx context.Context, q *query, d door) (err error) {
	q.server, q.door, q.rule = s, d, &noRule
	if q.id == "" {
		q.id = uuid.NewString()
	}
	var cancel context.CancelCauseFunc
	q.ctx, cancel = context.WithCancelCause(ctx)
	defer cancel(nil)
	if q.attend != nil {
		cancel = q.attend(cancel)
	}
	sql := q.text
	if len(sql) > activity.MaxSQL {
		sql = strings.Clone(sql[:activity.MaxSQL+1])
	}
	q.entry = s.queries.Begin(activity.Record{ID: q.id, User: q.client.name, Protocol: q.protocol, Class: routing.Other, SQL: sql}, config.NewSecret(q.client.password), cancel)
	// A reload waits for the entries that it sees, so the state is taken only now.
	q.state = s.state.Load()
	defer func() {
		if err != nil {
			q.entry.Update(func(r *activity.Record) { r.Error = loggable(err) })
		}
		record := s.queries.End(q.entry)
		q.report(&record, err)
	}()
	if err = q.run(); err != nil {
		return err
	}
	if routing.Class(q.statement.Kind) == routing.DDL {
		// The client hears of the end only after this, so its next statement meets the new tables.
		_, _ = q.backend.Refresh(q.ctx) // The statement has run whatever this says, and the catalog is polled anyway.
	}
	if q.session != nil && !q.away {
		q.session.note(q.statement)
	}
	return nil
}

// turnAway logs a request that is refused before it is a query, and returns the error.
func (s *Server) turnAway(q *query, err error) error {
	s.metrics.queries.WithLabelValues(q.protocol, "", routing.Other, noRoute, outcomeOf(err)).Inc()
	s.log.Info("a request was refused", "user", q.client.name, "client", q.client.address, "protocol", q.protocol, "error", loggable(err))
	return err
}

// run is the whole path of a query.
func (q *query) run() (err error) {
	if err := q.client.admit(q.state.Config); err != nil {
		return err
	}
	if q.statement == nil {
		if q.statement, err = syntax.Scan(q.text); err != nil {
			return err
		}
	}
	if err := q.applyRules(); err != nil {
		return err
	}
	if err := q.checkOwnSettings(); err != nil {
		return err
	}
	if q.statement.Kind == syntax.KindKill {
		// It takes no turn, or a user at the limit could stop nothing.
		return q.kill()
	}
	limits := &q.client.user.Limits
	if admission.Bounds(limits) {
		// A wrong password must not use up a user's turns.
		if err := q.signInToNodes(); err != nil {
			return err
		}
		if err := q.server.gate.Enter(q.ctx, q.client.name, limits); err != nil {
			return err
		}
		defer q.server.gate.Leave(q.client.name)
	}
	if limits.MaxRunTime > 0 {
		defer time.AfterFunc(limits.MaxRunTime, func() {
			q.entry.Cancel(exception.New(exception.TimeoutExceeded, fmt.Sprintf("Timeout exceeded: the query ran for %s (max_run_time)", limits.MaxRunTime)))
		}).Stop()
	}
	switch q.statement.Kind {
	case syntax.KindSelect, syntax.KindInsertSelect, syntax.KindCreateAsSelect, syntax.KindDescribeQuery, syntax.KindExplainShards:
		if !q.verbatim && !q.statement.Multiple {
			return q.answerQuery()
		}
	}
	return q.passThrough("it is not a query")
}

func (q *query) checkOwnSettings() error {
	if q.statement.Kind == syntax.KindSet && q.session != nil && len(q.session.noted)+len(q.statement.Settings) > maxNoted {
		return exception.New(exception.LimitExceeded, fmt.Sprintf("A session may hold %d parameters and settings of the proxy", maxNoted))
	}
	if dialect := q.dialect(); dialect != config.DialectClickHouse && dialect != config.DialectANSI {
		return exception.New(exception.BadArguments, fmt.Sprintf("%s must be 'clickhouse' or 'ansi', not %s", dialectSetting, syntax.QuoteString(dialect)))
	}
	return nil
}

func (q *query) dialect() string {
	dialect, _ := q.ownSetting(dialectSetting)
	return cmp.Or(dialect, q.client.user.Dialect)
}

func (q *query) passThrough(reason string) error {
	q.setRoute(stage.PassThrough, reason)
	sql := q.statement.Forwardable()
	if sql == "" && q.statement.Kind == syntax.KindSet {
		sql = emptySet
	}
	return q.relay(sql)
}

func (q *query) setRoute(route stage.Route, reason string) {
	q.route = route
	q.entry.Update(func(r *activity.Record) { r.Route, r.Reason = route, reason })
}

func (q *query) relay(sql string) error {
	return q.atHome(q.backend, func() error {
		q.entry.Update(func(r *activity.Record) { r.Node = q.home.Name })
		outer := q.ctx
		defer func() { q.ctx = outer }()
		return watching(outer, q.home, func(ctx context.Context) error {
			q.ctx = ctx
			return q.door.relay(q, sql)
		})
	})
}

// identity is who the query's stages run as.
func (q *query) identity() shardexec.Identity {
	who := shardexec.Identity{
		User: q.client.login.User, Password: q.client.login.Password,
		QuotaKey: q.quotaKey, Database: q.database, Roles: q.roles,
	}
	if sess := q.session; sess != nil {
		if who.Database = cmp.Or(q.database, sess.database); who.Roles == nil {
			who.Roles = sess.Roles
		}
	}
	return who
}
