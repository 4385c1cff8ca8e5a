package syntax

import "strings"

// OwnSettingPrefix starts the name of each setting that is the proxy's, and that no server may see.
const OwnSettingPrefix = "shardwise_"

// settingList reads the assignments after the word at i, and returns them with the extent of each.
func (s *script) settingList(i int) (settings []Setting, extents []extent) {
	for s.isName(i + 1) {
		start, end := i+1, i+2
		setting := Setting{Name: s.name(start), SQL: "true", Value: "1"}
		for ; s.key(end) == "." && s.isName(end+1); end += 2 {
			setting.Name += "." + s.name(end+1)
		}
		if s.key(end) == "=" {
			value := s.settingValue(end + 1)
			setting.SQL, setting.Value, end = s.source(value), s.plainValue(value), value.end
		}
		settings, extents = append(settings, setting), append(extents, extent{start, end})
		if i = end; s.key(i) != "," {
			break
		}
	}
	return settings, extents
}

func (s *script) settingValue(start int) extent {
	i := start
	if s.keyIn(i, "-", "+") || s.isName(i) && s.key(i+1) == "(" && !s.startsQuery(i+1) {
		i++
	}
	return extent{start, min(s.skip(i), len(s.tokens))}
}

func (s *script) plainValue(value extent) string {
	switch {
	case s.isWord(value.start, "true"):
		return "1"
	case s.isWord(value.start, "false"):
		return "0"
	case s.isWord(value.start, "DEFAULT"):
		return ""
	case value.end == value.start+1:
		return s.name(value.start)
	}
	return s.source(value)
}

// settingsEnd is the index after the assignments that follow the word at i.
func settingsEnd(i int, extents []extent) int {
	if len(extents) == 0 {
		return i + 1
	}
	return extents[len(extents)-1].end
}

// ownSettingEdits removes the proxy's settings from every SETTINGS clause, and from SET.
func (s *script) ownSettingEdits() []edit {
	var edits []edit
	for i := 0; i < len(s.tokens); i++ {
		if s.tokens[i].key != "SETTINGS" && (i > 0 || !s.isWord(0, "SET")) {
			continue
		}
		settings, extents := s.settingList(i)
		var kept []string
		for n, setting := range settings {
			if !strings.HasPrefix(setting.Name, OwnSettingPrefix) {
				kept = append(kept, s.source(extents[n]))
			}
		}
		clause := extent{i, settingsEnd(i, extents)}
		if len(kept) == 0 && len(settings) > 0 {
			edits = append(edits, s.replacing(clause, ""))
		} else if len(kept) < len(settings) {
			edits = append(edits, s.replacing(clause, s.spelling(i)+" "+strings.Join(kept, ", ")))
		}
		i = clause.end - 1
	}
	return edits
}

// StripOwnSettings removes the proxy's settings from a query, at any depth.
func StripOwnSettings(query string) string {
	if !strings.Contains(query, OwnSettingPrefix) {
		return query
	}
	return applyEdits(query, newScript(query).ownSettingEdits())
}

// SettingsClause spells settings as " SETTINGS a = 1", without the proxy's own. It is empty if none is left.
func SettingsClause(settings []Setting) string {
	var items []string
	for _, setting := range settings {
		if !strings.HasPrefix(setting.Name, OwnSettingPrefix) {
			items = append(items, QuoteIdent(setting.Name)+" = "+setting.SQL)
		}
	}
	if len(items) == 0 {
		return ""
	}
	return " SETTINGS " + strings.Join(items, ", ")
}
