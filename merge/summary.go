package merge

import (
	"strconv"
	"strings"

	"shardwise/internal/chhttp"
	"shardwise/shardexec"
)

// counters is a progress or summary header, {"read_rows":"1",...}, with its fields in the server's order.
type counters []counter

type counter struct {
	name  string
	value uint64
}

func parseCounters(text string) counters {
	var parsed counters
	for field := range strings.SplitSeq(strings.Trim(text, "{}"), ",") {
		name, digits, _ := strings.Cut(field, ":")
		if value, err := strconv.ParseUint(strings.Trim(digits, `"`), 10, 64); err == nil {
			parsed = append(parsed, counter{strings.Trim(name, `"`), value})
		}
	}
	return parsed
}

func (c counters) get(name string) uint64 {
	for _, field := range c {
		if field.name == name {
			return field.value
		}
	}
	return 0
}

// set changes a field, if the server sent it.
func (c counters) set(name string, value uint64) {
	for i := range c {
		if c[i].name == name {
			c[i].value = value
		}
	}
}

func (c counters) String() string {
	fields := make([]string, len(c))
	for i, field := range c {
		fields[i] = `"` + field.name + `":"` + strconv.FormatUint(field.value, 10) + `"`
	}
	return "{" + strings.Join(fields, ",") + "}"
}

// meter turns one response's running totals into a task's progress.
type meter struct {
	task   *shardexec.Task
	before map[string]uint64
}

func (m *meter) report(header string) {
	now := parseCounters(header)
	if m.before == nil {
		m.before = map[string]uint64{}
	}
	more := func(name string) uint64 {
		before := m.before[name]
		m.before[name] = max(before, now.get(name))
		return m.before[name] - before
	}
	m.task.Advance(shardexec.Progress{
		ReadRows: more("read_rows"), ReadBytes: more("read_bytes"), TotalRows: more("total_rows_to_read"),
		WrittenRows: more("written_rows"), WrittenBytes: more("written_bytes"),
	})
	m.task.Gave(more("result_rows"), 0)
}

// sign makes a node's headers speak for the whole query. Result holds more fields to change.
func (x *httpRun) sign(header *chhttp.Header, result counters) {
	header.Set(chhttp.HeaderQueryID, x.run.QueryID)
	summary := parseCounters(header.Get(chhttp.HeaderSummary))
	if len(summary) == 0 {
		return
	}
	p := x.run.Progress()
	whole := counters{
		{"read_rows", p.ReadRows}, {"read_bytes", p.ReadBytes}, {"total_rows_to_read", p.TotalRows},
		{"written_rows", p.WrittenRows}, {"written_bytes", p.WrittenBytes}, {"elapsed_ns", uint64(x.run.Elapsed())},
	}
	for _, field := range append(whole, result...) {
		summary.set(field.name, field.value)
	}
	header.Set(chhttp.HeaderSummary, summary.String())
}
