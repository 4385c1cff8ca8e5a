package summary

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// grain is the length in seconds of the runs of time on which a function is constant.
type grain int64

const (
	minute      grain = 60
	quarterHour       = 15 * minute
	hour              = 60 * minute
	day               = 24 * hour
	// month only has to be a multiple of every shorter grain.
	month = 1000 * day
)

// bucket is a function of a time that is constant on each run of its grain.
type bucket struct {
	call *plan.Call
	// at is the position of the time among the arguments.
	at    int
	grain grain
	// starts is true if the function gives the start of the run.
	starts bool
	// onlyUTC is true if other zones' offsets or changes of the clock can cut a run in two.
	onlyUTC bool
}

var (
	starts = map[string]grain{
		"toStartOfMinute": minute, "toStartOfFiveMinutes": 5 * minute, "toStartOfTenMinutes": 10 * minute, "toStartOfFifteenMinutes": quarterHour,
		"toStartOfHour": hour, "toStartOfDay": day, "toDate": day, "toStartOfMonth": month,
	}
	parts = map[string]grain{
		"toMinute": minute, "toHour": hour, "toDayOfWeek": day, "toDayOfMonth": day, "toDayOfYear": day, "toYYYYMMDD": day, "toMonday": day, "toStartOfWeek": day,
		"toMonth": month, "toYYYYMM": month, "toQuarter": month, "toStartOfQuarter": month, "toYear": month, "toStartOfYear": month,
	}
	truncations = map[string]string{
		"minute": "toStartOfMinute", "hour": "toStartOfHour", "day": "toStartOfDay", "week": "toMonday",
		"month": "toStartOfMonth", "quarter": "toStartOfQuarter", "year": "toStartOfYear",
	}
	intervals = map[string]grain{"toIntervalSecond": 1, "toIntervalMinute": minute, "toIntervalHour": hour, "toIntervalDay": day}
)

func (b bucket) time() plan.Expr { return b.call.Args[b.at] }

func (b bucket) of(e plan.Expr) *plan.Call {
	args := slices.Clone(b.call.Args)
	args[b.at] = e
	return b.call.With(args...)
}

// bucketOf knows no call that names a zone of its own.
func bucketOf(e plan.Expr) (bucket, bool) {
	call, ok := e.(*plan.Call)
	if !ok || len(call.Args) == 0 || len(call.Args) > 2 {
		return bucket{}, false
	}
	b, name := bucket{call: call}, call.Name
	switch unit, written := call.Args[0].(*plan.Const); {
	case len(call.Args) == 1:
	case name == "dateTrunc" && written && unit.Kind == plan.StringConst && unit.Slot == 0:
		b.at, name = 1, truncations[strings.ToLower(syntax.Unquote(unit.SQL))]
	case name == "toStartOfInterval":
		b.grain = intervalOf(call.Args[1])
		b.starts, b.onlyUTC = true, b.grain != day && b.grain != 0 && quarterHour%b.grain != 0
		return b, b.grain != 0 && day%b.grain == 0
	case name != "toStartOfWeek" && name != "toDayOfWeek" || wholeNumber(call.Args[1]) < 0:
		return b, false
	}
	b.grain, b.starts = max(starts[name], parts[name]), starts[name] != 0
	b.onlyUTC = name == "toHour" || name == "toStartOfTenMinutes"
	return b, b.grain != 0
}

// intervalOf returns 0 for all but a positive number of seconds, minutes, hours or days.
func intervalOf(e plan.Expr) grain {
	if call, ok := e.(*plan.Call); ok && len(call.Args) == 1 {
		return intervals[call.Name] * grain(max(wholeNumber(call.Args[0]), 0))
	}
	return 0
}

// wholeNumber returns -1 for all but a small literal that later queries share.
func wholeNumber(e plan.Expr) int64 {
	if c, ok := e.(*plan.Const); ok && c.Slot == 0 {
		if n, err := strconv.ParseUint(c.SQL, 10, 32); err == nil {
			return int64(n)
		}
	}
	return -1
}

