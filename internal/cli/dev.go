//go:build linux

package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	maxDevNodes = 100
	// commandGrace is how long a command has to end after SIGTERM or SIGHUP.
	commandGrace = 10 * time.Second
	// What a shell gives for a program that it cannot run, or cannot find.
	cannotRunStatus, notFoundStatus = 126, 127
)

func devCommand(signals *signals) *cli.Command {
	return &cli.Command{
		Name:      "dev",
		Usage:     "run a whole cluster in this process, on loopback, for this user alone",
		ArgsUsage: "[-- COMMAND...]",
		Description: "With a COMMAND, it runs that with HADOOP_CONF_DIR set, stops everything and exits with the command's status.\n" +
			"Without one, it prints what to export and runs until interrupted.\n" +
			"With HADOOP_HOME or HADOOP_CLASSPATH set, it is ready for MapReduce and Flink too.\n\n" +
			"  bobbin dev -- spark-submit --master yarn --deploy-mode cluster job.py\n" +
			"  bobbin dev -- hadoop jar hadoop-mapreduce-examples.jar wordcount in out\n" +
			"  bobbin dev -- flink run -t yarn-application WordCount.jar\n" +
			"  bobbin dev --dir ./cluster --nodes 3 --memory 4g",
		StopOnNthArg:    new(1),
		HideHelpCommand: true,
		Flags: append(settingsFlags(),
			&cli.StringFlag{Name: "dir", Usage: "keep settings, state and logs in `DIR` (default: a temporary one)"},
			&cli.IntFlag{Name: "nodes", Value: 1, Usage: "run `N` nodes", Config: decimal},
			&cli.StringFlag{Name: "memory", Usage: "give each node `SIZE`: 512m, 2g or MiB (default: measured)"},
			&cli.Int32Flag{Name: "vcores", HideDefault: true, Usage: "give each node `N` vcores (default: measured)", Config: decimal},
			&cli.BoolFlag{
				Name: "wait", HideDefault: true,
				Usage: "after the command, wait for its applications, and exit 1 if any fails (default: only for Flink's yarn-application)",
			}),
		Action: func(ctx context.Context, cmd *cli.Command) error { return dev(ctx, cmd, signals) },
	}
}

func dev(ctx context.Context, cmd *cli.Command, signals *signals) error {
	defer surviveClosedPipes()()
	options, err := devOptions(cmd)
	if err != nil {
		return err
	}
	argv, stderr := cmd.Args().Slice(), cmd.Root().ErrWriter
	level := slog.LevelInfo
	if len(argv) > 0 {
		if _, err := exec.LookPath(argv[0]); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return cli.Exit(err, notFoundStatus)
		} else if err != nil {
			return cli.Exit(err, cannotRunStatus)
		}
		level = slog.LevelWarn
	}
	options.Logger = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	logWarnings(options.Logger, options.Settings, options.Settings.MissedServices()...)
	if options.Jars, err = adoptHadoop(options.Logger); err != nil {
		return err
	}

	cluster, err := startLocal(ctx, options)
	if err != nil {
		return err
	}
	if len(argv) == 0 {
		fmt.Fprint(cmd.Root().Writer, exportLines(cluster.variables()))
		<-ctx.Done()
		return cluster.Close()
	}

	// Standard output is the command's.
	fmt.Fprint(stderr, exportLines(cluster.variables()[:1]))
	signals.childHasTerminal.Store(true)
	status, err := runAgainst(ctx, cmd, slices.Concat(cluster.variables()...), argv)
	signals.childHasTerminal.Store(false)
	if status == 0 && err == nil && (cmd.Bool("wait") || !cmd.IsSet("wait") && leavesItsJobRunning(argv)) {
		status, err = cluster.awaitApplications(ctx, stderr)
	}
	if err = errors.Join(err, cluster.Close()); err != nil {
		return cli.Exit(err, max(status, 1))
	}
	if status == 0 {
		return nil
	}
	if cluster.temporary && ctx.Err() == nil && status != signalStatus(syscall.SIGINT) {
		fmt.Fprintln(stderr, "bobbin: the command failed; run with --dir DIR to keep the containers' logs")
	}
	return cli.Exit("", status)
}

func devOptions(cmd *cli.Command) (options localOptions, err error) {
	options.Dir, options.Nodes, options.Size.VCores = cmd.String("dir"), cmd.Int("nodes"), cmd.Int32("vcores")
	if options.Nodes < 1 || options.Nodes > maxDevNodes {
		return options, misuse(cmd, "--nodes is from 1 to %d, not %d", maxDevNodes, options.Nodes)
	}
	if cmd.IsSet("vcores") && options.Size.VCores < 1 {
		return options, misuse(cmd, "--vcores is 1 or more, not %d", options.Size.VCores)
	}
	if cmd.Bool("wait") && !cmd.Args().Present() {
		return options, misuse(cmd, "--wait needs a command")
	}
	if cmd.IsSet("memory") {
		if options.Size.MemoryMiB, err = config.ParseSize(cmd.String("memory")); err != nil {
			return options, misuse(cmd, "--memory: %v", err)
		}
	}
	options.Settings, err = loadSettings(cmd, laptopDefaults)
	return options, err
}

// variables lead clients to the cluster. They are assignments, in groups of which the first is for the settings directory.
func (c *localCluster) variables() [][]string {
	groups := [][]string{{"HADOOP_CONF_DIR=" + c.ConfDir()}}
	if os.Getenv("YARN_CONF_DIR") != "" { // it would win over the other
		groups[0] = append(groups[0], "YARN_CONF_DIR="+c.ConfDir())
	}
	if c.Jars != nil {
		// Flink knows no HADOOP_HOME. It takes the first yarn-site.xml on this, which could be another cluster's.
		groups = append(groups, []string{"HADOOP_CLASSPATH=" + c.Jars.After(c.ConfDir()).String()})
	}
	return groups
}

var plainWord = lazy.Compile(`^[\w./+-]+$`)

func exportLines(groups [][]string) string {
	var lines strings.Builder
	for _, assignments := range groups {
		lines.WriteString("export")
		for _, assignment := range assignments {
			name, value, _ := strings.Cut(assignment, "=")
			if !plainWord.MatchString(value) {
				value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
			}
			lines.WriteString(" " + name + "=" + value)
		}
		lines.WriteString("\n")
	}
	return lines.String()
}

// runAgainst returns the command's status as a shell would give it.
func runAgainst(ctx context.Context, cmd *cli.Command, variables, argv []string) (status int, err error) {
	child := exec.CommandContext(ctx, argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, cmd.Root().Writer, cmd.Root().ErrWriter
	child.Env = append(os.Environ(), variables...)
	child.Cancel = func() error { return child.Process.Signal(signalOf(ctx)) }
	child.WaitDelay = commandGrace

	if err := child.Run(); child.ProcessState == nil && ctx.Err() != nil {
		return signalStatus(signalOf(ctx)), err
	} else if child.ProcessState == nil {
		return cannotRunStatus, err
	}
	if wait, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return signalStatus(wait.Signal()), nil
	}
	return child.ProcessState.ExitCode(), nil
}
