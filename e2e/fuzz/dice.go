package fuzz

import "pgregory.net/rapid"

// dice draws evenly. rapid's own integers lean towards small values, which would starve the later choices of a list.
type dice struct{ t *rapid.T }

var coin = rapid.Bool()

func (d dice) below(n int) int {
	const bits = 12
	value := 0
	for range bits {
		if value *= 2; coin.Draw(d.t, "bit") {
			value++
		}
	}
	return value * n >> bits
}

func (d dice) chance(percent int) bool { return d.below(100) < percent }

func pick[T any](d dice, choices ...T) T { return choices[d.below(len(choices))] }
