// Package cli holds bobbin's commands and their output, and the in-process cluster behind `dev` and `run`.
//
// Results go to standard output, and progress, logs and errors to standard error. A command
// exits 0 on success, 1 on failure and 2 if it was misused, unless it passes on another program's status
// or stands in for one of Hadoop's (package yarncmd).
//
// Whatever runs a daemon, or reads its store, is built only for Linux. Other systems get elsewhere.go in its place.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/cli/yarncmd"
)

const usageStatus = 2

// Main runs a command line, whose first word is the program, and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	var signals signals
	ctx, stop := signals.watch()
	defer stop()

	root := rootCommand(programName(args), &signals, stdout, stderr)
	args, err := moveScriptOptions(root, args)
	if err == nil {
		err = root.Run(ctx, spellOut(root, args))
	}
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(stderr, root.Name+":", err)
	}
	if exit, ok := errors.AsType[cli.ExitCoder](err); ok {
		return exit.ExitCode()
	}
	return 1
}

func rootCommand(name string, signals *signals, stdout, stderr io.Writer) *cli.Command {
	root := &cli.Command{
		Name:      name,
		Usage:     "run YARN applications, and the cluster under them",
		Version:   version(),
		Writer:    stdout,
		ErrWriter: stderr,
		Commands: []*cli.Command{
			runCommand(),
			runAMCommand(),
			whyCommand(),
			devCommand(signals),
			resourceManagerCommand(),
			nodeManagerCommand(),
			configCommand(),
			doctorCommand(),
			stateCommand(),
			versionCommand(),
		},
		Action: withoutCommand,

		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: func(cmd *cli.Command) { cmd.Hidden, cmd.Usage = false, "print a shell's completion script" },
		// The library would otherwise exit from inside Run.
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	root.Commands = append(root.Commands, yarncmd.Commands(name)...)
	setConventions(root)
	return root
}

// setConventions gives a command, and those below it, what the library does not let them inherit.
func setConventions(cmd *cli.Command) {
	cmd.DisableSliceFlagSeparator = true // a -D value may be a list
	cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error { return misuse(cmd, "%v", err) }
	for _, below := range cmd.Commands {
		setConventions(below)
	}
}

func withoutCommand(_ context.Context, root *cli.Command) (err error) {
	if root.Args().Present() {
		err = misuse(root, "there is no command %q", root.Args().First())
	} else {
		err = cli.ShowRootCommandHelp(root)
	}
	if root.Name == yarnName { // Hadoop's script gives 1 for both
		return cli.Exit(cmp.Or[any](err, ""), 1)
	}
	return err
}

func misuse(cmd *cli.Command, format string, args ...any) error {
	return cli.Exit(fmt.Sprintf("%s (see `%s --help`)", fmt.Sprintf(format, args...), cmd.FullName()), usageStatus)
}
