// Package cli holds bobbin's commands and their output, and the in-process cluster behind `dev` and `run`.
//
// Results go to standard output, and progress, logs and errors to standard error. A command
// exits 0 on success, 1 on failure and 2 if it was misused, unless it passes on another program's status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v3"
)

const usageStatus = 2

// Main runs a command line, whose first word is the program, and returns its exit status.
// SIGINT or SIGTERM asks the command to stop, and a second one ends the process.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	err := rootCommand(stdout, stderr).Run(ctx, args)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(stderr, "bobbin:", err)
	}
	if exit, ok := errors.AsType[cli.ExitCoder](err); ok {
		return exit.ExitCode()
	}
	return 1
}

func rootCommand(stdout, stderr io.Writer) *cli.Command {
	root := &cli.Command{
		Name:      "bobbin",
		Usage:     "run YARN applications, and the cluster under them",
		Version:   version(),
		Writer:    stdout,
		ErrWriter: stderr,
		Commands: []*cli.Command{
			runCommand(),
			runAMCommand(),
			devCommand(),
			resourceManagerCommand(),
			nodeManagerCommand(),
			configCommand(),
		},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return misuse(cmd, "there is no command %q", cmd.Args().First())
			}
			return cli.ShowRootCommandHelp(cmd)
		},
		// The library would otherwise exit from inside Run.
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	for _, cmd := range append(root.Commands, root) {
		cmd.DisableSliceFlagSeparator = true
		cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error { return misuse(cmd, "%v", err) }
	}
	return root
}

func misuse(cmd *cli.Command, format string, args ...any) error {
	return cli.Exit(fmt.Sprintf("%s (see `%s --help`)", fmt.Sprintf(format, args...), cmd.FullName()), usageStatus)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
