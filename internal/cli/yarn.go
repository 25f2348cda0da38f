package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// yarnName is that of Hadoop's script. Through a link of that name, the binary stands in for it.
const yarnName = "yarn"

func programName(args []string) string {
	if len(args) > 0 && filepath.Base(args[0]) == yarnName {
		return yarnName
	}
	return "bobbin"
}

// moveScriptOptions turns the options that Hadoop's script takes before a command into that command's own.
func moveScriptOptions(root *cli.Command, args []string) ([]string, error) {
	if len(args) == 0 {
		return args, nil
	}
	var moved [][2]string // flags and their values
	rest := args[1:]
	for len(rest) > 0 && strings.HasPrefix(rest[0], "--") {
		option, flag := rest[0], map[string]string{"--config": "conf", "--loglevel": "log-level"}[rest[0]]
		switch {
		case flag != "" && len(rest) == 1:
			return nil, fmt.Errorf("%s needs a value", option)
		case flag != "":
			moved, rest = append(moved, [2]string{flag, rest[1]}), rest[2:]
		case option == "--debug" || option == "--buildpaths": // they concern only the script
			rest = rest[1:]
		case slices.Contains([]string{"--daemon", "--workers", "--hosts", "--hostnames"}, option):
			return nil, errors.New(option + " is not supported: the daemons stay in the foreground, for systemd or another supervisor to run on each machine")
		default:
			return slices.Concat(args[:1], rest), nil
		}
	}
	if len(rest) == 0 {
		return args[:1], nil
	}
	line := []string{args[0], rest[0]}
	for _, pair := range moved {
		if takesFlag(root.Command(rest[0]), pair[0]) {
			line = append(line, "--"+pair[0], pair[1])
		}
	}
	return append(line, rest[1:]...), nil
}

func takesFlag(cmd *cli.Command, name string) bool {
	if cmd == nil {
		return false
	}
	return name == "conf" && cmd.SkipFlagParsing || slices.ContainsFunc(cmd.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
}
