package proxy

import (
	"context"
	"maps"
	"slices"
	"strings"

	"shardwise/cluster"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/proxy/access"
	"shardwise/rewrite/syntax"
)

const (
	parameterPrefix = "param_"
	// maxNoted bounds the values that the proxy itself holds for one session.
	maxNoted = 1000
)

// session is the proxy's view of a session that lives on its home node. One query at a time uses it.
type session struct {
	// home is the node's name, and empty until the session has one.
	home     string
	database string
	access.Session
	// noted holds what SET gave that cannot be read back from the node: parameters, custom settings and the proxy's own.
	noted map[string]syntax.Setting
	// stale is true if the node may hold something else by now, and changed if a statement has caused that.
	stale, changed bool
}

// blank reports whether the session could move to another node and lose nothing.
func (s *session) blank() bool {
	return !s.changed && len(s.Settings)+len(s.Temporary) == 0 && s.Roles == nil
}

// settle gives a session the first home node that open can reach.
func (s *Server) settle(c *client, sess *session, open func(*cluster.Node) error) error {
	var lost []*cluster.Node
	for b := s.state.Load().clusterOf(c); ; {
		node, err := b.Home(lost...)
		if err != nil {
			return err
		}
		if err = open(node); err == nil {
			sess.home = node.Name
		}
		if err == nil || exception.CodeOf(err) != 0 {
			return err
		}
		node.Failed(err)
		lost = append(lost, node)
	}
}

// homeIn returns the session's home if the cluster has that node.
func (s *session) homeIn(b *backend) *cluster.Node {
	for _, node := range b.Nodes() {
		if node.Name == s.home {
			return node
		}
	}
	return nil
}

// note takes in a statement that the home node has run.
func (s *session) note(statement *syntax.Statement) {
	switch statement.Kind {
	case syntax.KindSet:
		for _, setting := range statement.Settings {
			switch {
			case strings.EqualFold(setting.SQL, "DEFAULT"):
				delete(s.noted, setting.Name)
			case s.noted == nil:
				s.noted = map[string]syntax.Setting{setting.Name: setting}
			default:
				s.noted[setting.Name] = setting
			}
		}
		s.stale, s.changed = true, true
	case syntax.KindUse, syntax.KindSetRole:
		s.stale, s.changed = true, true
	case syntax.KindDDL, syntax.KindCreateAsSelect:
		if temporary := strings.Contains(strings.ToUpper(statement.Text), "TEMPORARY"); temporary || len(s.Temporary) > 0 {
			s.stale, s.changed = true, s.changed || temporary
		}
	}
}

// readSession brings the query's session up to date.
func (q *query) readSession() error {
	sess := q.session
	if sess == nil || !sess.stale {
		return nil
	}
	// The session's state is what differs from the user's own, on the session's own cluster.
	b := q.state.clusterOf(q.client)
	account, err := q.openAccount(b, nil)
	if err != nil {
		return err
	}
	profile, err := account.Settings(q.ctx, nil)
	if err != nil {
		return err
	}
	maps.DeleteFunc(sess.noted, func(name string, _ syntax.Setting) bool { return profile.Known(name) || name == access.Profile })
	return q.atHome(b, func() error {
		read, err := account.ReadSession(q.ctx, func(ctx context.Context, sql string) ([][]string, error) {
			return q.door.ask(ctx, &native.Query{SQL: sql})
		})
		if err == nil {
			sess.Session, sess.database, sess.stale = read, read.Database, false
		}
		return err
	})
}

func isOwn(setting string) bool { return strings.HasPrefix(setting, syntax.OwnSettingPrefix) }

// given returns what the session, the request and the rule set, each on top of the one before.
func (q *query) given() (settings, parameters map[string]string) {
	settings, parameters = map[string]string{}, map[string]string{}
	if sess := q.session; sess != nil {
		maps.Copy(settings, sess.Settings)
		for name, setting := range sess.noted {
			if parameter, ok := strings.CutPrefix(name, parameterPrefix); ok {
				parameters[parameter] = setting.Value
			} else {
				settings[name] = setting.Value
			}
		}
	}
	maps.Copy(settings, q.settings)
	maps.Copy(settings, q.rule.Settings)
	maps.Copy(parameters, q.parameters)
	return settings, parameters
}

// ownSetting returns the value that one of the proxy's settings has for the query.
func (q *query) ownSetting(name string) (value string, ok bool) {
	if value, ok = q.statement.Setting(name); ok {
		return value, true
	}
	if value, ok = q.rule.Settings[name]; ok {
		return value, true
	}
	if value, ok = q.settings[name]; ok || q.session == nil {
		return value, ok
	}
	setting, ok := q.session.noted[name]
	return setting.Value, ok
}

// withCustomSettings returns the statement with the session's custom settings among its own, since only SQL can give one a type.
func (q *query) withCustomSettings() *syntax.Statement {
	if q.session == nil || len(q.session.noted) == 0 {
		return q.statement
	}
	statement := *q.statement
	for _, name := range slices.Sorted(maps.Keys(q.session.noted)) {
		_, inStatement := statement.Setting(name)
		_, inRequest := q.settings[name]
		_, inRule := q.rule.Settings[name]
		if !inStatement && !inRequest && !inRule && !isOwn(name) && !strings.HasPrefix(name, parameterPrefix) {
			statement.Settings = append(slices.Clip(statement.Settings), q.session.noted[name])
		}
	}
	return &statement
}

// temporaryTables names the tables that only the query's own session can see.
func (q *query) temporaryTables() []string {
	if q.session == nil || q.away {
		return q.externals
	}
	return slices.Concat(q.session.Temporary, q.externals)
}

func forwardable(settings map[string]string) map[string]string {
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(name, _ string) bool { return isOwn(name) })
	return settings
}
