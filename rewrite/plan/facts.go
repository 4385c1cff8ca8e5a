package plan

import "strings"

// Facts is what the planner knows of a function. An unknown function has none,
// so it is never assumed to be safe, strict, injective or monotonic.
type Facts uint16

// The facts.
const (
	// Strict functions give NULL if any argument is NULL.
	Strict Facts = 1 << iota
	// Total functions fail on no value.
	Total
	// Division functions fail only on a zero divisor.
	Division
	// Conversion functions fail only on text, floats and containers.
	Conversion
	// Comparison functions compare two values.
	Comparison
	// Injective functions of one argument map different values to different results.
	Injective
	// Spelling functions are injective but for times, of which a zone may spell two alike.
	Spelling
	// Monotonic functions of one date or time never reverse its order.
	Monotonic
	// Random functions are not deterministic: each call gives a new value.
	Random
	// Stateful functions depend on the rows and blocks that came before.
	Stateful
	// PerQuery functions are constant on a node, but differ between nodes.
	PerQuery
	// External functions read something that changes apart from the tables.
	External
)

var functionFacts = indexFacts(map[Facts]string{
	Strict | Total | Comparison: `equals notEquals less greater lessOrEquals greaterOrEquals`,
	Strict | Total: `plus minus multiply abs not in notIn like notLike ilike notILike match length lengthUTF8 empty notEmpty
		lower upper lowerUTF8 upperUTF8 substring substringUTF8 concat startsWith endsWith position positionUTF8 trimBoth round floor ceil sqrt exp log sign
		bitAnd bitOr bitXor cityHash64 sipHash64 xxHash64 intHash32 intHash64 isNaN isFinite isInfinite
		toMonth toQuarter toDayOfMonth toDayOfWeek toDayOfYear toHour toMinute toSecond toStartOfInterval toTimeZone dateDiff dateTrunc
		toStartOfWeek toStartOfFiveMinutes toStartOfTenMinutes toStartOfFifteenMinutes
		addDays addMonths addYears addHours subtractDays subtractMonths subtractYears subtractHours toIntervalDay toIntervalMonth toIntervalYear`,
	Strict | Total | Injective:      `negate bitNot reverse hex bin toNullable toLowCardinality`,
	Total | Spelling:                `toString`,
	Strict | Conversion | Monotonic: `toDate`,
	Strict | Total | Monotonic:      `toYear toYYYYMM toYYYYMMDD toStartOfYear toStartOfQuarter toStartOfMonth toMonday toStartOfDay toStartOfHour toStartOfMinute`,
	Strict | Division:               `divide modulo intDiv`,
	Strict | Conversion: `toDate32 toDateTime toDateTime64 toUnixTimestamp toFloat32 toFloat64
		toInt8 toInt16 toInt32 toInt64 toUInt8 toUInt16 toUInt32 toUInt64`,
	Total: `and or xor if multiIf caseWithExpression coalesce ifNull nullIf assumeNotNull isNull isNotNull isNotDistinctFrom isDistinctFrom
		nullIn notNullIn least greatest tuple tupleElement array arrayElement has hasAny hasAll mapContains mapKeys mapValues materialize toTypeName
		arrayExists arrayAll arrayFilter arrayMap arrayCount JSONExtractString JSONExtractInt JSONExtractFloat JSONHas accurateCastOrNull`,
	Random: `rand rand32 rand64 randCanonical randUniform randNormal randLogNormal randBinomial randNegativeBinomial randPoisson randBernoulli
		randExponential randChiSquared randStudentT randFisherF randomString randomFixedString randomPrintableASCII randomStringUTF8 fuzzBits
		generateUUIDv4 generateUUIDv7 generateULID generateSnowflakeID generateSerialID dateTimeToUUIDv7 nowInBlock nowInBlock64
		arrayShuffle arrayPartialShuffle arrayRandomSample sleep sleepEachRow`,
	Stateful: `rowNumberInAllBlocks rowNumberInBlock blockNumber blockSize neighbor runningAccumulate runningDifference
		runningDifferenceStartingWithFirstValue runningConcurrency`,
	PerQuery: `randConstant uptime version serverUUID`,
	External: `hostName fqdn FQDN queryID initialQueryID getMacro file joinGet joinGetOrNull hasColumnInTable`,
})

func indexFacts(groups map[Facts]string) map[string]Facts {
	index := map[string]Facts{}
	for facts, names := range groups {
		for name := range strings.FieldsSeq(names) {
			index[name] = facts
		}
	}
	return index
}

// FactsOf returns what is known of a function, by its canonical name.
func FactsOf(name string) Facts {
	if strings.HasPrefix(name, "dict") {
		return External
	}
	return functionFacts[name]
}

// Mirrored maps a comparison to the one with its sides exchanged.
var Mirrored = map[string]string{
	"equals": "equals", "notEquals": "notEquals",
	"less": "greater", "greater": "less", "lessOrEquals": "greaterOrEquals", "greaterOrEquals": "lessOrEquals",
}

// Negated maps a comparison to its opposite, NaN aside.
var Negated = map[string]string{
	"equals": "notEquals", "notEquals": "equals",
	"less": "greaterOrEquals", "greaterOrEquals": "less", "greater": "lessOrEquals", "lessOrEquals": "greater",
}

// Compared returns "e op constant" with the constant on the right.
func Compared(cond Expr) (e Expr, op string, constant Expr, ok bool) {
	call, ok := cond.(*Call)
	switch {
	case !ok || FactsOf(call.Name)&Comparison == 0:
		return nil, "", nil, false
	case Constant(call.Args[1]):
		return call.Args[0], call.Name, call.Args[1], true
	}
	return call.Args[1], Mirrored[call.Name], call.Args[0], Constant(call.Args[0])
}

// ListItems returns the members of IN's right side, if it is a list and not a subquery.
func ListItems(set Expr) ([]Expr, bool) {
	if list, ok := IsCall(set, "tuple", "array"); ok {
		return list.Args, true
	}
	literal, ok := set.(*Const)
	return []Expr{set}, ok && literal.Kind != ParamConst
}
