package rewrite

import (
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// Request is one statement, with all that can change its meaning.
type Request struct {
	Statement *syntax.Statement
	Catalog   *catalog.Catalog
	Server    catalog.Server
	// HasRows runs a plan. A node names a column after the value of an EXISTS in it, so that is run first.
	HasRows func(*stage.Plan) (bool, error)
	// Identity tells apart clients who may see different things: the cluster, user and roles.
	Identity string
	Database string
	// Settings holds each setting that is not at the server's default, from the profile, the
	// session or the request, and the proxy's own shardwise_* ones. The statement's SETTINGS are not among them.
	Settings map[string]string
	// Changeable reports whether the server knows a setting and lets this user set it.
	Changeable func(setting string) bool
	// Parameters are the values of {name:Type}, as sent in param_name. Stages get them too.
	Parameters map[string]string
	// Temporary names the session's temporary tables and the request's external ones.
	Temporary []string
	// Fence, if set, is a reason not to look beneath the names of sharded tables.
	Fence string
	// Unproved lists tables whose proof failed for an earlier plan of this statement.
	Unproved []catalog.Name
	// Oversized is true if an earlier plan's stage passed its MaxBytes.
	Oversized bool
}
