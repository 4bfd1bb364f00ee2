// Package chart draws the ratios of bench/compare against size, as SVG.
package chart

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"

	"github.com/sennit-go/sennit/internal/tools/measure"
)

// A Point is a ratio, with its interval, on one line of one panel. All three are positive.
type Point struct {
	Panel, Line      string
	Bytes            int // 0 for work that has no size
	Ratio, Low, High float64
}

// In pixels.
const (
	columns, margin         = 4, 12
	cellWidth, cellHeight   = 236, 180 // a panel with its labels
	plotLeft, plotTop       = 36, 26   // within the cell
	plotWidth, plotHeight   = 188, 128
	legendTop, legendHeight = 62, 18
)

// The picture has its own background, so it is legible on a page of either colour.
const style = `<style>
text { fill: #24292f } .paper { fill: #fff } .slower { fill: #d1242f; opacity: .06 }
.grid { stroke: #888; opacity: .25 } .one { stroke: #24292f }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .paper { fill: #0d1117 } .one { stroke: #e6edf3 } .slower { opacity: .12 } }
</style>`

var colours = []string{"#2f81d6", "#e08a00", "#1a9e77", "#d1508f", "#8c6bd8", "#a8793c", "#22a7c0", "#7d8590"}

type picture struct {
	bytes.Buffer
	lines []string
}

func (p *picture) add(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *picture) text(x, y float64, attributes, words string) {
	p.add(`<text x="%.0f" y="%.0f" %s>%s</text>`, x, y, attributes, html.EscapeString(words))
}

// pen opens a group in a line's colour. Dashes tell apart the lines that share one.
func (p *picture) pen(line int) {
	colour := colours[line%len(colours)]
	p.add(`<g stroke="%s" fill="%[1]s" stroke-width="1.6" stroke-linejoin="round" stroke-dasharray="6 %d">`, colour, 3*(line/len(colours)))
}

// Draw gives a picture with logarithmic axes. Panels and lines are in the order of their first points.
func Draw(title string, points []Point) []byte {
	var p picture
	var panels []string
	for _, point := range points {
		if !slices.Contains(panels, point.Panel) {
			panels = append(panels, point.Panel)
		}
		if !slices.Contains(p.lines, point.Line) {
			p.lines = append(p.lines, point.Line)
		}
	}
	top := legendTop + (len(p.lines)-1)/columns*legendHeight + margin
	p.add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="11">`,
		columns*cellWidth+2*margin, top+(len(panels)+columns-1)/columns*cellHeight+margin)
	p.add(`%s<rect class="paper" width="100%%" height="100%%" rx="6"/>`, style)
	p.text(margin, 24, `font-size="15" font-weight="bold"`, title)
	p.text(margin, 42, "", "Below 1, Sennit is faster. Points are medians, and bands are their 95% intervals. Each panel has its own scale of ratios.")
	for i, line := range p.lines {
		x, y := float64(margin+i%columns*cellWidth), float64(legendTop+i/columns*legendHeight)
		p.pen(i)
		p.add(`<path d="M%.0f %.0fh20" stroke-width="3"/></g>`, x, y)
		p.text(x+25, y+4, "", line)
	}
	for i, name := range panels {
		p.add(`<g transform="translate(%d %d)">`, margin+i%columns*cellWidth+plotLeft, top+i/columns*cellHeight+plotTop)
		p.panel(name, slices.DeleteFunc(slices.Clone(points), func(point Point) bool { return point.Panel != name }))
		p.add("</g>")
	}
	p.add("</svg>")
	return p.Bytes()
}

func (p *picture) panel(name string, points []Point) {
	slices.SortStableFunc(points, func(a, b Point) int { return a.Bytes - b.Bytes })
	// The axes are in powers of 2. The medians set the scale, and bands are cut off at its ends.
	least, most, widest := -1.0, 1.0, max(26, math.Log2(float64(points[len(points)-1].Bytes)))
	for _, point := range points {
		least, most = min(least, math.Floor(math.Log2(point.Ratio))), max(most, math.Ceil(math.Log2(point.Ratio)))
	}
	x := func(bytes int) float64 { return 6 + (plotWidth-12)*math.Log2(float64(bytes))/widest }
	y := func(ratio float64) float64 { return plotHeight * min(max((most-math.Log2(ratio))/(most-least), 0), 1) }

	p.text(0, -8, `font-size="13" font-weight="bold"`, name)
	p.add(`<rect class="slower" width="%d" height="%.1f"/>`, plotWidth, y(1))
	for power := least; power <= most; power++ {
		ratio := math.Exp2(power)
		p.add(`<path class="grid" d="M0 %.1fH%d"/>`, y(ratio), plotWidth)
		if math.Mod(power, math.Ceil((most-least)/8)) == 0 {
			label := fmt.Sprint(ratio)
			if power < 0 {
				label = fmt.Sprint("1/", 1/ratio)
			}
			p.text(-5, y(ratio)+4, `text-anchor="end"`, label)
		}
	}
	if points[len(points)-1].Bytes > 0 {
		for _, bytes := range []int{1, 1 << 10, 1 << 20, 64 << 20} {
			p.add(`<path class="grid" d="M%.1f 0V%d"/>`, x(bytes), plotHeight)
			p.text(x(bytes), plotHeight+14, `text-anchor="middle"`, measure.Size(bytes))
		}
	}
	p.add(`<path class="one" d="M0 %.1fH%d"/>`, y(1), plotWidth)

	for i, line := range p.lines {
		var medians, band, dots string
		for _, point := range points {
			if point.Line != line {
				continue
			}
			at := plotWidth * float64(i+1) / float64(len(p.lines)+1) // with no size, the lines stand side by side
			if point.Bytes > 0 {
				at = x(point.Bytes)
			}
			medians += fmt.Sprintf(" %.1f,%.1f", at, y(point.Ratio))
			band = fmt.Sprintf("%.1f,%.1f %s %.1f,%.1f", at, y(point.Low), band, at, y(point.High))
			dots += fmt.Sprintf(`<circle cx="%.1f" cy="%.1f" r="2.2" stroke="none"/>`, at, y(point.Ratio))
		}
		if dots != "" {
			p.pen(i)
			// The band's outline makes a bar of a lone point's interval.
			p.add(`<polygon points="%s" opacity=".2" stroke-width="3"/><polyline points="%s" fill="none"/>%s</g>`, band, medians, dots)
		}
	}
}
