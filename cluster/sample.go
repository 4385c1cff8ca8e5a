package cluster

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"shardwise/rewrite/catalog"
)

const (
	buckets      = 32
	mostFrequent = 100
)

// sample is one column of some rows.
type sample struct {
	rows, bytes uint64
	// values leaves out NULLs.
	values []string
	// instants holds times again as seconds, since their text depends on a time zone.
	instants []float64
}

func (s *sample) add(more sample) {
	s.rows, s.bytes = s.rows+more.rows, s.bytes+more.bytes
	s.values, s.instants = append(s.values, more.values...), append(s.instants, more.instants...)
}

// summarize estimates the statistics of a table with this many rows.
func (s *sample) summarize(kind kind, rows float64) *catalog.ColumnStats {
	drawn := float64(max(s.rows, 1))
	stats := &catalog.ColumnStats{Width: float64(s.bytes) / drawn, Distinct: rows}
	if kind.class == composite {
		return stats
	}
	counts := map[string]int{}
	for _, value := range s.values {
		counts[value]++
	}
	stats.NullShare = float64(s.rows-uint64(len(s.values))) / drawn
	stats.Distinct = estimateDistinct(counts, float64(len(s.values)), min(1, drawn/rows))
	stats.Frequent = frequent(counts, len(s.values), drawn, drawn >= rows)
	stats.Bounds = bounds(s.numbers(kind.class))
	return stats
}

// estimateDistinct is Haas and Stokes's first-order jackknife, for a sample that is a share of all values.
func estimateDistinct(counts map[string]int, values, share float64) float64 {
	if values == 0 {
		return 0
	}
	once := 0.0
	for _, count := range counts {
		if count == 1 {
			once++
		}
	}
	return math.Round(float64(len(counts)) / (1 - (1-share)*once/values))
}

// frequent keeps every value of a column that has few, and otherwise those that are surely more common than the rest.
func frequent(counts map[string]int, values int, rows float64, whole bool) map[string]float64 {
	mean := float64(values) / float64(max(len(counts), 1))
	least := mean + 4*math.Sqrt(mean) + 2
	if whole {
		least = 1.25 * mean
	}
	var common []string
	for value, count := range counts {
		if len(value) < longestValue && (len(counts) <= mostFrequent || float64(count) >= least) {
			common = append(common, value)
		}
	}
	slices.SortFunc(common, func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	shares := map[string]float64{}
	for _, value := range common[:min(len(common), mostFrequent)] {
		shares[value] = float64(counts[value]) / rows
	}
	return shares
}

// numbers returns the finite values of a column that has an order.
func (s *sample) numbers(class class) []float64 {
	if class == instant || class == label {
		return s.instants
	}
	const secondsADay = 24 * 60 * 60
	numbers := make([]float64, 0, len(s.values))
	for _, value := range s.values {
		if class == date {
			if day, err := time.Parse(time.DateOnly, value); err == nil {
				numbers = append(numbers, float64(day.Unix()/secondsADay))
			}
		} else if number, err := strconv.ParseFloat(value, 64); err == nil && finite(number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func finite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }

func bounds(numbers []float64) []float64 {
	if len(numbers) == 0 {
		return nil
	}
	slices.Sort(numbers)
	cuts := make([]float64, buckets+1)
	for i := range cuts {
		cuts[i] = numbers[i*(len(numbers)-1)/buckets]
	}
	return cuts
}

// widen moves the outer bounds to extremes that the sample missed.
func widen(bounds []float64, least, greatest float64) {
	if len(bounds) > 0 && finite(least) && finite(greatest) {
		bounds[0], bounds[len(bounds)-1] = min(bounds[0], least), max(bounds[len(bounds)-1], greatest)
	}
}

// extrapolate sets the distinct count from a sketch of the first rows of a table, often all of them.
func extrapolate(stats *catalog.ColumnStats, distinct, read, all float64) {
	if read < all {
		// Values that repeat a hundred times have probably all been seen, unless the
		// sample, which is spread over the table, says otherwise. Rarer ones keep coming.
		if distinct*100 > read {
			distinct *= all / read
		}
		distinct = max(distinct, stats.Distinct)
	}
	stats.Distinct = math.Round(min(distinct, all))
}
