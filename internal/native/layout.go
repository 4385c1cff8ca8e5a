package native

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"shardwise/internal/exception"
)

// Kind is one of the few ways in which a column's bytes can be laid out.
type Kind uint8

// The kinds of a Vector.
const (
	// Fixed has Rows values of Width bytes in Data.
	Fixed Kind = iota
	// String has a length and that many bytes in Data for each row.
	String
	// Nullable has a null map in Data, and one child of as many rows.
	Nullable
	// Array has a UInt64 end offset in Data for each row, and one child with the elements.
	Array
	// Tuple has children of as many rows. JSON is a tuple of its paths.
	Tuple
	// LowCardinality has indexes of Width bytes in Data, and the dictionary as its child,
	// unless it has no rows. The dictionary is never Nullable: index 0 stands for NULL then.
	LowCardinality
	// Variant has a discriminator in Data for each row, 255 for NULL, and a child for each
	// alternative, with the rows that chose it. Dynamic is a variant of its types.
	Variant

	// dynamic and object turn into other kinds once their prefix is read.
	dynamic
	object
	// flatDynamic is like Variant, but NULL is the number of children, and Width can exceed 1.
	flatDynamic
)

// maxTypeDepth is far above what a server's parser lets through by default.
const maxTypeDepth = 300

// ErrOpaque reports a column whose end cannot be found from its type's name.
var ErrOpaque = exception.New(exception.NotImplemented,
	"A column of raw aggregate states, or of an unknown type, cannot be moved between nodes")

// layout is what a type's name says about its bytes. Layouts are shared, so nothing may change one.
type layout struct {
	kind     Kind
	width    int
	children []*layout
}

func fixedLayout(width int) *layout { return &layout{kind: Fixed, width: width} }

func layoutOf(kind Kind, children ...*layout) *layout { return &layout{kind: kind, children: children} }

var (
	stringLayout  = layoutOf(String)
	dynamicLayout = layoutOf(dynamic)
	// sharedPathsLayout holds the paths of a JSON value that have no column of their own.
	sharedPathsLayout = layoutOf(Array, layoutOf(Tuple, stringLayout, stringLayout))
	// plainLayouts has the types whose arguments, if any, do not affect their layout.
	plainLayouts = makePlainLayouts()
)

func makePlainLayouts() map[string]*layout {
	point := layoutOf(Tuple, fixedLayout(8), fixedLayout(8))
	line := layoutOf(Array, point)
	lines := layoutOf(Array, line)
	polygons := layoutOf(Array, lines)
	layouts := map[string]*layout{
		"String": stringLayout, "Dynamic": dynamicLayout,
		"Point": point, "Ring": line, "LineString": line, "MultiPoint": line,
		"Polygon": lines, "MultiLineString": lines, "MultiPolygon": polygons,
		"Geometry": layoutOf(Variant, line, lines, polygons, point, lines, line),
	}
	for width, names := range map[int]string{
		1: "UInt8 Int8 Bool Enum8 Nothing",
		2: "UInt16 Int16 Enum16 Date BFloat16",
		4: "UInt32 Int32 Float32 Date32 DateTime DateTime32 Time IPv4 Decimal32",
		8: "UInt64 Int64 Float64 DateTime64 Time64 Decimal64 IntervalNanosecond IntervalMicrosecond IntervalMillisecond " +
			"IntervalSecond IntervalMinute IntervalHour IntervalDay IntervalWeek IntervalMonth IntervalQuarter IntervalYear",
		16: "UInt128 Int128 UUID IPv6 Decimal128",
		32: "UInt256 Int256 Decimal256",
	} {
		for name := range strings.FieldsSeq(names) {
			layouts[name] = fixedLayout(width)
		}
	}
	return layouts
}

func parseLayout(typ string, depth int) (*layout, error) {
	if depth > maxTypeDepth {
		return nil, exception.New(exception.TooDeepAST, fmt.Sprintf("A type is nested more than %d deep", maxTypeDepth))
	}
	name, args, err := SplitType(typ)
	if err != nil {
		return nil, err
	}
	if plain, ok := plainLayouts[name]; ok {
		return plain, nil
	}
	switch n := len(args); {
	case name == "FixedString" && n == 1:
		width, err := sizeArgument(typ, args[0])
		return fixedLayout(width), err
	case name == "Decimal" && n > 0:
		precision, err := sizeArgument(typ, args[0])
		step, _ := slices.BinarySearch([]int{9, 18, 38}, precision)
		return fixedLayout(4 << step), err
	case name == "QBit" && n == 2:
		return qbitLayout(typ, args)
	case name == "SimpleAggregateFunction" && n > 1:
		return parseLayout(args[1], depth+1)
	case name == "Nullable" && n == 1:
		return parseChildren(Nullable, args, depth)
	case name == "Array" && n == 1:
		return parseChildren(Array, args, depth)
	case name == "LowCardinality" && n == 1:
		l, err := parseChildren(LowCardinality, args, depth)
		if err == nil && l.children[0].kind == Nullable {
			l.children = l.children[0].children
		}
		return l, err
	case name == "Tuple" && n == 0:
		return fixedLayout(1), nil
	case name == "Tuple":
		return parseChildren(Tuple, args, depth)
	case name == "Map" && n == 2, name == "Nested" && n > 0:
		entry, err := parseChildren(Tuple, args, depth)
		return layoutOf(Array, entry), err
	case name == "Variant" && n <= nullDiscriminator:
		return parseChildren(Variant, args, depth)
	case name == "JSON":
		return parseChildren(object, typedPaths(args), depth)
	}
	return nil, fmt.Errorf("%w: %.200s", ErrOpaque, typ)
}

func parseChildren(kind Kind, elements []string, depth int) (*layout, error) {
	l := &layout{kind: kind, children: make([]*layout, len(elements))}
	for i, element := range elements {
		_, typ := splitElement(element)
		child, err := parseLayout(typ, depth+1)
		if err != nil {
			return nil, err
		}
		l.children[i] = child
	}
	return l, nil
}

func sizeArgument(typ, arg string) (int, error) {
	size, err := strconv.ParseInt(arg, 10, 32)
	if err != nil || size <= 0 {
		return 0, badType(typ)
	}
	return int(size), nil
}

// qbitLayout is one plane for each bit of the element type.
func qbitLayout(typ string, args []string) (*layout, error) {
	element, ok := plainLayouts[args[0]]
	if !ok || element.kind != Fixed {
		return nil, badType(typ)
	}
	dimension, err := sizeArgument(typ, args[1])
	return layoutOf(Tuple, slices.Repeat([]*layout{fixedLayout((dimension + 7) / 8)}, 8*element.width)...), err
}

// typedPaths picks the "path Type" arguments of a JSON type, in the order of their data.
func typedPaths(args []string) []string {
	byPath := map[string]string{}
	for _, arg := range args {
		path, typ := splitElement(arg)
		isLimit := path == "" || strings.HasPrefix(typ, "=") || !isQuote(arg[0]) && strings.Contains(path, "=")
		if !isLimit && !strings.HasPrefix(arg, "SKIP ") {
			byPath[path] = arg
		}
	}
	var typed []string
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		typed = append(typed, byPath[path])
	}
	return typed
}
