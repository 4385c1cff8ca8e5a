package rewrite

import (
	"maps"
	"strconv"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/bind"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/rules"
	"shardwise/rewrite/syntax"
)

// The proxy's own settings.
const (
	dialectSetting  = "shardwise_dialect"
	disabledSetting = "shardwise_disabled_rules"
	seedSetting     = "shardwise_cost_seed"
)

// settings is all that is in force for one statement.
type settings struct {
	values map[string]string
	// clause holds those of the statement's own SETTINGS that are the server's.
	clause     map[string]string
	changeable func(string) bool

	ansi     bool
	disabled []string
	seed     uint64
}

func readSettings(request *Request) (settings, error) {
	s := settings{values: request.Settings, changeable: request.Changeable}
	if len(request.Statement.Settings) > 0 {
		s.values, s.clause = map[string]string{}, map[string]string{}
		maps.Copy(s.values, request.Settings)
	}
	for _, setting := range request.Statement.Settings {
		if s.values[setting.Name] = setting.Value; !strings.HasPrefix(setting.Name, syntax.OwnSettingPrefix) {
			s.clause[setting.Name] = setting.Value
		}
	}
	switch dialect := strings.ToLower(s.values[dialectSetting]); dialect {
	case "", "clickhouse", "ansi":
		s.ansi = dialect == "ansi"
	default:
		return s, badSetting(dialectSetting, "is 'clickhouse' or 'ansi'", s.values[dialectSetting])
	}
	s.disabled = strings.FieldsFunc(s.values[disabledSetting], func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range s.disabled {
		if !rules.Exists(name) {
			return s, badSetting(disabledSetting, "lists rules by name", name)
		}
	}
	// An estimate depends on what is hashed, so this rule follows the node's own switch.
	if value, set := s.values["optimize_injective_functions_inside_uniq"]; set && !bind.IsOn(value) {
		s.disabled = append(s.disabled, "UnwrapInjectiveInUniq")
	}
	if seed := s.values[seedSetting]; seed != "" {
		var err error
		if s.seed, err = strconv.ParseUint(seed, 10, 64); err != nil {
			return s, badSetting(seedSetting, "is a whole number", seed)
		}
	}
	return s, nil
}

func badSetting(name, rule, value string) error {
	return exception.New(exception.BadArguments, "The setting "+name+" "+rule+", not "+syntax.QuoteString(value))
}

// neutral is a setting with the value at which it does nothing.
type neutral struct{ name, value string }

// wholeResult settings act on a query's result, so they belong to the last stage alone.
var wholeResult = []neutral{
	{"limit", "0"}, {"offset", "0"}, {"extremes", "0"}, {"max_result_rows", "0"}, {"max_result_bytes", "0"},
	{"additional_result_filter", ""}, {"use_query_cache", "0"},
}

// overflowModes would silently shorten a stage if they were 'break'.
var overflowModes = []string{
	"read_overflow_mode", "read_overflow_mode_leaf", "group_by_overflow_mode", "sort_overflow_mode", "distinct_overflow_mode",
	"set_overflow_mode", "join_overflow_mode", "transfer_overflow_mode", "timeout_overflow_mode", "timeout_overflow_mode_leaf",
}

// acts reports whether a setting is not at its neutral value. A server shows a profile's limit as changed, but as 0.
func (s settings) acts(n neutral) bool {
	value, set := s.values[n.name]
	return set && (value != n.value && !strings.EqualFold(value, "false") || n.name == "limit" || n.name == "offset")
}

// override returns base with the given settings stopped. One that the user may not change makes the query unplannable, if it matters.
func (s settings) override(base map[string]string, stopped []neutral, matters func(string) bool) map[string]string {
	own := map[string]string{}
	maps.Copy(own, base)
	for _, n := range stopped {
		switch {
		case !s.acts(n):
		case s.changeable(n.name):
			own[n.name] = n.value
		case matters(n.name):
			plan.Refuse("the user may not change %s, which would act on every stage", n.name)
		}
	}
	return own
}

// last returns the settings of a planned query's last stage, without those that the binder has spelled out.
func (s settings) last() map[string]string {
	var absorbed []neutral
	harmless := map[string]bool{}
	for _, setting := range bind.Absorbed {
		absorbed, harmless[setting.Name] = append(absorbed, neutral{setting.Name, setting.Neutral}), setting.Harmless
	}
	return s.override(s.clause, absorbed, func(name string) bool { return !harmless[name] })
}

// inner returns the settings of the stages that hand their rows to another.
func (s settings) inner(base map[string]string) map[string]string {
	stopped := append([]neutral{}, wholeResult...)
	for _, mode := range overflowModes {
		stopped = append(stopped, neutral{mode, "throw"})
	}
	return s.override(base, stopped, func(name string) bool { return name != "extremes" && name != "use_query_cache" })
}

// steady reports whether every stage sees the client's value of a setting. One that is not set may be tuned, unless it is custom.
func (s settings) steady(name string) bool {
	value, set := s.values[name]
	inStages, sent := s.inner(s.last())[name]
	return set && (!sent || inStages == value) || strings.HasPrefix(name, "SQL_") || strings.HasPrefix(name, "custom_")
}

// streams reports whether the shards' rows can go to the client without a last stage.
func (s settings) streams() bool {
	return plan.All(wholeResult, func(n neutral) bool { return !s.acts(n) })
}

// asClause spells settings for a DESCRIBE.
func asClause(values map[string]string, statement []syntax.Setting) string {
	var list []syntax.Setting
	for _, setting := range statement {
		if values[setting.Name] == setting.Value {
			list = append(list, setting)
		}
	}
	for _, setting := range bind.Absorbed {
		if values[setting.Name] == setting.Neutral {
			list = append(list, syntax.Setting{Name: setting.Name, SQL: setting.Neutral})
		}
	}
	return syntax.SettingsClause(list)
}
