// Package yarncmd is Hadoop's `yarn` command without a JVM: application, applicationattempt,
// container, node, queue, cluster, logs, top and rmadmin. It speaks only Hadoop's RPC to the
// ResourceManager, so it serves either maker's.
//
// Scripts depend on the stock commands' flags, standard output and exit statuses, so those are
// kept, quirks and all. Help and standard error are Bobbin's own. No text from the cluster is
// printed with its control characters.
package yarncmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v3"
)

// The stock commands end with one status if Java threw an exception, and with another if they returned -1.
const (
	statusThrown  = 1
	statusRefused = 255
)

// category heads these commands in the program's help.
const category = "Hadoop's yarn commands"

// A command is a set of options, of which some are actions. The first action that a line has is run.
type command struct {
	name, alias, summary string
	options              []option
	notes                string
	examples             []string // without the program's name

	// idle is run if the line has no action.
	idle action
	// ignoresStrays lets words that belong to no option pass, with a warning.
	ignoresStrays bool
	// strayFor, if set, names the option whose value a word without one is, or returns "".
	strayFor func(word string) string
	// faultStatus, if set, is the status of a line that cannot be parsed.
	faultStatus int
	// onlyStatus, if set, is the status of every failure.
	onlyStatus int
}

type action func(context.Context, *session) error

// Commands returns the commands of a program that goes by the given name.
func Commands(program string) []*cli.Command {
	var commands []*cli.Command
	for _, c := range []*command{
		applicationCommand(), attemptCommand(), containerCommand(), nodeCommand(),
		queueCommand(), clusterCommand(), logsCommand(), topCommand(), adminCommand(),
	} {
		c.options = slices.Concat(c.options, commonOptions())
		cmd := &cli.Command{
			Name:     c.name,
			Usage:    c.summary,
			Category: category,
			// The library cannot give a flag several words, as in -kill A B.
			SkipFlagParsing:    true,
			HideHelp:           true,
			Metadata:           map[string]any{"help": func() string { return c.help(program) }},
			CustomHelpTemplate: "{{call .Metadata.help}}",
			Action:             c.run,
			ShellComplete:      c.complete,
		}
		if c.alias != "" {
			cmd.Aliases = []string{c.alias}
		}
		commands = append(commands, cmd)
	}
	return slices.Concat(commands, jarCommands(), absentCommands())
}

func (c *command) run(ctx context.Context, cmd *cli.Command) error {
	s := newSession(cmd, c)
	defer s.close()
	err := c.dispatch(ctx, s, cmd.Args().Slice())
	if err = cmp.Or(err, s.out.Flush()); err == nil {
		return nil
	}
	failed, ok := errors.AsType[failure](err)
	if !ok {
		failed = failure{err.Error(), statusThrown, false}
	}
	if failed.pointsToHelp {
		failed.message += fmt.Sprintf(" (see `%s -help`)", cmd.FullName())
	}
	return cli.Exit(inertLines(failed.message), cmp.Or(c.onlyStatus, failed.status))
}

func (c *command) dispatch(ctx context.Context, s *session, words []string) (err error) {
	if s.line, err = c.parse(words); s.has("help") {
		s.print(s.help())
		return nil
	} else if err != nil {
		return err
	}
	chosen, err := c.choose(&s.line)
	if err != nil {
		return err
	}
	for _, stray := range s.strays {
		s.warnf("%s; it is ignored", c.describeStray(stray))
	}
	if err := s.loadSettings(); err != nil {
		return err
	}
	return chosen(ctx, s)
}

// choose finds the action of a line, and checks what goes with it.
func (c *command) choose(l *line) (action, error) {
	chosen := option{run: c.idle}
	if at := slices.IndexFunc(c.options, func(o option) bool { return o.run != nil && l.has(o.name) }); at >= 0 {
		chosen = c.options[at]
	}
	if chosen.operand != "" {
		if len(l.strays) == 0 {
			return nil, misusef("-%s needs %s", chosen.name, chosen.operand)
		}
		l.values[chosen.name], l.strays = l.strays[:1], l.strays[1:]
	}
	if len(l.strays) > 0 && (chosen.alone || !c.ignoresStrays) {
		return nil, misusef("%s", c.describeStray(l.strays[0]))
	}
	if chosen.needs != "" && !l.has(chosen.needs) {
		return nil, misusef("-%s needs -%s", chosen.name, chosen.needs)
	}
	for _, o := range c.options {
		if chosen.alone && l.has(o.name) && o.name != chosen.name && !o.common && !slices.Contains(chosen.besides, o.name) {
			return nil, misusef("-%s does not go with -%s", o.name, chosen.name)
		}
	}
	return chosen.run, nil
}

// showHelp is the idle action of the commands that succeed in doing nothing.
func showHelp(_ context.Context, s *session) error {
	s.print(s.help())
	s.warnf("no action was named, so nothing was done")
	return nil
}

func demandAction(context.Context, *session) error { return misusef("name an action") }

// A failure has a status of its own. Any other error stands for an exception.
type failure struct {
	message      string // empty if standard output has said it
	status       int
	pointsToHelp bool
}

func (f failure) Error() string { return f.message }

func misusef(format string, args ...any) error {
	return failure{fmt.Sprintf(format, args...), statusRefused, true}
}
