package access

import (
	"context"
	"maps"
	"slices"
	"strings"

	"shardwise/rewrite/syntax"
)

// Settings is a user's system.settings. Nothing may change one.
type Settings struct {
	// Changed holds the settings that are not at the server's default.
	Changed map[string]string
	// These are lists of names, with a space on both sides of each: as maps they would cost more to build than they save.
	changeable, fixed string
}

// Known reports whether the server has a setting.
func (s *Settings) Known(name string) bool {
	return s.Changeable(name) || strings.Contains(s.fixed, " "+name+" ")
}

// Changeable reports whether the server knows a setting and lets the user give it any value.
func (s *Settings) Changeable(name string) bool { return strings.Contains(s.changeable, " "+name+" ") }

// Presets are the settings that stand for many others.
var Presets = []string{"profile", "compatibility"}

// Settings returns the user's settings, after any presets among the given ones.
func (a *Account) Settings(ctx context.Context, given map[string]string) (*Settings, error) {
	presets := ""
	for _, name := range Presets {
		if value, ok := given[name]; ok {
			presets += name + " = " + syntax.QuoteString(value) + ", "
		}
	}
	return a.facts.settings.get(ctx, presets, func() (*Settings, error) {
		lines, err := List(ctx, a.ask, `(SELECT arrayPushFront(groupArrayIf([name, value], changed AND alias_for = ''),
			[arrayStringConcat(groupArrayIf(name, (NOT readonly AND min IS NULL AND max IS NULL) AS free), ' '), arrayStringConcat(groupArrayIf(name, NOT free), ' ')]) FROM system.settings)`, presets)
		if err != nil {
			return nil, err
		}
		settings := &Settings{Changed: map[string]string{}, changeable: " " + lines[0][0] + " ", fixed: " " + lines[0][1] + " "}
		for _, line := range lines[1:] {
			settings.Changed[line[0]] = line[1]
		}
		return settings, nil
	})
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
		(SELECT groupArray(['setting', name, value]) FROM system.settings WHERE alias_for = '' AND (changed OR has(splitByChar(' ', `+names+`), name))),
		(SELECT groupArray(['table', name]) FROM system.tables WHERE database = '' AND is_temporary),
		arrayMap(name -> ['role', name], arraySort(currentRoles())), arrayMap(name -> ['enabled', name], arraySort(enabledRoles())))`, "")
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
			// The question itself sets the offset.
			if value, ok := own.Changed[name]; name != "offset" && (!ok || value != line[2]) {
				session.Settings[name] = line[2]
			}
		}
	}
	if slices.Equal(enabled, a.Roles) {
		session.Roles = nil
	}
	return session, err
}
