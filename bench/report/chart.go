package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's layout, in pixels.
const (
	width, plotLeft, plotRight = 900, 400, 840
	plotTop, rowHeight         = 56, 26
	barHeight                  = 14
)

// Chart is an SVG with a bar for each ratio and a mark at its goal, on a logarithmic scale.
func (rs Results) Chart() string {
	type row struct {
		label string
		verdict
	}
	var rows []row
	least, most := 1.0, 10.0
	for _, r := range rs {
		for _, v := range r.verdicts() {
			rows = append(rows, row{r.Name + v.against(", against "), v})
			least, most = min(least, v.ratio), max(most, v.ratio, v.goal)
		}
	}
	x := func(ratio float64) float64 {
		return plotLeft + (plotRight-plotLeft)*math.Log(ratio/least)/math.Log(most/least)
	}
	bottom := plotTop + rowHeight*len(rows)

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#222">`, width, bottom+32)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="16" y="24" font-size="16" font-weight="bold">How many times better than Hadoop</text>`)
	draw(`<text x="16" y="43" fill="#666">Ratios of medians. The black mark is the goal, and an orange bar misses it.</text>`)
	for tick := 1.0; tick <= most; tick *= 10 {
		draw(`<path d="M%.1f %dV%d" stroke="#ccc"/>`, x(tick), plotTop, bottom)
		draw(`<text x="%.1f" y="%d" text-anchor="middle" fill="#666">%.0f×</text>`, x(tick), bottom+18, tick)
	}
	for i, r := range rows {
		top := plotTop + rowHeight*i + (rowHeight-barHeight)/2
		colour := "#e08214"
		if r.met() {
			colour = "#2b7bba"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-10, top+barHeight-2, html.EscapeString(r.label))
		draw(`<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`, min(x(1), x(r.ratio)), top, math.Abs(x(r.ratio)-x(1)), barHeight, colour)
		draw(`<path d="M%.1f %dv%d" stroke="#000" stroke-width="2"/>`, x(r.goal), top-3, barHeight+6)
		draw(`<text x="%.1f" y="%d">%s×</text>`, x(max(r.ratio, r.goal))+6, top+barHeight-2, figure(r.ratio))
	}
	return svg.String() + "</svg>\n"
}
