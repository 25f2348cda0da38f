package xmlconf

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func in(values map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}
}

var scope = Scope{
	Env: in(map[string]string{"SET": "yes", "EMPTY": ""}),
	Key: in(map[string]string{
		"a": "1", "b": "${a}2", "n.1": "nested", "self": "x${self}", "ping": "${pong}", "pong": "${ping}",
		"big": strings.Repeat("x", maxExpandedBytes/2),
	}),
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"${b}/${a}":                       "12/1",
		"${n.${a}}":                       "nested",
		"$a ${} ${a b} ${a} ${a":          "$a ${} ${a b} 1 ${a",
		"${a}${PWD}${a}":                  "1${PWD}${a}",
		"${a}${self}":                     "${a}${self}",
		"${env.SET}${env.GONE}":           "yes${env.GONE}",
		"${env.SET:-d}${env.SET-d}":       "yesyes",
		"${env.EMPTY:-d}|${env.EMPTY-d}":  "d|",
		"${env.GONE:-d-e}|${env.GONE-d}":  "d-e|d",
		strings.Repeat("${a}", 19) + "!!": strings.Repeat("1", 19) + "!!",
	} {
		if got, err := scope.Expand(text); got != want || err != nil {
			t.Errorf("Expand(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"${ping}":                  "cycle",
		strings.Repeat("${a}", 20): "more than 19 substitutions",
		"${big}${big}${big}":       "longer than 1 MiB",
	} {
		if _, err := scope.Expand(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Expand(%q) gave %v; want %q", text, err, want)
		}
	}
}

// checkParser holds parse to the wanted results, padded or not, and to an error for each bad text.
func checkParser[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		for _, text := range []string{text, " " + text + "\n\t"} {
			if got, err := parse(text); got != want || err != nil {
				t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
			}
		}
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil {
			t.Errorf("%q gave %v; want an error", text, got)
		}
	}
}

func TestParseInt(t *testing.T) {
	checkParser(t, func(text string) (int64, error) { return ParseInt(text, 32) },
		map[string]int64{"42": 42, "+5": 5, "010": 10, "0x10": 16, "-0XfF": -255},
		"", "8g", "1024.0", "1_000", "1,000", "2147483648", "42\u00a0")
}

func TestParseFloat(t *testing.T) {
	checkParser(t, ParseFloat, map[string]float64{".5": 0.5, "1.0f": 1, "2": 2, "1e-1": 0.1}, "", "50%", "0,5", "NaN", "inf", "1e999")
}

func TestParseDuration(t *testing.T) {
	checkParser(t, func(text string) (time.Duration, error) { return ParseDuration(text, time.Millisecond) },
		map[string]time.Duration{"250": 250 * time.Millisecond, "15M": 15 * time.Minute, "2d": 48 * time.Hour, "9223372036854775807": time.Duration(math.MaxInt64).Truncate(time.Millisecond)},
		"", "s", "1.5s", "5 s", "5mm", "5min")
}

func TestParseAddress(t *testing.T) {
	checkParser(t, func(text string) (string, error) {
		host, port, err := ParseAddress(text, 8032)
		return fmt.Sprint(host, " ", port), err
	}, map[string]string{"rm": "rm 8032", "rm:0": "rm 0", "http://rm:1/x": "rm 1", "[::1]:2": "::1 2", "my_rm:": "my_rm 8032"},
		"", ":8032", "rm:x", "rm:65536", "rm :1", "rm:1:2", "rm:1/x", "a,b", "::1", "${rm}:1")
}

func TestParseBoolAndList(t *testing.T) {
	for text, want := range map[string]string{"TRUE": "true true", "False": "false true", "1": "false false", "yes": "false false", "": "false false"} {
		if got := fmt.Sprint(ParseBool(" " + text + "\n")); got != want {
			t.Errorf("ParseBool(%q) = %s; want %s", text, got, want)
		}
	}
	if got, want := fmt.Sprintf("%q", ParseList(" a ,b c\n d,, ")), `["a" "b c" "d"]`; got != want {
		t.Errorf("ParseList gave %s; want %s", got, want)
	}
}

func FuzzValue(f *testing.F) {
	for _, seed := range []string{"${n.${a}}", "${env.X:-d}", "${ping}", "-0x10", "1.0f", "15m", "http://[::1]:80/", "a,\nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := scope.Expand(text); err == nil && (len(got) > max(len(text), maxExpandedBytes) || Unexpanded(text) == "" && got != text) {
			t.Errorf("Expand gave %.80q", got)
		}
		if n, err := ParseInt(text, 32); err == nil && n != int64(int32(n)) {
			t.Errorf("ParseInt gave %d", n)
		}
		if x, err := ParseFloat(text); err == nil && (math.IsNaN(x) || math.IsInf(x, 0)) {
			t.Errorf("ParseFloat gave %v", x)
		}
		if d, err := ParseDuration(text, time.Second); err == nil && d < 0 && !strings.Contains(text, "-") {
			t.Errorf("ParseDuration gave %v", d)
		}
		if host, port, err := ParseAddress(text, 1); err == nil && (host == "" || port < 0 || port > math.MaxUint16) {
			t.Errorf("ParseAddress gave %q, %d", host, port)
		}
	})
}
