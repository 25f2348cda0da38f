package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// decimal keeps a flag from reading 010 as eight.
var decimal = cli.IntegerConfig{Base: 10}

// spellOut rewrites a command line so that the parser reads it as meant. It
// splits -Dkey=value and -n3 in two, and puts -- before another program's
// command line, in which the parser would drop a -- or look for flags.
func spellOut(root *cli.Command, args []string) []string {
	if len(args) < 2 || root.Command(args[1]) == nil || root.Command(args[1]).SkipFlagParsing {
		return args
	}
	cmd := root.Command(args[1])
	takesValue := map[string]bool{}
	for _, flag := range cmd.Flags {
		_, isSwitch := flag.(*cli.BoolFlag)
		for _, name := range flag.Names() {
			takesValue[name] = !isSwitch
		}
	}

	spelt := slices.Clone(args[:2])
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		word := rest[0]
		isFlag := len(word) > 1 && word[0] == '-'
		name, _, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		_, known := takesValue[name]
		switch {
		case word == "--":
			return append(spelt, rest...)
		case !isFlag && cmd.StopOnNthArg != nil:
			return append(append(spelt, "--"), rest...)
		case isFlag && takesValue[name] && !hasValue && len(rest) > 1:
			spelt, rest = append(spelt, word, rest[1]), rest[1:]
		case isFlag && !known && takesValue[word[1:2]]:
			spelt = append(spelt, word[:2], word[2:])
		default:
			spelt = append(spelt, word)
		}
	}
	return spelt
}
