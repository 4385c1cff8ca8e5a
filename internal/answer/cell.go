package answer

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const tolerance = 1e-9

var (
	number  = regexp.MustCompile(`-?\d+(?:\.\d+)?(?:e[-+]?\d+)?`)
	decimal = regexp.MustCompile(`^-?\d+\.\d+$`)
)

// sameCell looks inside arrays and tuples too: the text between the numbers must be equal.
func sameCell(got, want string, float bool) bool {
	if got == want {
		return true
	}
	if !float {
		return trimFraction(got) == trimFraction(want)
	}
	return slices.Equal(number.Split(got, -1), number.Split(want, -1)) &&
		slices.EqualFunc(number.FindAllString(got, -1), number.FindAllString(want, -1), closeEnough)
}

func closeEnough(got, want string) bool {
	a, _ := strconv.ParseFloat(got, 64)
	b, _ := strconv.ParseFloat(want, 64)
	return a == b || math.Abs(a-b) <= tolerance*max(1, min(math.Abs(a), math.Abs(b)))
}

// trimFraction makes 1.50 and 1.5 one spelling.
func trimFraction(cell string) string {
	if !strings.HasSuffix(cell, "0") || !decimal.MatchString(cell) {
		return cell
	}
	return strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
}

func roundNumbers(cell string) string {
	return number.ReplaceAllStringFunc(cell, func(text string) string {
		value, _ := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(value, 'g', 6, 64)
	})
}
