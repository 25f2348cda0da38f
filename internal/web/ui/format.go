package ui

import (
	"fmt"
	"html/template"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// formats are the functions of every template. Those for amounts take any kind of integer.
func formats() template.FuncMap {
	whole := func(n any) int64 { return reflect.ValueOf(n).Int() }
	return template.FuncMap{
		"count":     func(n any) string { return Count(whole(n)) },
		"plural":    func(n any, noun string) string { return Plural(whole(n), noun) },
		"bytes":     func(n any) string { return Bytes(whole(n)) },
		"mib":       func(n any) string { return MiB(whole(n)) },
		"duration":  Duration,
		"ago":       func(t time.Time) string { return ago(time.Since(t)) },
		"stamp":     Stamp,
		"asset":     assetURL,
		"hasSuffix": strings.HasSuffix,
	}
}

// Count groups the thousands: 12,345.
func Count(n int64) string {
	text := strconv.FormatInt(n, 10)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// Plural counts things whose plural ends in s.
func Plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Bytes gives a size to about three figures: 512 B, 1.5 KiB, 258 MiB.
func Bytes(n int64) string { return size(float64(n)) }

// MiB is [Bytes] for a number of mebibytes. None has no unit.
func MiB(n int64) string {
	if n == 0 {
		return "0"
	}
	return size(float64(n) * (1 << 20))
}

func size(amount float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for len(units) > 1 && math.Abs(amount) >= 1023.5 {
		amount, units = amount/1024, units[1:]
	}
	scale := 1.0
	if math.Abs(amount) < 10 {
		scale = 100
	} else if math.Abs(amount) < 100 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(amount*scale)/scale, 'f', -1, 64) + " " + units[0]
}

const day = 24 * time.Hour

// Duration gives at most two units: 0.4 s, 12 s, 3 min 5 s, 2 h, 3 d 4 h.
func Duration(d time.Duration) string {
	two := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d %s %d %s", d/large, largeName, rest, smallName)
		}
		return fmt.Sprintf("%d %s", d/large, largeName)
	}
	switch d = max(d, 0); {
	case d < 10*time.Second:
		return strconv.FormatFloat(float64(d.Round(100*time.Millisecond).Milliseconds())/1000, 'f', -1, 64) + " s"
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return two(time.Minute, "min", time.Second, "s")
	case d < day:
		return two(time.Hour, "h", time.Minute, "min")
	}
	return two(day, "d", time.Hour, "h")
}

// ago gives an age in one unit.
func ago(age time.Duration) string {
	switch {
	case age < time.Second:
		return "just now"
	case age < time.Minute:
		return fmt.Sprintf("%d s ago", age/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	}
	return fmt.Sprintf("%d d ago", age/day)
}

// Stamp is in UTC, as the times in explanations are.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }
