package explain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// page collects lines.
type page []string

// add appends text, which may have several lines, at a depth.
func (p *page) add(depth int, format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		*p = append(*p, strings.Repeat("  ", depth)+strings.TrimSuffix(line, "\n"))
	}
}

func (p *page) section(title string, texts ...string) {
	if len(texts) > 0 && texts[0] != "" {
		p.add(0, "%s:", title)
		p.add(1, "%s", strings.Join(texts, "\n"))
	}
}

func (r *report) lines() []string {
	var p page
	p.add(0, "Route: %s%s", r.Route, after(", because ", r.Reason))
	for _, s := range r.Stages {
		s.write(&p)
	}
	if r.Stream != "" {
		p.add(0, "Stream: the shards' rows can be %s in the proxy, in place of the last stage", r.Stream)
	}
	if len(r.Assumes) > 0 {
		p.add(0, "Rests on the proofs for: %s", strings.Join(r.Assumes, ", "))
	}
	p.section("Notes", r.Notes...)
	var rules []string
	for _, fired := range r.Rules {
		rules = append(rules, fired.Rule+after(": ", fired.Reason))
	}
	p.section("Rules"+after(" for a query of class ", r.Class), rules...)
	p.section("Rewritten", r.Rewritten)
	p.section("Logical plan", r.Logical)
	if r.Milliseconds > 0 {
		p.add(0, "Elapsed: %.2f ms", r.Milliseconds)
	}
	return p
}

func (s stageReport) write(p *page) {
	site, estimate := s.Site, ""
	if len(s.Shards) == 1 {
		site = "shard"
	}
	var shards []string
	for _, shard := range s.Shards {
		shards = append(shards, strconv.Itoa(shard))
	}
	if s.EstimatedRows > 0 {
		estimate = fmt.Sprintf(" (estimated rows: %.0f)", s.EstimatedRows)
	}
	p.add(0, "Stage %d on %s%s%s", s.ID, site, after(" ", strings.Join(shards, ", ")), estimate)
	for _, in := range s.Inputs {
		p.add(1, "%s = %s of stage %d", in.Table, in.Mode, in.From)
	}
	if len(s.ShardSQL) == 0 || len(s.ShardSQL) < len(s.Shards) {
		p.add(1, "%s", s.SQL)
	}
	for _, shard := range slices.Sorted(maps.Keys(s.ShardSQL)) {
		p.add(1, "On shard %d: %s", shard, s.ShardSQL[shard])
	}
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		settings = append(settings, name+" = "+s.Settings[name])
	}
	p.add(1, "%s", after("Settings: ", strings.Join(settings, ", ")))
	for _, run := range s.Runs {
		p.add(1, "Shard %d (%s): read %d rows, sent %d rows in %d bytes, %.2f ms",
			run.Shard, run.Node, run.ReadRows, run.Rows, run.Bytes, run.Milliseconds)
	}
}

// after puts a prefix before a text that is not empty.
func after(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
