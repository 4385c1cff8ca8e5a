package bind

import (
	"slices"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// meaning holds the settings that the binder spells out. A subquery's SETTINGS clause can change them.
type meaning struct {
	ansi                                              bool
	joinNulls, groupNulls, nullForEmpty, nullIn       bool
	preferColumn, positional, starAlias, starComputed bool
	final, hoistsArithmetic, countsUniq               bool
	strictness, countDistinct, tableFilters           string
	unionMode, intersectMode, exceptMode              string
}

// Absorbed lists the settings that would act a second time on a stage's SQL, with the value that stops them.
var Absorbed = []struct {
	Name, Neutral string
	// Harmless ones find nothing left to do, so a user who may not change them loses nothing.
	Harmless bool
}{
	{"join_use_nulls", "0", true},
	{"group_by_use_nulls", "0", true},
	{"additional_table_filters", "{}", true},
	{"prefer_column_name_to_alias", "0", true},
	{"aggregate_functions_null_for_empty", "0", false},
	{"transform_null_in", "0", false},
}

// unplanned settings change a query's meaning in ways that the binder does not follow, unless they have this value.
var unplanned = map[string]bool{
	"empty_result_for_aggregation_by_empty_set":                  false,
	"empty_result_for_aggregation_by_constant_keys_on_empty_set": true,
	"any_join_distinct_right_table_keys":                         false,
	"analyzer_compatibility_join_using_top_level_identifier":     false,
	"analyzer_compatibility_apply_final_to_all_joined_tables":    false,
	"enable_global_with_statement":                               true,
	"enable_scopes_for_with_statement":                           true,
	"enable_order_by_all":                                        true,
	"enable_analyzer":                                            true,
	"allow_experimental_analyzer":                                true,
	"asterisk_include_virtual_columns":                           false,
	"exact_rows_before_limit":                                    false,
	"rows_before_aggregation":                                    false,
	"join_any_take_last_row":                                     false,
	"max_rows_to_group_by":                                       false,
}

// tuning settings change no answer, so a subquery's can be left out.
var tuning = []string{
	"max_threads", "max_block_size", "join_algorithm", "distributed_product_mode", "prefer_global_in_and_join",
	"optimize_skip_unused_shards", "prefer_localhost_replica", "joined_subquery_requires_alias", "optimize_read_in_order",
	"optimize_aggregation_in_order", "optimize_move_to_prewhere", "max_bytes_before_external_group_by", "max_bytes_before_external_sort",
	"group_by_two_level_threshold", "group_by_two_level_threshold_bytes", "use_query_cache", "log_comment",
}

// IsOn reads a boolean setting.
func IsOn(value string) bool {
	return value != "" && value != "0" && !strings.EqualFold(value, "false")
}

func newMeaning(settings map[string]string, ansi bool) meaning {
	m := meaning{positional: true, hoistsArithmetic: true, countsUniq: true, strictness: "ALL", countDistinct: "uniqExact", intersectMode: "ALL", exceptMode: "ALL"}
	for name, value := range settings {
		if usual, ok := unplanned[name]; ok && IsOn(value) != usual {
			plan.Refuse("the setting %s is changed", name)
		}
		m.set(name, value)
	}
	if ansi {
		m.ansi, m.joinNulls, m.groupNulls, m.preferColumn, m.nullIn = true, true, true, true, false
		m.strictness, m.unionMode, m.intersectMode, m.exceptMode = "ALL", "DISTINCT", "DISTINCT", "DISTINCT"
	}
	return m
}

// set reports whether the setting is one of the binder's.
func (m *meaning) set(name, value string) bool {
	flags := map[string]*bool{
		"join_use_nulls": &m.joinNulls, "group_by_use_nulls": &m.groupNulls, "aggregate_functions_null_for_empty": &m.nullForEmpty,
		"transform_null_in": &m.nullIn, "prefer_column_name_to_alias": &m.preferColumn, "enable_positional_arguments": &m.positional,
		"asterisk_include_alias_columns": &m.starAlias, "asterisk_include_materialized_columns": &m.starComputed, "final": &m.final,
		"optimize_arithmetic_operations_in_aggregate_functions": &m.hoistsArithmetic, "optimize_uniq_to_count": &m.countsUniq,
	}
	words := map[string]*string{
		"join_default_strictness": &m.strictness, "count_distinct_implementation": &m.countDistinct, "additional_table_filters": &m.tableFilters,
		"union_default_mode": &m.unionMode, "intersect_default_mode": &m.intersectMode, "except_default_mode": &m.exceptMode,
	}
	if flag, ok := flags[name]; ok {
		*flag = IsOn(value)
	} else if word, ok := words[name]; ok {
		*word = value
	}
	return flags[name] != nil || words[name] != nil
}

func (m meaning) with(settings []syntax.Setting) meaning {
	for _, setting := range settings {
		ignored := slices.Contains(tuning, setting.Name) || strings.HasPrefix(setting.Name, syntax.OwnSettingPrefix)
		// Stages get the outermost value of final, so a subquery cannot turn it off.
		if !ignored && (setting.Name == "final" || strings.EqualFold(setting.SQL, "DEFAULT") || !m.set(setting.Name, setting.Value)) {
			plan.Refuse("a subquery sets %s", setting.Name)
		}
	}
	return m
}
