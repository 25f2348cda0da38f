package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sched"
)

func countOf[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// listSome joins the first few of count things.
func listSome(some []string, count int) string {
	text := strings.Join(some, "; ")
	if count > len(some) {
		text += fmt.Sprintf("; and %d more", count-len(some))
	}
	return text
}

// timeOfDay is a time and not a wait, so that a text stays the same while its cause does.
func timeOfDay(t time.Time) string { return t.UTC().Format("15:04:05 MST") }

func wholeSeconds(d time.Duration) time.Duration { return max(d, 0).Truncate(time.Second) }

// See is a sentence, after a space, that points to the settings that have a name.
func See(settings ...sched.Setting) string {
	var named []string
	for _, setting := range settings {
		if text := setting.String(); text != "" && !slices.Contains(named, text) {
			named = append(named, text)
		}
	}
	if len(named) == 0 {
		return ""
	}
	return " See " + strings.Join(named, " and ") + "."
}

// SeeShare allows for the scheduler's knowing the settings of a share only on the nodes that have no label.
func SeeShare(label string, setting sched.Setting) string {
	if label != "" {
		return " See the queue's settings under accessible-node-labels." + label + "."
	}
	return See(setting)
}

func adviseSetting(s sched.Setting, try, text string) Advice {
	return Advice{Setting: s.Key, Value: s.Value, File: s.File, Line: s.Line, Try: try, Text: text}
}

// OnLabel is a phrase, after a space, for the nodes that have a label. It is empty for none.
func OnLabel(label string) string {
	if label == "" {
		return ""
	}
	return " on nodes" + withLabel(label)
}

func withLabel(label string) string {
	if label == "" {
		return ""
	}
	return " with the label " + label
}

// firstLineOf is the first line of a text that says anything, cut to fit in a sentence.
func firstLineOf(text string) string {
	const most = 400
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if line = strings.TrimRight(line, ".: \r"); len(line) > most {
		return strings.ToValidUTF8(line[:most], "") + "..."
	}
	return line
}

// linesWith picks the first few lines of a text that hold any of the phrases.
func linesWith(text string, phrases ...string) (lines []string) {
	const most = 4
	for line := range strings.Lines(text) {
		if len(lines) < most && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(line, phrase) }) {
			lines = append(lines, firstLineOf(line)+".")
		}
	}
	return lines
}
