package shardkey

import (
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"shardwise/rewrite/syntax"
)

type family int

const (
	integer family = iota
	date
	dateTime
	text
	identifier
)

// dataType is a type without its Nullable and LowCardinality, which change no hash.
type dataType struct {
	family family
	// size is in bytes, and 0 for String.
	size   int
	signed bool
}

// value is a number, extended to 64 bits as its sign requires, or else bytes as the server stores them.
type value struct {
	number uint64
	bytes  string
}

var (
	namedTypes = map[string]dataType{
		"UInt8": {size: 1}, "UInt16": {size: 2}, "UInt32": {size: 4}, "UInt64": {size: 8},
		"Int8": {size: 1, signed: true}, "Int16": {size: 2, signed: true}, "Int32": {size: 4, signed: true}, "Int64": {size: 8, signed: true},
		"Date": {family: date, size: 2}, "Date32": {family: date, size: 4, signed: true}, "DateTime": {family: dateTime, size: 4},
		"String": {family: text}, "FixedString": {family: text}, "UUID": {family: identifier, size: 16},
	}
	typeName = regexp.MustCompile(`^(?:LowCardinality\()?(?:Nullable\()?(\w+)(?:\((\d+))?`)
	// plainNumber leaves out spellings that have had more than one meaning, such as 010.
	plainNumber = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
	// plainString leaves out the rare escapes.
	plainString = regexp.MustCompile(`^'(?:[^'\\]|''|\\['\\nt0])*'$`)
)

func typeNamed(name string) (dataType, bool) {
	parts := typeName.FindStringSubmatch(name)
	if parts == nil {
		return dataType{}, false
	}
	t, known := namedTypes[parts[1]]
	if parts[1] == "FixedString" {
		length, err := strconv.ParseUint(parts[2], 10, 16)
		t.size, known = int(length), err == nil
	}
	return t, known
}

// constant gives a literal the type that the server would: the narrowest that holds it.
func constant(sql string) (dataType, value, bool) {
	if plainString.MatchString(sql) {
		return namedTypes["String"], value{bytes: syntax.Unquote(sql)}, true
	}
	for size := 1; size <= 8; size *= 2 {
		t := dataType{size: size, signed: strings.HasPrefix(sql, "-")}
		if v, fits := t.parseNumber(sql); fits {
			return t, v, true
		}
	}
	return dataType{}, value{}, false
}

// parse returns the one value of the type that equals a literal.
func (t dataType) parse(literal string) (value, bool) {
	if !plainString.MatchString(literal) {
		if t.family == integer || t.family == dateTime {
			return t.parseNumber(literal)
		}
		return value{}, false
	}
	switch content := syntax.Unquote(literal); t.family {
	case integer:
		return t.parseNumber(content)
	case date:
		return t.parseDate(content)
	case text:
		return value{bytes: content + strings.Repeat("\x00", max(0, t.size-len(content)))}, t.size == 0 || len(content) <= t.size
	case identifier:
		id, err := uuid.Parse(content)
		return value{bytes: swapHalves(id[:])}, err == nil && strings.EqualFold(id.String(), content)
	default:
		// The text of a time depends on a time zone.
		return value{}, false
	}
}

func (t dataType) parseNumber(digits string) (value, bool) {
	if !plainNumber.MatchString(digits) {
		return value{}, false
	}
	if t.signed {
		number, err := strconv.ParseInt(digits, 10, 8*t.size)
		return value{number: uint64(number)}, err == nil
	}
	number, err := strconv.ParseUint(digits, 10, 8*t.size)
	return value{number: number}, err == nil
}

const secondsADay = 24 * 60 * 60

// parseDate declines dates outside the type's range, which the server may clamp.
func (t dataType) parseDate(content string) (value, bool) {
	day, err := time.Parse(time.DateOnly, content)
	days := day.Unix() / secondsADay
	inRange := days >= 0 && days <= math.MaxUint16
	if t.signed {
		inRange = day.Year() >= 1900 && day.Year() < 2299
	}
	return value{number: uint64(days)}, err == nil && inRange
}

// swapHalves turns a UUID's written order into its stored one, two little-endian words, and back.
func swapHalves(id []byte) string {
	stored := binary.LittleEndian.AppendUint64(nil, binary.BigEndian.Uint64(id))
	return string(binary.LittleEndian.AppendUint64(stored, binary.BigEndian.Uint64(id[8:])))
}

func (t dataType) numeric() bool {
	return t.family == integer || t.family == date || t.family == dateTime
}

// wrap cuts a number to the type's size, as a cast does.
func (t dataType) wrap(number uint64) uint64 {
	spare := 64 - 8*t.size
	if t.signed {
		return uint64(int64(number<<spare) >> spare)
	}
	return number << spare >> spare
}

func (t dataType) negative(v value) bool { return t.signed && int64(v.number) < 0 }

func (t dataType) stored(v value) []byte {
	if t.numeric() {
		return binary.LittleEndian.AppendUint64(nil, v.number)[:t.size]
	}
	return []byte(v.bytes)
}

func (v value) day() time.Time { return time.Unix(int64(v.number)*secondsADay, 0).UTC() }
