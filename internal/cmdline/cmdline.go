// Package cmdline makes command lines fit to keep and to show: short, and without their secrets.
// It also masks the lines of a log, which often repeat them.
//
// A secret is known by the name in front of it, so one that stands alone is not found.
package cmdline

import (
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	masked  = "***"
	leftOut = "..."

	// A word is cut to maxWord once it is masked, which looks no further than maxMasked.
	maxWord   = 300
	maxMasked = 4096
	// A longer word is most likely a classpath.
	longWord = 120
	// Whatever follows this many words is left out.
	maxWords = 4096
)

// OfSource describes a line of shell in at most limit bytes.
func OfSource(source string, limit int) string { return OfArgs(split(source), limit) }

// OfArgs describes a process's arguments in at most limit bytes.
func OfArgs(args []string, limit int) string { return shorten(mask(args, true), limit) }

// Shorten cuts down further what OfSource or OfArgs returned.
func Shorten(line string, limit int) string {
	if len(line) <= limit {
		return line
	}
	return shorten(strings.Fields(line), limit)
}

// split divides shell source at the spaces outside quotes, and keeps the quotes.
func split(source string) (words []string) {
	var quote rune
	escaped := false
	for word := range strings.FieldsFuncSeq(source, func(r rune) bool {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '\'' || r == '"':
			quote = r
		default:
			return r == ' ' || r == '\t' || r == '\n'
		}
		return false
	}) {
		if words = append(words, word); len(words) > maxWords {
			break
		}
	}
	return words
}

// opening is the quote that a word may start with: ", ' or bash's $'.
const opening = `(?:"|(?:\\?\$)?')?`

const secretName = `(?:secret|passw|passphrase|pwd|token|credential|authorization|(?:access|api|private|account)[._-]?key)[\w.-]*`

var (
	// Every secretName has one of these, and most words have none.
	secretHints = []string{"secret", "pass", "pwd", "token", "credential", "authorization", "key", "sig"}

	beforeSecret = lazy.Compile(`(?i)` + secretName + `(?:=|\\*(?:["']|x2[27])\s*:|:\s)|\s--?[\w.-]*` + secretName + `\s|[?&](?:sig|[\w-]*signature)=`)
	secretFlag   = lazy.Compile(`(?i)^` + opening + `--?[\w.-]*` + secretName + `['"]?$`)
	urlPassword  = lazy.Compile(`(://[^/:@\s]*:)[^@\s]*@`)
)

func mayNameSecret(text string) bool {
	lower := strings.ToLower(text)
	return slices.ContainsFunc(secretHints, func(hint string) bool { return strings.Contains(lower, hint) })
}

func maskURLs(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return urlPassword.ReplaceAllString(text, "${1}"+masked+"@")
}

// mask hides the rest of a word from a secret's name on, and the word after a flag with such a name.
// With scripts, it takes the argument of -c for more words.
func mask(args []string, scripts bool) (words []string) {
	hideNext := false
	for i, word := range args {
		if len(words) >= maxWords {
			return append(words, leftOut)
		}
		if scripts && i > 0 && !hideNext && strings.Trim(args[i-1], "'") == "-c" && strings.ContainsRune(word, ' ') {
			words = append(words, maskScript(word)...)
			continue
		}
		if hideNext && word == "--arg" { // Spark puts one before each of a program's arguments
			words = append(words, word)
			continue
		}
		if hideNext && !strings.HasPrefix(word, "--") {
			words, hideNext = append(words, masked), false
			continue
		}
		word = maskURLs(word[:min(len(word), maxMasked)])
		suspect := mayNameSecret(word)
		if hideNext = suspect && secretFlag.MatchString(word); suspect {
			if name := beforeSecret.FindStringIndex(word); name != nil {
				word = word[:name[1]] + masked
			}
		}
		words = append(words, word)
	}
	return words
}

var (
	quotedWhole = lazy.Compile(`^((?:\\?\$)?')([^']*)(')$|^(")([^"]*)(")$`)
	// These are as client.Command spells them, and decide where words end.
	unescape = strings.NewReplacer(`\\x27`, "'", `\\x22`, `"`, `\\x0a`, "\n")
)

func maskScript(script string) []string {
	var before, after string
	if m := quotedWhole.FindStringSubmatch(script); m != nil {
		before, script, after = m[1]+m[4], unescape.Replace(m[2]+m[5]), m[3]+m[6]
	}
	words := mask(split(script), false)
	if len(words) > 0 {
		words[0] = before + words[0]
		words[len(words)-1] += after
	}
	return words
}

var (
	memoryFlag = lazy.Compile(`^` + opening + `-(Xm[xs]|Xss|XX:Max(DirectMemorySize|MetaspaceSize|HeapSize|RAMPercentage)=)|\.memory\.jvm-overhead\.max=`)
	// A MapReduce task is known by its id, as both kinds have one main class.
	taskID    = lazy.Compile(`^attempt_\d+_\d+_[mr]_\d+_\d+$`)
	mainClass = lazy.Compile(`^` + opening + `([a-z]\w*\.)+[A-Z][\w$]*['"]?$`)
	jvmOption = lazy.Compile(`^` + opening + `(-[DX]|--add-|[12]?>)`)
)

// The worth of a word, the greatest first.
const (
	essential = iota // the program, its main class and its memory
	argument
	detail
	worthless
)

func worth(i int, word string) int {
	switch {
	case word == leftOut:
		return worthless
	case len(word) > longWord:
		return detail
	case i == 0, memoryFlag.MatchString(word), mainClass.MatchString(word), taskID.MatchString(word):
		return essential
	case jvmOption.MatchString(word):
		return detail
	default:
		return argument
	}
}

// shorten keeps the words of most worth that fit, in their order, and marks each gap.
func shorten(words []string, limit int) string {
	for i, word := range words {
		words[i] = strings.ToValidUTF8(word, "?")
	}
	if whole := strings.Join(words, " "); len(whole) <= limit {
		return whole
	}
	worths, kept := make([]int, len(words)), make([]bool, len(words))
	for i, word := range words {
		if worths[i] = worth(i, word); len(word) > min(maxWord, limit/2) {
			words[i] = strings.ToValidUTF8(word[:min(maxWord, limit/2)], "") + leftOut
		}
	}
	room := limit - len(leftOut)
	for level := range worthless {
		for i, word := range words {
			// A word splits the gap that it is in, shortens it or fills it.
			gaps := -1
			if i > 0 && !kept[i-1] {
				gaps++
			}
			if i+1 < len(words) && !kept[i+1] {
				gaps++
			}
			if cost := len(word) + 1 + gaps*(len(leftOut)+1); worths[i] == level && cost <= room {
				kept[i], room = true, room-cost
			}
		}
	}
	var short []string
	for i, word := range words {
		if kept[i] {
			short = append(short, word)
		} else if i == 0 || kept[i-1] {
			short = append(short, leftOut)
		}
	}
	return strings.Join(short, " ")
}
