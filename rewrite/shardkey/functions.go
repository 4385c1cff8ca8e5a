package shardkey

import (
	"hash/crc32"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// function compiles a call with at least one argument. It returns the zero term for arguments that it does not know.
type function func(args []term) term

var functions = map[string]function{
	"modulo": modulo, "intDiv": intDiv, "toString": toString, "CRC32": checksum,
	"toUInt8": cast("UInt8"), "toUInt16": cast("UInt16"), "toUInt32": cast("UInt32"), "toUInt64": cast("UInt64"),
	"toInt8": cast("Int8"), "toInt16": cast("Int16"), "toInt32": cast("Int32"), "toInt64": cast("Int64"),
	"toYYYYMM":   ofDate(func(day time.Time) int { return day.Year()*100 + int(day.Month()) }),
	"toYYYYMMDD": ofDate(func(day time.Time) int { return day.Year()*10000 + int(day.Month())*100 + day.Day() }),
	"intHash32":  ofNumber(namedTypes["UInt32"], intHash32),
	"intHash64":  ofNumber(namedTypes["UInt64"], intHash64),

	"cityHash64": cityHash64.call, "sipHash64": sipHash64.call, "halfMD5": halfMD5.call,
	"xxHash32": xxHash32.call, "xxHash64": xxHash64.call,
	"murmurHash3_32": murmurHash32.call, "murmurHash3_64": murmurHash64.call,
}

func unary(args []term, accepted bool, result dataType, apply func(value) value) term {
	if !accepted || len(args) != 1 {
		return term{}
	}
	return term{result, func(row []value) (value, bool) {
		v, known := args[0].eval(row)
		if !known {
			return value{}, false
		}
		return apply(v), true
	}}
}

func ofNumber(result dataType, apply func(uint64) uint64) function {
	return func(args []term) term {
		return unary(args, args[0].numeric(), result, func(v value) value { return value{number: apply(v.number)} })
	}
}

func cast(name string) function { return ofNumber(namedTypes[name], namedTypes[name].wrap) }

func ofDate(apply func(time.Time) int) function {
	return func(args []term) term {
		return unary(args, args[0].family == date, namedTypes["UInt32"], func(v value) value { return value{number: uint64(apply(v.day()))} })
	}
}

func checksum(args []term) term {
	return unary(args, args[0].dataType == namedTypes["String"], namedTypes["UInt32"], func(v value) value {
		return value{number: uint64(crc32.ChecksumIEEE([]byte(v.bytes)))}
	})
}

func toString(args []term) term {
	from, result := args[0].dataType, namedTypes["String"]
	return unary(args, from == result || from.family != text && from.family != dateTime, result, func(v value) value {
		switch {
		case from.family == text:
			return v
		case from.family == identifier:
			return value{bytes: uuid.UUID([]byte(swapHalves([]byte(v.bytes)))).String()}
		case from.family == date:
			return value{bytes: v.day().Format(time.DateOnly)}
		case from.signed:
			return value{bytes: strconv.FormatInt(int64(v.number), 10)}
		}
		return value{bytes: strconv.FormatUint(v.number, 10)}
	})
}

func modulo(args []term) term {
	result := dataType{size: args[len(args)-1].size, signed: args[0].signed}
	if result.signed {
		result.size = min(8, 2*result.size)
	}
	return division(args, result, func(a, b uint64) uint64 { return a % b })
}

func intDiv(args []term) term {
	return division(args, args[0].dataType, func(a, b uint64) uint64 { return a / b })
}

// division declines a negative dividend, and a divisor that would be negative in the dividend's
// type: there the result follows C++'s conversions, and has changed between servers.
func division(args []term, result dataType, apply func(a, b uint64) uint64) term {
	if len(args) != 2 || args[0].family != integer || args[1].family != integer || args[1].signed {
		return term{}
	}
	dividend, divisor := args[0], args[1]
	return term{result, func(row []value) (value, bool) {
		a, knownA := dividend.eval(row)
		b, knownB := divisor.eval(row)
		if !knownA || !knownB || b.number == 0 || dividend.negative(a) || dividend.signed && b.number>>(8*dividend.size-1) != 0 {
			return value{}, false
		}
		return value{number: apply(a.number, b.number)}, true
	}}
}
