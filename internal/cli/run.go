package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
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
			"   bobbin run -n 8 --memory 2g --file train.py --retries 1 -- python3 train.py",
		Flags: append([]cli.Flag{
			&cli.IntFlag{Name: "n", Value: 1, Usage: "run `N` containers", Config: cli.IntegerConfig{Base: 10}},
			&cli.StringFlag{Name: "memory", Value: "128m", Usage: "give each this `SIZE`: 512m, 2g or plain MiB"},
			&cli.Int32Flag{Name: "vcores", Value: 1, Usage: "give each `N` vcores", Config: cli.IntegerConfig{Base: 10}},
			&cli.StringFlag{Name: "queue", Usage: "submit to `QUEUE`"},
			&cli.StringFlag{Name: "name", Usage: "call the application `NAME` (default: the program's)"},
			&cli.StringSliceFlag{Name: "file", Usage: "put the file or directory `PATH[#NAME]` in each working directory"},
			&cli.StringSliceFlag{Name: "archive", Usage: "unpack `PATH[#NAME]` in each working directory"},
			&cli.StringSliceFlag{Name: "env", Usage: "set the variable `NAME=value`"},
			&cli.IntFlag{Name: "retries", Usage: "run a failed index again, up to `N` times", Config: cli.IntegerConfig{Base: 10}},
			&cli.BoolFlag{Name: "detach", Usage: "print the application id and leave"},
		}, settingsFlags()...),
		DisableSliceFlagSeparator: true,
		StopOnNthArg:              new(1),
		HideHelpCommand:           true, // help may be the command to run
		Action:                    runAction,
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
	// Were a closed pipe or terminal to end us unannounced, the application would run on.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE) // the write fails instead
	defer signal.Stop(brokenPipes)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}

	status, err := runJob(ctx, cmd, job)
	switch {
	case errors.Is(err, syscall.EPIPE):
		status = 128 + int(syscall.SIGPIPE)
	case err != nil && ctx.Err() != nil:
		status = 128 + int(signalOf(ctx))
	case err != nil:
		return err
	case status == 0:
		return nil
	}
	return cli.Exit("", status)
}

// signalOf is the signal that ended a [signal.NotifyContext], whose cause has it only as text.
func signalOf(ctx context.Context) syscall.Signal {
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		if strings.Contains(context.Cause(ctx).Error(), s.String()) {
			return s
		}
	}
	return syscall.SIGINT
}

func runJob(ctx context.Context, cmd *cli.Command, job runner.Job) (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	options := runner.Options{
		Cluster: client.Config{Dir: cmd.String("conf"), Overrides: cmd.StringSlice("D")},
		Master:  []string{self, runAMName},
		Detach:  cmd.Bool("detach"),
		Stdout:  cmd.Root().Writer,
		Stderr:  cmd.Root().ErrWriter,
	}
	settings, err := loadSettings(cmd, nil)
	if err != nil {
		return 0, err
	}
	site, err := settings.Client()
	switch {
	case err != nil:
		return 0, err
	case site.Configured:
		return runner.Run(ctx, job, options)
	case options.Detach:
		return 0, errors.New("--detach needs a cluster that outlives this command, and none is configured: " +
			"start one with `bobbin dev`, or name one with --conf or HADOOP_CONF_DIR")
	}

	fmt.Fprintln(options.Stderr, "bobbin: no cluster is configured, so starting a private one")
	if settings, err = loadSettings(cmd, laptopDefaults); err != nil {
		return 0, err
	}
	local, err := startLocal(ctx, localOptions{
		Settings: settings, Nodes: 1, Private: true,
		Logger: slog.New(slog.NewTextHandler(options.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, local.Close()) }()
	options.Cluster = client.Config{Dir: local.ConfDir()}
	if err := checkRoom(ctx, options.Cluster, job, options.Stderr); err != nil {
		return 0, err
	}
	return runner.Run(ctx, job, options)
}

func readJob(cmd *cli.Command) (runner.Job, error) {
	memory, err := config.ParseSize(cmd.String("memory"))
	if err != nil {
		return runner.Job{}, fmt.Errorf("--memory: %w", err)
	}
	job := runner.Job{
		Command:  commandAsTyped(cmd),
		Env:      cmd.StringSlice("env"),
		Files:    cmd.StringSlice("file"),
		Archives: cmd.StringSlice("archive"),
		Count:    cmd.Int("n"),
		Size:     yarn.Resources{MemoryMiB: memory, VCores: cmd.Int32("vcores")},
		Retries:  cmd.Int("retries"),
		Queue:    cmd.String("queue"),
		Name:     cmd.String("name"),
	}
	if len(job.Command) == 0 {
		return job, errors.New("name a command to run, as in: bobbin run -n 3 -- hostname")
	}
	return job, job.Check()
}

// commandAsTyped restores the -- that the parser takes out of `bobbin run rm -- -f`.
func commandAsTyped(cmd *cli.Command) []string {
	parsed, typed := cmd.Args().Slice(), cmd.Root().Args().Slice()
	if start := len(typed) - len(parsed); start > 0 && !slices.Equal(typed[start:], parsed) {
		return typed[start-1:]
	}
	return parsed
}

// checkRoom says so if a private cluster, which has one node and no other work, is too small for the job.
func checkRoom(ctx context.Context, cluster client.Config, job runner.Job, stderr io.Writer) error {
	c, err := client.New(cluster)
	if err != nil {
		return err
	}
	defer c.Close() //nolint:errcheck // cannot fail
	nodes, err := c.Nodes(ctx)
	if err != nil || len(nodes) == 0 {
		return err
	}
	const advice = "-D yarn.nodemanager.resource.memory-mb=MIB offers more"
	room := nodes[0].Capacity.Minus(runner.MasterSize).MemoryMiB
	switch atOnce := room / job.Size.MemoryMiB; {
	case atOnce < 1:
		return fmt.Errorf("a container of %d MiB is too large: the private cluster has %d MiB for containers; %s", job.Size.MemoryMiB, room, advice)
	case atOnce < int64(job.Count):
		fmt.Fprintf(stderr, "bobbin: it has room for at most %d of the %d containers at a time; %s\n", atOnce, job.Count, advice)
	}
	return nil
}
