package proxy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/proxy/access"
	"shardwise/proxy/activity"
	"shardwise/rewrite"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// maxPlans bounds the plans for one query. Each assumes less than the one before, so it is a backstop.
const maxPlans = 8

// The causes for which a query is planned again.
const (
	replanUnproved    = "unproved"
	replanOversized   = "oversized"
	replanGrants      = "grants"
	replanDefinitions = "definitions"
)

// staging is a query that goes to the planner.
type staging struct {
	*query
	reading
	profile *access.Settings
	// sent holds the settings that the nodes get with each stage.
	sent    map[string]string
	request rewrite.Request
	rights  rights
	// deadline is when max_execution_time runs out, or zero.
	deadline time.Time
}

// answerQuery answers a statement that holds a SELECT.
func (q *query) answerQuery() error {
	found, err := q.findTables()
	if err != nil {
		return err
	}
	if found.sharded() || q.statement.Kind == syntax.KindExplainShards || q.dialect() == config.DialectANSI {
		err = (&staging{query: q, reading: found}).answer()
	} else {
		err = q.passThrough("it reads no sharded table")
	}
	if err == nil && q.statement.Kind != syntax.KindExplainShards {
		for _, name := range found.unknown {
			q.backend.nonTables.Add(name, struct{}{})
		}
	}
	return err
}

// answer plans and runs, and plans again for as long as a failure says that another plan may do.
func (s *staging) answer() error {
	if err := s.prepare(); err != nil {
		return err
	}
	for plans := 1; ; plans++ {
		plan, err := s.plan()
		if err == nil {
			err = s.execute(plan)
		}
		if err == nil || s.ctx.Err() != nil {
			return err
		}
		cause := s.revise(plan, err)
		if cause == "" {
			return err
		}
		if plans == maxPlans {
			return exception.New(exception.LogicalError, fmt.Sprintf("The query failed under %d plans: %v", plans, err))
		}
		s.server.metrics.replans.WithLabelValues(cause).Inc()
	}
}

// prepare gathers all that can change the statement's meaning.
func (s *staging) prepare() (err error) {
	if s.external != nil {
		if s.externals, err = s.external(); err != nil {
			return err
		}
	}
	if len(s.externals) > 0 {
		if s.reading, err = s.read(s.catalog); err != nil {
			return err
		}
	}
	if err := s.signInToNodes(); err != nil {
		return err
	}
	database, err := s.currentDatabase()
	if err != nil {
		return err
	}
	given, parameters := s.given()
	statement, err := s.readProfile(s.withCustomSettings(), given)
	if err != nil {
		return err
	}
	// A stage that runs in such a session can add no setting. The others get readonly along with the rest.
	if s.session != nil && s.session.Settings["readonly"] == "1" && (s.temporary || len(s.externals) > 0) {
		s.profile = s.profile.Frozen()
	}
	maps.DeleteFunc(given, func(name, _ string) bool {
		return s.optional[name] && !isOwn(name) && !s.literals[name] && !s.profile.Known(name)
	})
	s.sent = forwardable(given)
	effective := maps.Clone(s.profile.Changed)
	maps.Copy(effective, given)
	effective[dialectSetting] = s.dialect()
	delete(effective, cacheSetting)
	s.request = rewrite.Request{
		Statement: statement, Server: homeServer{s}, HasRows: s.hasRows, Database: database,
		Identity: fmt.Sprintf("%d %q %q", s.backend.id, s.account.User, s.account.Roles),
		Settings: effective, Changeable: s.profile.Changeable, Parameters: parameters, Temporary: s.temporaryTables(), Fence: s.fence,
	}
	seconds, _ := strconv.ParseFloat(s.setting("max_execution_time"), 64)
	if limit := time.Duration(seconds * float64(time.Second)); limit > 0 && s.setting("timeout_overflow_mode") != "break" {
		s.deadline = time.Now().Add(limit)
	}
	return s.claimID()
}

// readProfile sets s.profile. A profile that the client chooses is spelled out in given, and taken from the
// statement, since a node would apply it over the settings that keep an inner stage whole.
func (s *staging) readProfile(statement *syntax.Statement, given map[string]string) (_ *syntax.Statement, err error) {
	presets := map[string]string{}
	for _, name := range []string{access.Profile, access.Compatibility} {
		if value, ok := statement.Setting(name); ok {
			presets[name] = value
		} else if value, ok := given[name]; ok {
			presets[name] = value
		}
	}
	if s.profile, err = s.account.Settings(s.ctx, presets); err != nil || presets[access.Profile] == "" {
		return statement, err
	}
	delete(presets, access.Profile)
	usual, err := s.account.Settings(s.ctx, presets)
	if err != nil {
		return nil, err
	}
	_, inStatement := statement.Setting(access.Profile)
	delete(given, access.Profile)
	for name, value := range s.profile.Changed {
		_, explicit := given[name]
		if before, changed := usual.Changed[name]; (!changed || before != value) && (inStatement || !explicit) {
			given[name] = value
		}
	}
	spelled := *statement
	spelled.Settings = slices.DeleteFunc(slices.Clone(statement.Settings), func(setting syntax.Setting) bool { return setting.Name == access.Profile })
	return &spelled, nil
}

// setting returns the value that the statement, the client or its profile gives a setting, or "".
func (s *staging) setting(name string) string {
	if value, ok := s.statement.Setting(name); ok {
		return value
	}
	return s.request.Settings[name]
}

