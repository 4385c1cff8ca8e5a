package access

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/syntax"
)

// Settings is a user's system.settings. Nothing may change one.
type Settings struct {
	// Changed holds the settings that are not at the server's default.
	Changed map[string]string
	// Both are sorted.
	changeable, fixed []string
	frozen            bool
}

// Changeable reports whether the server knows a setting and lets the user give it any value.
func (s *Settings) Changeable(name string) bool {
	_, found := slices.BinarySearch(s.changeable, name)
	return found && !s.frozen
}

// Frozen returns the same settings with none changeable.
func (s *Settings) Frozen() *Settings {
	frozen := *s
	frozen.frozen = true
	return &frozen
}

// Known reports whether the server has a setting.
func (s *Settings) Known(name string) bool {
	_, fixed := slices.BinarySearch(s.fixed, name)
	_, changeable := slices.BinarySearch(s.changeable, name)
	return fixed || changeable
}

// fromSettings must be at the top of a query: in a subquery, a server shows other values for extremes and max_result_rows.
const fromSettings = "FROM system.settings"

// The presets, which are settings that stand for many others.
const (
	Profile       = "profile"
	Compatibility = "compatibility"
)

// Settings returns the user's settings, after any presets among the given ones.
func (a *Account) Settings(ctx context.Context, given map[string]string) (*Settings, error) {
	var presets []string
	for _, name := range []string{Profile, Compatibility} {
		if value, ok := given[name]; ok {
			presets = append(presets, name+" = "+syntax.QuoteString(value))
		}
	}
	return a.facts.settings.get(ctx, strings.Join(presets, ", "), func() (*Settings, error) {
		lines, err := List(ctx, a.ask, `arrayPushFront(groupArrayIf([name, value], changed AND alias_for = ''),
			[arrayStringConcat(groupArrayIf(name, (NOT readonly AND min IS NULL AND max IS NULL) AS free), ' '), arrayStringConcat(groupArrayIf(name, NOT free), ' ')])`, fromSettings, presets...)
		if err != nil {
			return nil, err
		}
		settings := &Settings{Changed: map[string]string{}, changeable: slices.Sorted(strings.FieldsSeq(lines[0][0])), fixed: slices.Sorted(strings.FieldsSeq(lines[0][1]))}
		for _, line := range lines[1:] {
			settings.Changed[line[0]] = line[1]
		}
		if settings.Changed[queryCache] == "0" {
			// The question may have turned it off. To take it as on only has stages turn it off too.
			settings.Changed[queryCache] = "1"
		}
		return settings, revealWindow(ctx, a.ask, settings.Changed, presets)
	})
}

var limitNode = regexp.MustCompile(`LIMIT\s+CONSTANT id: \d+, constant_value: UInt64_(\d+)`)

// revealWindow puts right the values of limit and offset, which a server's analyzer shows as 0 whatever they are.
func revealWindow(ctx context.Context, ask Ask, changed map[string]string, presets []string) error {
	if changed["offset"] == "0" {
		// A profile may spell out the 0, and forbid the settings that the second question needs.
		rows, err := ask(ctx, withSettings("SELECT ''", presets))
		if err == nil && len(rows) == 0 {
			changed["offset"], err = only(ask(ctx, withSettings("SELECT toString(number) FROM system.numbers", append(slices.Clip(presets), "limit = 1"))))
		}
		if err != nil {
			return err
		}
	}
	if changed["limit"] != "0" {
		return nil
	}
	tree, err := ask(ctx, withSettings("EXPLAIN QUERY TREE SELECT 1", presets))
	if found := limitNode.FindStringSubmatch(strings.Join(Column(tree), " ")); found != nil {
		changed["limit"] = found[1]
	}
	if exception.CodeOf(err) == exception.NotImplemented {
		// The analyzer is off, so the 0 is true.
		return nil
	}
	return err
}

// Session is what a node holds for a session.
type Session struct {
	Database string
	// Settings holds those that differ from the user's own, and Roles is nil unless they do.
	Settings         map[string]string
	Roles, Temporary []string
}

// ReadSession asks one of the user's sessions for its state. The node is the authority, so every form of SET and SET ROLE counts.
func (a *Account) ReadSession(ctx context.Context, inSession Ask) (Session, error) {
	own, err := a.Settings(ctx, nil)
	if err != nil {
		return Session{}, err
	}
	names := syntax.QuoteString(strings.Join(slices.Collect(maps.Keys(own.Changed)), " "))
	lines, err := List(ctx, inSession, `arrayConcat([['database', currentDatabase()]],
		groupArrayIf(['setting', name, value], alias_for = '' AND (changed OR has(splitByChar(' ', `+names+`), name))),
		(SELECT groupArray(['table', name]) FROM system.tables WHERE database = '' AND is_temporary),
		arrayMap(role -> ['role', role], arraySort(currentRoles())), arrayMap(role -> ['enabled', role], arraySort(enabledRoles())))`, fromSettings)
	if err != nil {
		return Session{}, err
	}
	session := Session{Settings: map[string]string{}, Roles: []string{}}
	var enabled []string
	for _, line := range lines {
		switch name := line[1]; line[0] {
		case "database":
			session.Database = name
		case "table":
			session.Temporary = append(session.Temporary, name)
		case "role":
			session.Roles = append(session.Roles, name)
		case "enabled":
			enabled = append(enabled, name)
		case "setting":
			session.Settings[name] = line[2]
		}
	}
	err = revealWindow(ctx, inSession, session.Settings, nil)
	maps.DeleteFunc(session.Settings, func(name, value string) bool {
		usual, changed := own.Changed[name]
		return changed && usual == value
	})
	if slices.Equal(enabled, a.Roles) {
		session.Roles = nil
	}
	return session, err
}
