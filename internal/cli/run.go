package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/runner"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const runAMName = "run-am"

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command in containers",
		ArgsUsage: "-- COMMAND...",
		Description: "Each container gets BOBBIN_INDEX (from 0) and BOBBIN_COUNT, and its output is labelled\n" +
			"with the index. With no cluster configured, a private one is started.\n\n" +
			"   bobbin run -n 3 -- hostname\n" +
			"   bobbin run -n 8 --memory 2g --file train.py --retries 1 -- python3 train.py\n" +
			"   bobbin run -n 4 --gang --label gpu --resource yarn.io/gpu=1 -- ./worker",
		Flags: append([]cli.Flag{
			&cli.IntFlag{Name: "n", Value: 1, Usage: "run `N` containers", Config: decimal},
			&cli.StringFlag{Name: "memory", Value: "128m", Usage: "give each this `SIZE`: 512m, 2g or plain MiB"},
			&cli.Int32Flag{Name: "vcores", Value: 1, Usage: "give each `N` vcores", Config: decimal},
			&cli.StringSliceFlag{Name: "resource", Usage: "give each some of a custom type: `NAME=AMOUNT`, as in yarn.io/gpu=1"},
			&cli.BoolFlag{Name: "gang", Usage: "start all the containers together or none, and stop all if one fails"},
			&cli.StringFlag{Name: "label", Usage: "run on the nodes that have `LABEL`"},
			&cli.StringFlag{Name: "queue", Usage: "submit to `QUEUE`"},
			&cli.Int32Flag{Name: "priority", HideDefault: true, Usage: "go before the queue's applications of a priority below `N`", Config: decimal},
			&cli.StringFlag{Name: "name", Usage: "call the application `NAME` (default: the program's)"},
			&cli.StringSliceFlag{Name: "file", Usage: "put the file or directory `PATH[#NAME]`, or a URL, in each working directory"},
			&cli.StringSliceFlag{Name: "archive", Usage: "unpack `PATH[#NAME]` in each working directory"},
			&cli.StringSliceFlag{Name: "env", Usage: "set the variable `NAME=value`"},
			&cli.IntFlag{Name: "retries", Usage: "run a failed index again, up to `N` times", Config: decimal},
			&cli.BoolFlag{Name: "detach", Usage: "print the application id and leave"},
			&cli.StringFlag{
				Name: "am-binary", Sources: cli.EnvVars("BOBBIN_AM_BINARY"),
				Usage: "ship `FILE`, a bobbin for the nodes' system and processor, as the ApplicationMaster (default: this one)",
			},
		}, settingsFlags()...),
		StopOnNthArg:    new(1),
		HideHelpCommand: true, // help may be the command to run
		Action:          runAction,
	}
}

func runAMCommand() *cli.Command {
	return &cli.Command{
		Name:   runAMName,
		Usage:  "be the ApplicationMaster of bobbin run",
		Hidden: true,
		Action: func(ctx context.Context, cmd *cli.Command) error { return runner.RunMaster(ctx, cmd.Root().Writer) },
	}
}

func runAction(ctx context.Context, cmd *cli.Command) error {
	job, err := readJob(cmd)
	if err != nil {
		return misuse(cmd, "%v", err)
	}
	defer surviveClosedPipes()()

	status, err := runJob(ctx, cmd, job)
	switch {
	case errors.Is(err, syscall.EPIPE):
		status = signalStatus(syscall.SIGPIPE)
	case err != nil && ctx.Err() != nil:
		status = signalStatus(signalOf(ctx))
	case err != nil:
		return err
	case status == 0:
		return nil
	}
	return cli.Exit("", status)
}

func runJob(ctx context.Context, cmd *cli.Command, job runner.Job) (int, error) {
	options := runner.Options{
		Cluster: client.Config{Dir: cmd.String("conf"), Overrides: cmd.StringSlice("D")},
		Detach:  cmd.Bool("detach"),
		Stdout:  cmd.Root().Writer,
		Stderr:  cmd.Root().ErrWriter,
		Columns: columns(cmd.Root().ErrWriter),
	}
	settings, err := loadSettings(cmd, nil)
	if err != nil {
		return 0, err
	}
	for _, warning := range settings.Warnings() {
		fmt.Fprintln(options.Stderr, "bobbin: warning:", warning)
	}
	site, err := settings.Client()
	if err != nil {
		return 0, err
	}
	if !site.Configured {
		return runPrivately(ctx, cmd, job, options)
	}
	binary, err := masterBinary(cmd)
	if err != nil {
		return 0, err
	}
	options.Master = []string{binary, runAMName}
	return runner.Run(ctx, job, options)
}

// masterBinary finds the program that a configured cluster gets as the job's ApplicationMaster.
func masterBinary(cmd *cli.Command) (string, error) {
	path := cmd.String("am-binary")
	if path == "" && runtime.GOOS == "linux" {
		return os.Executable()
	} else if path == "" {
		return "", errors.New("run ships bobbin to a node as the job's ApplicationMaster, and this one is not built for Linux: " +
			"name the nodes' kind, such as bobbin-linux-amd64, with --am-binary or BOBBIN_AM_BINARY")
	}
	if info, err := os.Stat(path); err != nil {
		return "", misuse(cmd, "--am-binary: %v", err)
	} else if !info.Mode().IsRegular() {
		return "", misuse(cmd, "--am-binary: %s is not a file", path)
	}
	return path, nil
}

func readJob(cmd *cli.Command) (runner.Job, error) {
	memory, err := config.ParseSize(cmd.String("memory"))
	if err != nil {
		return runner.Job{}, fmt.Errorf("--memory: %w", err)
	}
	custom, err := readResources(cmd.StringSlice("resource"))
	if err != nil {
		return runner.Job{}, err
	}
	job := runner.Job{
		Command:  cmd.Args().Slice(),
		Env:      cmd.StringSlice("env"),
		Files:    cmd.StringSlice("file"),
		Archives: cmd.StringSlice("archive"),
		Count:    cmd.Int("n"),
		Size:     yarn.Resources{MemoryMiB: memory, VCores: cmd.Int32("vcores"), Custom: custom},
		Retries:  cmd.Int("retries"),
		Queue:    cmd.String("queue"),
		Name:     cmd.String("name"),
		Label:    cmd.String("label"),
		Priority: cmd.Int32("priority"),
		Gang:     cmd.Bool("gang"),
	}
	if len(job.Command) == 0 {
		return job, errors.New("name a command to run, as in: bobbin run -n 3 -- hostname")
	}
	return job, job.Check()
}

// readResources reads the values of --resource.
func readResources(assignments []string) (yarn.CustomResources, error) {
	amounts := map[string]int64{}
	for _, assignment := range assignments {
		name, text, ok := strings.Cut(assignment, "=")
		amount, err := config.ParseCustom(name, text)
		switch _, twice := amounts[name]; {
		case !ok:
			err = errors.New("want NAME=AMOUNT, as in yarn.io/gpu=1")
		case name == "memory" || name == yarn.MemoryResource || name == yarn.VCoresResource:
			err = errors.New("use --memory or --vcores for that")
		case twice:
			err = errors.New("that type has been given already")
		}
		if err != nil {
			return "", fmt.Errorf("--resource %q: %w", assignment, err)
		}
		amounts[name] = amount
	}
	return yarn.Custom(amounts), nil
}