// plan returns a plan that the user has the rights to run.
func (s *staging) plan() (*stage.Plan, error) {
	if err := s.checkNames(); err != nil {
		return nil, err
	}
	if err := s.awaitCopies(); err != nil {
		return nil, err
	}
	request := s.request
	request.Catalog, request.Unproved = s.catalog, slices.Concat(s.request.Unproved, s.rights.barredViews)
	plan, err := s.state.planner.Plan(s.ctx, &request)
	if err != nil {
		return nil, err
	}
	return plan, s.checkReads(plan)
}

// awaitCopies has the plain tables beside a sharded one compared across the nodes, if that is not done yet.
func (s *staging) awaitCopies() error {
	var plain []catalog.Name
	for _, table := range s.tables {
		if table.Kind == catalog.Unproved || table.Kind == catalog.Diverged {
			plain = append(plain, table.Name)
		}
	}
	if len(plain) == 0 || !s.sharded() {
		return nil
	}
	snapshot, err := s.backend.Await(s.ctx, plain...)
	if err == nil {
		s.reading = s.in(snapshot)
	}
	return err
}

func (s *staging) execute(plan *stage.Plan) error {
	switch {
	case s.statement.Kind == syntax.KindExplainShards:
		return s.explain(plan)
	case plan.Route == stage.PassThrough:
		return s.passThrough(plan.Reason)
	}
	s.setRoute(plan.Route, plan.Reason)
	if answer := s.lookUp(plan); answer != nil {
		return s.door.replay(s.query, answer)
	}
	defer s.fill.Abandon()
	if s.reshape != nil {
		plan = s.reshape(plan)
	}
	return s.runPlan(plan, func(run *shardexec.Run) error { return s.door.deliver(s.query, run) })
}

// hasRows runs a plan whose answer the planner needs.
func (s *staging) hasRows(plan *stage.Plan) (found bool, err error) {
	if err := s.checkReads(plan); err != nil {
		return false, err
	}
	err = s.runPlan(plan, func(run *shardexec.Run) error {
		return run.Finish(func(packet native.Packet) error {
			found = found || packet.Kind == native.Data && packet.Block.Rows > 0
			return nil
		})
	})
	return found, err
}

// runPlan starts a run, has use drive it, and closes it.
func (s *staging) runPlan(plan *stage.Plan, use func(*shardexec.Run) error) error {
	return s.atHome(s.backend, func() error {
		request := &shardexec.Request{
			Plan: plan, Cluster: s.backend.Cluster, Catalog: s.catalog, Home: s.home, QueryID: s.id, Identity: s.identity(),
			Settings: s.sent, Literals: s.literals, Effective: s.request.Settings, Changeable: s.profile.Changeable, Parameters: s.request.Parameters,
			Pinned: s.session != nil && !s.away && !s.session.blank(), QueryMemory: int64(s.client.user.Limits.ExchangeMemory),
		}
		if !s.deadline.IsZero() {
			request.Timeout = max(time.Until(s.deadline), time.Nanosecond)
		}
		run := s.server.executor.Start(s.ctx, request)
		s.entry.Update(func(r *activity.Record) { r.Plan = plan })
		s.entry.Follow(run)
		defer s.entry.Follow(nil)
		defer run.Close()
		return use(run)
	})
}

// replanCause names the way in which a run says that its plan is a bad one, or is empty.
func replanCause(err error) string {
	if _, ok := errors.AsType[*shardexec.UnprovedError](err); ok {
		return replanUnproved
	}
	if _, ok := errors.AsType[*shardexec.OversizedError](err); ok {
		return replanOversized
	}
	return ""
}

// outdating lists the errors that a plan may meet because a definition changed a moment ago.
var outdating = []exception.Code{exception.UnknownTable, exception.UnknownIdentifier, exception.TypeMismatch}

// revise changes the request after a failure and names the cause, or returns "" if no other plan would do better.
// Plan is nil if the failure came from planning.
func (s *staging) revise(plan *stage.Plan, err error) (cause string) {
	switch code := exception.CodeOf(err); {
	case replanCause(err) != "":
		if unproved, ok := errors.AsType[*shardexec.UnprovedError](err); ok {
			s.request.Unproved = append(s.request.Unproved, unproved.Tables...)
		} else {
			s.request.Oversized = true
		}
		s.reading = s.in(s.backend.Catalog())
		return replanCause(err)
	case errors.Is(err, errUnseenTable):
		return replanGrants
	case s.request.Fence == "" && (errors.Is(err, errLocalDenied) || plan == nil && code == exception.AccessDenied && s.rights.checked):
		s.request.Fence = errLocalDenied.Message
		return replanGrants
	case slices.Contains(outdating, code) && (plan == nil || !plan.Writes && !s.sentRows()):
		if fresh, err := s.backend.Refresh(s.ctx); err == nil && fresh.Version != s.catalog.Version {
			s.reading = s.in(fresh)
			return replanDefinitions
		}
	}
	return ""
}

// sentRows reports whether some of the last run's result may have reached the client.
func (s *staging) sentRows() bool {
	record := s.entry.Record()
	if record.Plan == nil {
		return false
	}
	first := len(record.Plan.Stages) - 1
	if record.Plan.Stream != nil {
		first--
	}
	return slices.ContainsFunc(record.Stages, func(stats shardexec.StageStats) bool {
		return stats.Stage >= first && slices.ContainsFunc(stats.Shards, func(shard shardexec.ShardStats) bool { return shard.Rows+shard.Bytes > 0 })
	})
}
