package cluster

import (
	"slices"
	"strconv"
	"strings"
)

// span is what a part's name says: partition_first_last_level, and then the mutation if there was one.
type span struct {
	partition             string
	first, last, mutation uint64
}

func spanOf(name string) (s span, ok bool) {
	fields := strings.Split(name, "_")
	if len(fields) != 4 && len(fields) != 5 {
		return span{}, false
	}
	var numbers [4]uint64
	for i, field := range fields[1:] {
		var err error
		if numbers[i], err = strconv.ParseUint(field, 10, 64); err != nil {
			return span{}, false
		}
	}
	return span{partition: fields[0], first: numbers[0], last: numbers[1], mutation: numbers[3]}, true
}

func (s span) covers(other span) bool {
	return s.partition == other.partition && s.first <= other.first && other.last <= s.last
}

// grewFrom reports whether inserts and merges alone can have made these parts out of the earlier ones.
func (set partSet) grewFrom(earlier partSet) bool {
	if set.version == earlier.version {
		return true
	}
	if set.patched || earlier.patched {
		return false
	}
	gone := map[part]span{}
	for _, p := range earlier.parts {
		gone[p], _ = spanOf(p.name)
	}
	fresh := slices.DeleteFunc(slices.Clone(set.parts), func(p part) bool {
		_, kept := gone[p]
		delete(gone, p)
		return kept
	})
	for _, p := range fresh {
		merged, ok := spanOf(p.name)
		var mutation uint64
		for old, s := range gone {
			if merged.covers(s) && old.name != p.name {
				mutation = max(mutation, s.mutation)
				delete(gone, old)
			}
		}
		if !ok || merged.mutation != mutation {
			return false
		}
	}
	return len(gone) == 0
}