func isSeconds(t plan.Type) bool {
	return t.Base() == "DateTime" || strings.HasPrefix(string(t.Base()), "DateTime(")
}

// zoneOf returns the zone in which a DateTime is read, and "UTC" for each of that zone's names.
func (m *match) zoneOf(t plan.Type) string {
	if t.Base() == "DateTime" {
		t = m.Type(plan.Fn("toDateTime", plan.Int(0), plan.Fn("serverTimezone")))
	}
	return strings.TrimPrefix(strings.Trim(strings.TrimPrefix(string(t.Base()), "DateTime"), "(')"), "Etc/")
}

// holdsOn reports whether a bucket function can be relied on. Types wider than Date and DateTime have values that it wraps.
func (m *match) holdsOn(b bucket) bool {
	t := m.Type(b.time())
	return t.Base() == "Date" && b.grain >= day || isSeconds(t) && (!b.onlyUTC || m.zoneOf(t) == "UTC")
}

// bucketKeys lists the view's keys that are the starts of buckets of a time.
func (m *match) bucketKeys(moment plan.Expr) (buckets []bucket) {
	for _, key := range m.known {
		if b, ok := bucketOf(key.Expr); ok && b.starts && plan.Equal(b.time(), moment) && m.holdsOn(b) {
			buckets = append(buckets, b)
		}
	}
	slices.SortStableFunc(buckets, func(a, b bucket) int { return int(a.grain - b.grain) })
	return buckets
}

// fromFinerBucket takes a month from the start of an hour in it, say, in place of the time itself. It is for plan.Replace.
func (m *match) fromFinerBucket(e plan.Expr) plan.Expr {
	if slices.ContainsFunc(m.known, func(key plan.Item) bool { return plan.Equal(key.Expr, e) }) {
		return e
	}
	coarse, ok := bucketOf(e)
	if !ok {
		return nil
	}
	for _, fine := range m.bucketKeys(coarse.time()) {
		if coarse.grain%fine.grain != 0 || !m.holdsOn(coarse) {
			continue
		}
		// A Date has no zone, so a function of it that gives a time may give another one. Then its type differs too.
		if types, err := m.TryTypes(e, coarse.of(fine.call)); err == nil && types[0] == types[1] {
			return coarse.of(fine.call)
		}
	}
	return nil
}

// timeBound turns a bound on a time into one on its buckets, or returns nil.
// A bound between two buckets keeps or drops each whole. Any other leaves its own bucket to the table.
func (m *match) timeBound(cond plan.Expr) plan.Expr {
	moment, op, limit, ok := plan.Compared(cond)
	if !ok || op == "equals" || op == "notEquals" || plan.HasSubquery(limit) {
		return nil
	}
	buckets := m.bucketKeys(moment)
	if len(buckets) == 0 || !m.inRange(limit, m.Type(moment)) {
		return nil
	}
	b, t := buckets[0], m.Type(moment).Base()
	key, _ := plan.Restate(b.call, m.known)
	own := b.of(plan.Cast(limit, t))
	if m.aligned(limit, t, b.grain, op == "lessOrEquals" || op == "greater") {
		return plan.Fn(op, key, own)
	}
	// Without an index on the time, finding the ends would read the whole table.
	col, named := moment.(plan.Col)
	if !m.grouped || !named || !slices.Contains(strings.FieldsFunc(m.table.SortingKey, isPunctuation), m.names[col]) {
		return nil
	}
	inside := plan.Fn(strings.TrimSuffix(op, "OrEquals"), key, own)
	m.interior = append(m.interior, inside)
	return inside
}

func isPunctuation(r rune) bool { return strings.ContainsRune("(), `", r) }

