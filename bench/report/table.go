package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Table is Markdown. A figure is a median, with the least and the greatest sample.
func (rs Results) Table() string {
	var table strings.Builder
	table.WriteString("| Measure | Bobbin | Hadoop as shipped | Hadoop tuned | Times better | Goal |\n|---|---|---|---|---|---|\n")
	for _, r := range rs {
		var ratios, goals []string
		for _, v := range r.verdicts() {
			ratios = append(ratios, figure(v.ratio)+v.against(" against "))
			goals = append(goals, v.String())
		}
		fmt.Fprintf(&table, "| %s, %s | %s | %s | %s | %s | %s |\n", r.Name, r.Unit,
			spread(r.Samples[Bobbin]), spread(r.Samples[Shipped]), spread(r.Samples[Tuned]), strings.Join(ratios, "; "), strings.Join(goals, "; "))
	}
	return table.String()
}

// A verdict holds a ratio to its goal.
type verdict struct {
	over        Side
	ratio, goal float64
}

func (r *Result) verdicts() (verdicts []verdict) {
	for _, over := range []Side{Better, Shipped, Tuned} {
		if ratio, ok := r.Advantage(over); ok && r.Goals[over] > 0 {
			verdicts = append(verdicts, verdict{over, ratio, r.Goals[over]})
		}
	}
	return verdicts
}

func (v verdict) met() bool { return v.ratio >= v.goal }

func (v verdict) against(words string) string {
	if v.over == Better {
		return ""
	}
	return words + string(v.over)
}

func (v verdict) String() string {
	if v.met() {
		return fmt.Sprint(v.goal)
	}
	return fmt.Sprint(v.goal, ", **missed**")
}

func spread(samples []float64) string {
	if len(samples) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s–%s)", figure(Median(samples)), figure(slices.Min(samples)), figure(slices.Max(samples)))
}

// figure has three significant digits, and commas between thousands.
func figure(value float64) string {
	if value == 0 {
		return "0"
	}
	decimals := 2 - int(math.Floor(math.Log10(value)))
	scale := math.Pow10(decimals)
	text := strconv.FormatFloat(math.Round(value*scale)/scale, 'f', max(0, decimals), 64)
	for i := len(text) - 3; decimals <= 0 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
