package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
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
	for _, warning := range settings.Warnings() {
		fmt.Fprintln(options.Stderr, "bobbin: warning:", warning)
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
	if err := checkRoom(ctx, local, job, options.Stderr); err != nil {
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
		Command:  cmd.Args().Slice(),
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

// checkRoom says so if a private cluster, which has one node and no other work, is too small for the job.
func checkRoom(ctx context.Context, local *localCluster, job runner.Job, stderr io.Writer) error {
	rules, err := local.Settings.ResourceManager()
	if err != nil {
		return err
	}
	c, err := client.New(client.Config{Dir: local.ConfDir()})
	if err != nil {
		return err
	}
	defer c.Close() //nolint:errcheck // cannot fail
	nodes, err := c.Nodes(ctx)
	if err != nil || len(nodes) == 0 {
		return err
	}
	check := func(unit, key string, capacity, step, master, each int64) (atOnce int64, advice string, err error) {
		master, each = runner.RoundUp(master, step), runner.RoundUp(each, step)
		room, advice := max(capacity-master, 0), "-D yarn.nodemanager.resource."+key+"=N offers more"
		if each > room {
			err = fmt.Errorf("a container of %d %s is too large: the private cluster has %d %[2]s beside the %[4]d "+
				"that the job's own ApplicationMaster takes; %s", each, unit, room, master, advice)
		}
		return room / each, advice, err
	}
	capacity, step := nodes[0].Capacity, rules.MinAllocation
	atOnce, advice, err := check("MiB", "memory-mb", capacity.MemoryMiB, step.MemoryMiB, runner.MasterSize.MemoryMiB, job.Size.MemoryMiB)
	if err == nil && rules.CountVCores {
		_, _, err = check("vcores", "cpu-vcores", int64(capacity.VCores), int64(step.VCores), int64(runner.MasterSize.VCores), int64(job.Size.VCores))
	}
	if err == nil && atOnce < int64(job.Count) {
		fmt.Fprintf(stderr, "bobbin: it has room for at most %d of the %d containers at a time; %s\n", atOnce, job.Count, advice)
	}
	return err
}
