package shardexec

import (
	"maps"
	"strconv"
	"strings"

	"shardwise/rewrite/stage"
)

// serverQuerySize is a server's default max_query_size.
const serverQuerySize = 256 << 10

// exactBlocks are the values under which a node sends blocks with their types unchanged.
var exactBlocks = map[string]bool{
	"low_cardinality_allow_in_native_format":                            true,
	"output_format_native_encode_types_in_binary_format":                false,
	"output_format_native_write_json_as_string":                         false,
	"output_format_native_use_flattened_dynamic_and_json_serialization": false,
	"partial_result_on_first_cancel":                                    false,
	"use_query_cache":                                                   false,
}

// exactInputs are the values under which a node reads what it is handed. The
// server's query cache knows a handed table by its name alone.
var exactInputs = map[string]bool{
	"input_format_native_decode_types_in_binary_format": false,
	"use_query_cache": false,
}

// Setting returns the value that the client or its profile gives a setting.
func (r *Request) Setting(name string) (string, bool) {
	if value, ok := r.Settings[name]; ok {
		return value, true
	}
	value, ok := r.Effective[name]
	return value, ok
}

// Enabled reports whether the client or its profile turns on a setting that is off by default.
func (r *Request) Enabled(name string) bool {
	value, _ := r.Setting(name)
	return Truthy(value)
}

// Truthy reads a Bool setting's value.
func Truthy(value string) bool {
	return value != "" && value != "0" && !strings.EqualFold(value, "false")
}

// MayChange reports whether the user may send a setting.
func (r *Request) MayChange(name string) bool {
	return r.Changeable == nil || r.Changeable(name)
}

// settingsFor returns what one query is sent.
func (r *Request) settingsFor(s *stage.Stage, sql string) map[string]string {
	settings := make(map[string]string, len(r.Settings)+len(s.Settings)+1)
	maps.Copy(settings, r.Settings)
	maps.Copy(settings, s.Settings)
	if len(s.Inputs) > 0 {
		r.restore(settings, exactInputs)
	}
	// A stage's text can be much longer than the client's, which has passed the limit already.
	limit := serverQuerySize
	if value, ok := r.Setting("max_query_size"); ok {
		limit, _ = strconv.Atoi(value)
	}
	if needed := len(sql) + 64; needed > limit && r.MayChange("max_query_size") {
		settings["max_query_size"] = strconv.Itoa(needed)
	}
	return settings
}

// restore undoes each of the given settings that the client or its profile has changed.
func (r *Request) restore(settings map[string]string, wanted map[string]bool) {
	for name, on := range wanted {
		if value, ok := r.Setting(name); !ok || Truthy(value) == on || !r.MayChange(name) {
			continue
		}
		settings[name] = "0"
		if on {
			settings[name] = "1"
		}
	}
}

// Quiet spares the node the logs and profile events that nobody will read.
func (t *Task) Quiet() {
	delete(t.Settings, "send_logs_level")
	if t.run.Changeable != nil && t.run.Changeable("send_profile_events") {
		t.Settings["send_profile_events"] = "0"
	}
}

// Private says that the proxy, not the client, reads the query's blocks.
func (t *Task) Private() {
	t.run.restore(t.Settings, exactBlocks)
	t.Quiet()
}
