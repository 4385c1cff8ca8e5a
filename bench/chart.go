package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's geometry, in pixels.
const (
	chartLeft, chartTop, chartRight, chartBottom = 64, 76, 20, 44
	plotHeight                                   = 280
	leastPlotWidth, leastColumnWidth             = 780, 11
)

var chartSeries = []struct {
	label, color string
	targets      []string
}{
	{"Distributed engine, best mode (none: no mode is right)", "#d9730d", stockNames},
	{"One node with all the rows", "#8a8f98", []string{oneNode}},
	{"Shardwise", "#1f6feb", []string{shardwise}},
}

// chart draws each query's right times as dots on a logarithmic scale.
func (r results) chart(title string) string {
	lowest, highest := r.decades()
	column := max(leastPlotWidth/float64(len(r.queries)), leastColumnWidth)
	right := chartLeft + column*float64(len(r.queries))
	y := func(decade float64) float64 { return chartTop + plotHeight*(highest-decade)/(highest-lowest) }

	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %d" font-family="sans-serif" font-size="12" fill="#24292f">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="26" font-size="15" font-weight="bold">%s. Lower is faster.</text>
`, right+chartRight, chartTop+plotHeight+chartBottom, chartLeft, html.EscapeString(title))
	for decade := lowest; decade <= highest; decade++ {
		fmt.Fprintf(&b, `<path d="M%d %.1fH%.0f" stroke="#d8dee4"/><text x="%d" y="%.1[2]f" dy="4" text-anchor="end">%[5]g ms</text>`+"\n",
			chartLeft, y(decade), right, chartLeft-6, math.Pow(10, decade))
	}
	for i, q := range r.queries {
		x := chartLeft + column*(float64(i)+0.5)
		fmt.Fprintf(&b, `<path d="M%.1f %dv%d" stroke="#f0f2f5"/><text transform="translate(%.1[1]f %[4]d) rotate(-90)" dy="3" font-size="10" text-anchor="end">%s</text>`+"\n",
			x, chartTop, plotHeight, chartTop+plotHeight+8, html.EscapeString(q.name))
		for _, series := range chartSeries {
			if elapsed, ok := q.best(series.targets...); ok {
				fmt.Fprintf(&b, `<circle cx="%.1f" cy="%.1f" r="4" fill="%s"/>`+"\n", x, y(math.Log10(elapsed.Seconds()*1000)), series.color)
			}
		}
	}
	x := chartLeft + 4
	for _, series := range chartSeries {
		fmt.Fprintf(&b, `<circle cx="%d" cy="50" r="4" fill="%s"/><text x="%d" y="54">%s</text>`+"\n", x, series.color, x+10, series.label)
		x += 36 + 13*len(series.label)/2
	}
	return b.String() + "</svg>\n"
}

// decades are the powers of ten, in milliseconds, that enclose all the dots.
func (r results) decades() (lowest, highest float64) {
	lowest, highest = 1, 2
	for _, q := range r.queries {
		for _, series := range chartSeries {
			if elapsed, ok := q.best(series.targets...); ok {
				decade := math.Log10(elapsed.Seconds() * 1000)
				lowest, highest = min(lowest, math.Floor(decade)), max(highest, math.Ceil(decade))
			}
		}
	}
	return lowest, highest
}