// inRange reports whether a constant is a value of the time's own type, so that a cast to that changes nothing.
func (m *match) inRange(limit plan.Expr, t plan.Type) bool {
	literal, written := limit.(*plan.Const)
	if !written || literal.Kind == plan.ParamConst {
		own := m.Type(limit)
		return own == "Date" && t.Base() == "Date" || own == own.Base() && isSeconds(own) && isSeconds(t) || own == "Date" && m.isMidnight(limit, t)
	}
	seconds := isSeconds(t)
	return m.decide(literal, func(sql string) bool {
		_, ok := readTime(sql, seconds)
		return ok
	})
}

// isMidnight reports whether a Date beside a DateTime stands for the start of that day, whichever zone it is read in.
func (m *match) isMidnight(date plan.Expr, t plan.Type) bool {
	call, ok := plan.IsCall(date, "toDate")
	if !ok || len(call.Args) != 1 || m.zoneOf(t) != "UTC" || m.zoneOf("DateTime") != "UTC" {
		return false
	}
	if literal, written := call.Args[0].(*plan.Const); written {
		return literal.Kind == plan.StringConst && m.inRange(literal, "Date")
	}
	return isSeconds(m.Type(call.Args[0]))
}

// decide applies a test to a literal, and keeps the plan for those literals that give the same verdict.
func (m *match) decide(literal *plan.Const, test func(sql string) bool) bool {
	verdict := test(literal.SQL)
	m.Assume(func(later ...string) bool { return test(later[0]) == verdict }, literal)
	return verdict
}

// readTime reads a literal as a clock shows it, or a number as UTC does.
func readTime(sql string, seconds bool) (time.Time, bool) {
	at, err := time.Parse("'"+time.DateOnly+"'", sql)
	if err != nil && seconds && !strings.ContainsAny(sql, ".,") {
		at, err = time.Parse("'"+time.DateTime+"'", sql)
	}
	if n, notNumber := strconv.ParseUint(sql, 10, 32); notNumber == nil && seconds {
		at, err = time.Unix(int64(n), 0).UTC(), nil
	}
	return at, err == nil && at.Year() > 1970 && at.Year() < 2106
}

// aligned reports whether a constant is the first moment of a bucket, or the last.
func (m *match) aligned(limit plan.Expr, t plan.Type, g grain, last bool) bool {
	utc := !isSeconds(t) || m.zoneOf(t) == "UTC"
	// Where clocks go back at midnight, a day's last second comes twice.
	if last && g >= day && !utc {
		return false
	}
	if call, ok := limit.(*plan.Call); ok {
		return m.alignedCall(call, t, g, last)
	}
	literal, ok := limit.(*plan.Const)
	seconds := isSeconds(t)
	return ok && (literal.Kind == plan.StringConst || literal.Kind == plan.NumberConst && utc) && m.decide(literal, func(sql string) bool {
		at, ok := readTime(sql, seconds)
		if last && seconds {
			at = at.Add(time.Second)
		} else if last {
			at = at.AddDate(0, 0, 1)
		}
		return ok && grain(at.Unix())%min(g, day) == 0 && (g < month || at.Day() == 1)
	})
}

func (m *match) alignedCall(call *plan.Call, t plan.Type, g grain, last bool) bool {
	own := m.Type(call)
	if own == "Date" && isSeconds(t) {
		return !last && g <= day
	}
	if isSeconds(own) != isSeconds(t) || isSeconds(t) && m.zoneOf(own) != m.zoneOf(t) {
		return false
	}
	if b, ok := bucketOf(call); ok && b.starts && b.grain%g == 0 && !last && m.holdsOn(b) {
		return true
	}
	switch call.Name {
	case "toDateTime", "toDate", "fromUnixTimestamp":
		_, written := call.Args[0].(*plan.Const)
		return written && m.aligned(call.Args[0], t, g, last)
	case "plus", "minus":
		// Hours are added to an instant and days to a clock, which agree only where the clock never changes.
		step := intervalOf(call.Args[1])
		return step != 0 && step%g == 0 && g <= day && isSeconds(t) && m.zoneOf(t) == "UTC" && isSeconds(m.Type(call.Args[0])) && m.aligned(call.Args[0], t, g, last)
	}
	return false
}
