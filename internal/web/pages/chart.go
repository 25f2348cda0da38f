package pages

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Drawings are in percent of their width and height, so they stretch to any screen while their text does not.

// A chart is amounts over time.
type chart struct {
	Title, Note string
	// Summary is what it says to one who cannot see it.
	Summary        string
	Across, Levels []tick
	Paths          []stroke
	// Crosses mark where something failed.
	Crosses []point
	// Columns say what is under the pointer.
	Columns []column
	Legend  []stroke

	top float64
}

type tick struct {
	At   float64
	Text string
}

type stroke struct{ Class, Path, Text string }

type point struct{ X, Y float64 }

type column struct {
	X, Width float64
	Tip      string
}

// onScale turns a fraction into a position.
func onScale(fraction float64) float64 { return math.Round(min(max(fraction, 0), 1)*1e4) / 100 }

// percent is a part of a whole, for a length in a drawing: from 0 to 100, to two places.
func percent(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return onScale(float64(part) / float64(whole))
}

// scaleTo draws levels up to a reference, and leaves room for the most that will be plotted.
func (c *chart) scaleTo(reference, most float64, text func(int64) string) {
	const headroom = 1.08
	c.top = max(reference, most, 1) * headroom
	c.Levels = []tick{{c.y(0), "0"}}
	if half := math.Round(reference / 2); reference >= 2 && half/c.top > 0.2 {
		c.Levels = append(c.Levels, tick{c.y(half), text(int64(half))})
	}
	if reference/c.top > 0.2 {
		c.Levels = append(c.Levels, tick{c.y(reference), text(int64(math.Round(reference)))})
	}
}

func (c *chart) y(amount float64) float64 { return onScale(1 - amount/c.top) }

func polyline(points []point) string {
	var path strings.Builder
	for i, p := range points {
		// A point in the middle of a level stretch adds nothing.
		if i > 0 && i < len(points)-1 && points[i-1].Y == p.Y && points[i+1].Y == p.Y {
			continue
		}
		command := 'L'
		if i == 0 {
			command = 'M'
		}
		fmt.Fprintf(&path, "%c%g %g", command, p.X, p.Y)
	}
	return path.String()
}

// area is the space under a line.
func area(points []point) string {
	if len(points) == 0 {
		return ""
	}
	return fmt.Sprintf("%sV100H%gZ", polyline(points), points[0].X)
}

// A period is the width of a drawing.
type period struct{ from, to time.Time }

func (p period) x(t time.Time) float64 {
	return onScale(float64(t.Sub(p.from)) / float64(max(p.to.Sub(p.from), 1)))
}

// roundStep is the shortest round time of which a length has at most four.
func roundStep(length time.Duration) time.Duration {
	const most, day = 4, 24 * time.Hour
	for _, unit := range []time.Duration{100 * time.Millisecond, time.Second, time.Minute} {
		for _, n := range []time.Duration{1, 2, 5, 10, 15, 30} {
			if step := n * unit; length <= most*step && (unit >= time.Second || step < time.Second) {
				return step
			}
		}
	}
	for _, hours := range []time.Duration{1, 2, 3, 6, 12} {
		if length <= most*hours*time.Hour {
			return hours * time.Hour
		}
	}
	return (length/most/day + 1) * day
}

// clock marks round times of day.
func (p period) clock() []tick {
	step, layout := max(roundStep(p.to.Sub(p.from)), time.Second), "15:04:05"
	if step >= 24*time.Hour {
		layout = "Jan 2"
	} else if step >= time.Minute {
		layout = "15:04"
	}
	return p.ticks(p.from.Truncate(step), step, func(t time.Time) string { return t.UTC().Format(layout) })
}

// ticks keeps clear of the edges, where a text would stick out.
func (p period) ticks(from time.Time, step time.Duration, text func(time.Time) string) (ticks []tick) {
	// This is in percent, for each character.
	const margin = 0.9
	for t := from; t.Before(p.to); t = t.Add(step) {
		if x, label := p.x(t), text(t); min(x, 100-x) >= margin*float64(len(label)) {
			ticks = append(ticks, tick{x, label})
		}
	}
	return ticks
}
