// Package report keeps the samples of a side-by-side run, and shows them as a table and a chart.
package report

import (
	"cmp"
	"slices"
)

// A Side is one of the contestants.
type Side string

// Better is not run: it stands for whichever of Hadoop's two did better at a measure.
const (
	Bobbin  Side = "bobbin"
	Shipped Side = "shipped"
	Tuned   Side = "tuned"
	Better  Side = "better"
)

// A Measure is a row of the table.
type Measure struct {
	// Row orders the table.
	Row  int
	Name string
	// Unit has no spaces, as Go's benchmark format asks.
	Unit string
	// More is set if more is better.
	More bool
	// Goals say how many times better than a side Bobbin should be. 1 means no worse.
	Goals map[Side]float64
}

// A Result is a measure with its samples.
type Result struct {
	Measure
	Samples map[Side][]float64
}

// Results are in the order of their rows.
type Results []*Result

// Add records samples.
func (rs *Results) Add(m Measure, side Side, samples ...float64) {
	r := rs.result(m)
	r.Samples[side] = append(r.Samples[side], samples...)
}

func (rs *Results) result(m Measure) *Result {
	i, found := slices.BinarySearchFunc(*rs, m, func(r *Result, m Measure) int {
		return cmp.Or(cmp.Compare(r.Row, m.Row), cmp.Compare(r.Name, m.Name))
	})
	if !found {
		*rs = slices.Insert(*rs, i, &Result{m, map[Side][]float64{}})
	}
	return (*rs)[i]
}

// Advantage is how many times better than a side Bobbin's median is. It is false if either has no samples.
func (r *Result) Advantage(over Side) (float64, bool) {
	if over == Better {
		shipped, ranShipped := r.Advantage(Shipped)
		tuned, ranTuned := r.Advantage(Tuned)
		if ranShipped && ranTuned {
			return min(shipped, tuned), true
		}
		return shipped + tuned, ranShipped || ranTuned
	}
	if len(r.Samples[Bobbin]) == 0 || len(r.Samples[over]) == 0 {
		return 0, false
	}
	ours, theirs := Median(r.Samples[Bobbin]), Median(r.Samples[over])
	if r.More {
		return ours / theirs, true
	}
	return theirs / ours, true
}

// Median needs at least one sample.
func Median(samples []float64) float64 { return Quantile(samples, 0.5) }

// Quantile interpolates between the nearest two samples. It needs at least one.
func Quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	at := q * float64(len(sorted)-1)
	below := int(at)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (at-float64(below))*(sorted[above]-sorted[below])
}
