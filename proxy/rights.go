package proxy

import (
	"errors"
	"fmt"
	"slices"

	"shardwise/internal/exception"
	"shardwise/proxy/access"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

// errLocalDenied has a query fenced. The Distributed engine needs no grant on the local tables, and stages do.
var errLocalDenied = exception.New(exception.AccessDenied, "the user may not read the local tables")

var errUnseenTable = errors.New("the plan reads a table that the statement does not name")

// rights is what the user's grants and row policies mean for one query.
type rights struct {
	// checked is true once the user is known to hold some grant on each name.
	checked bool
	// partial is true if some columns of what is read may be closed to the user.
	partial bool
	// barredViews lists the materialized views that would show the user more than their tables do.
	barredViews []catalog.Name
}

// guarded returns the name on which a node would check the user's grants.
func guarded(table *catalog.Table) catalog.Name {
	if table.Kind == catalog.Sharded && table.Sharding.Declared {
		return table.Sharding.Local
	}
	return table.Name
}

// policies are read with the service account, since users may not see their own.
func (s *staging) policies() (access.Policies, error) {
	service := credentialsOf(&s.backend.cfg.ServiceAccount)
	return s.account.Policies(s.ctx, s.server.asking(s.backend, shardexec.Identity{User: service.User, Password: service.Password}))
}

// checkNames comes before planning, so that not even an error tells of a table that is closed to the user.
func (s *staging) checkNames() error {
	s.rights = rights{}
	for _, table := range s.tables {
		if table.shielded {
			continue
		}
		whole, err := s.account.ReadsAll(s.ctx, guarded(table.Table))
		if err == nil && !whole {
			s.rights.partial = true
			err = s.require(table.Name)(s.account.Sees(s.ctx, guarded(table.Table)))
		}
		if err == nil && table.Kind == catalog.Sharded {
			err = s.checkSharded(table.Table)
		}
		if err != nil {
			return err
		}
	}
	s.rights.checked = true
	return nil
}

func (s *staging) checkSharded(table *catalog.Table) error {
	sees, err := s.account.Sees(s.ctx, table.Sharding.Local)
	if err != nil {
		return err
	}
	if !sees {
		s.request.Fence = errLocalDenied.Message
	}
	policies, err := s.policies()
	if err != nil {
		return err
	}
	if policies.Unenforced(table) {
		return exception.New(exception.AccessDenied, fmt.Sprintf(
			"%s: The row policy on %s cannot be applied, because %s does not have it. Put it on the local table", s.account.User, table.Name, table.Sharding.Local))
	}
	for _, summary := range table.Summaries {
		reads, err := s.account.ReadsAll(s.ctx, summary.Target)
		if err != nil {
			return err
		}
		if !reads || policies.MayHide(table) || policies.MayHide(&catalog.Table{Name: summary.Target}) {
			s.rights.barredViews = append(s.rights.barredViews, summary.View)
		}
	}
	return nil
}

// checkReads checks the names that the client wrote, which the stages no longer hold.
func (s *staging) checkReads(plan *stage.Plan) error {
	for _, read := range plan.Reads {
		table := s.catalog.Tables[read.Table]
		if table == nil {
			continue
		}
		// Row policies were looked at only for the tables that the text was seen to name.
		if table.Kind == catalog.Sharded && !slices.ContainsFunc(s.tables, func(seen readTable) bool { return seen.Table == table }) {
			s.named = append(slices.Clip(s.named), table.Name)
			s.reading = s.in(s.catalog)
			return errUnseenTable
		}
		if err := s.require(table.Name)(s.account.Reads(s.ctx, guarded(table), read.Columns, table.Columns)); err != nil {
			return err
		}
		if table.Kind != catalog.Sharded || plan.Route != stage.Planned {
			continue
		}
		held, err := s.account.Reads(s.ctx, table.Sharding.Local, read.Columns, table.Columns)
		if err != nil {
			return err
		}
		if !held {
			return errLocalDenied
		}
	}
	return nil
}

// require turns the answer to a question about a grant into the refusal to read a table.
func (s *staging) require(table catalog.Name) func(held bool, err error) error {
	return func(held bool, err error) error {
		if err == nil && !held {
			return s.account.Denied(table)
		}
		return err
	}
}

// mayHideRows reports whether a row policy may keep some of what is read from the user.
func (s *staging) mayHideRows() bool {
	policies, err := s.policies()
	for _, table := range s.tables {
		if err != nil || table.shielded || policies.MayHide(table.Table) {
			return true
		}
	}
	return false
}
