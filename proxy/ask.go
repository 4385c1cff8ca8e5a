package proxy

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"shardwise/cluster"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/proxy/access"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// ask runs a small statement on the first node that answers, outside any session.
func (s *Server) ask(ctx context.Context, b *backend, who shardexec.Identity, question *native.Query) (rows [][]string, err error) {
	err = failOver(b, func(node *cluster.Node) error {
		rows = nil
		err := watching(ctx, node, func(ctx context.Context) error {
			return s.executor.Do(ctx, node, who, question, func(packet native.Packet) error {
				if packet.Kind == native.Data {
					rows = access.AppendRows(rows, packet.Block)
				}
				return nil
			})
		})
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && exception.CodeOf(err) == 0:
			return &unsentError{err}
		}
		return err
	})
	return rows, err
}

func (s *Server) asking(b *backend, who shardexec.Identity) access.Ask {
	return func(ctx context.Context, sql string) ([][]string, error) {
		return s.ask(ctx, b, who, &native.Query{SQL: sql})
	}
}

func (q *query) openAccount(b *backend, roles []string) (*access.Account, error) {
	who := shardexec.Identity{User: q.client.login.User, Password: q.client.login.Password, QuotaKey: q.quotaKey, Roles: roles}
	key := access.Key{Cluster: b.id, User: who.User, Password: who.Password}
	if roles != nil {
		key.Roles = strconv.Quote(strings.Join(roles, "\x00"))
	}
	return q.server.accounts.Open(q.ctx, key, q.state.Cache.Access, q.server.asking(b, who))
}

// checkPassword comes before costly work for a client whose statement is not known yet.
func (s *Server) checkPassword(c *client) error {
	q := &query{server: s, state: s.state.Load(), ctx: s.life, client: c}
	_, err := q.openAccount(q.state.clusterOf(c), nil)
	return err
}

// signInToNodes sets q.account, and so has a node check the password.
func (q *query) signInToNodes() (err error) {
	if q.account != nil {
		return nil
	}
	if err := q.readSession(); err != nil {
		return err
	}
	q.account, err = q.openAccount(q.backend, q.identity().Roles)
	return err
}

// answerShaping lists settings that would cut or change the answer to a question. Each does nothing at 0.
var answerShaping = []string{
	"limit", "offset", "max_result_rows", "max_result_bytes", "use_query_cache",
	"describe_compact_output", "describe_include_subcolumns", "describe_include_virtual_columns",
}

// homeServer answers the planner's questions as the client's own user.
type homeServer struct{ *staging }

func (h homeServer) question(sql string) *native.Query {
	settings := maps.Clone(h.sent)
	delete(settings, "additional_result_filter")
	for _, name := range answerShaping {
		if delete(settings, name); shardexec.Truthy(h.request.Settings[name]) && h.profile.Changeable(name) {
			settings[name] = "0"
		}
	}
	h.allowText(settings, sql)
	question := &native.Query{SQL: sql, Settings: native.SettingsOf(settings), Parameters: h.request.Parameters}
	for i, setting := range question.Settings {
		if h.literals[setting.Name] {
			question.Settings[i].Flags |= native.Custom
		}
	}
	return question
}

// allowText lets the proxy's own text be longer than the client's may be.
func (s *staging) allowText(settings map[string]string, sql string) {
	const setting, serverDefault, wrapping = "max_query_size", 256 << 10, 256
	limit, err := strconv.Atoi(s.request.Settings[setting])
	if err != nil {
		limit = serverDefault
	}
	if len(sql)+wrapping > limit && s.profile.Changeable(setting) {
		settings[setting] = strconv.Itoa(len(sql) + wrapping)
	}
}

func (h homeServer) Normalize(ctx context.Context, sql string) (string, error) {
	return access.Value(ctx, func(ctx context.Context, sql string) ([][]string, error) {
		return h.server.ask(ctx, h.backend, h.identity(), h.question(sql))
	}, "formatQuerySingleLine("+syntax.QuoteString(sql)+")")
}

// typeBreak is where a server breaks a long type's name. A read-only user cannot ask it not to.
var typeBreak = regexp.MustCompile(`(,?)\n *`)

func (h homeServer) Describe(ctx context.Context, subject string) ([]catalog.Column, error) {
	question := h.question("DESCRIBE " + subject)
	var rows [][]string
	var err error
	if len(h.externals) > 0 || h.fence != "" || h.temporary {
		err = h.atHome(h.backend, func() error {
			rows, err = h.door.ask(ctx, question)
			return err
		})
	} else {
		rows, err = h.server.ask(ctx, h.backend, h.identity(), question)
	}
	columns := make([]catalog.Column, len(rows))
	for i, row := range rows {
		if len(row) < 2 {
			return nil, errors.New("the answer to DESCRIBE has no types")
		}
		columns[i] = catalog.Column{Name: row[0], Type: typeBreak.ReplaceAllStringFunc(row[1], func(gap string) string {
			if gap[0] == ',' {
				return ", "
			}
			return ""
		})}
	}
	return columns, err
}
