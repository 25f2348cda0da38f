//go:build linux

package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
	"github.com/bobbin-cluster/bobbin/internal/doctor"
	"github.com/bobbin-cluster/bobbin/internal/heap"
	"github.com/bobbin-cluster/bobbin/internal/node"
	"github.com/bobbin-cluster/bobbin/internal/rm"
)

func resourceManagerCommand() *cli.Command {
	return daemonCommand("resourcemanager", "run the ResourceManager",
		"It stops on SIGTERM. Applications run on, and it takes them back when it starts again.",
		func(ctx context.Context, settings *config.Settings, log *slog.Logger) error {
			typed, err := settings.ResourceManager()
			site, queueErr := queues.Load(settings)
			if err := errors.Join(err, queueErr); err != nil {
				return err
			}
			if err := checkLogin(log, typed.Security, typed.Keytab, "yarn.resourcemanager.keytab"); err != nil {
				return err
			}
			doctor.LogForResourceManager(log, settings, site)
			reload := func() (*config.Settings, error) { return settings.Reload(settings.Dir()) }
			return runResourceManager(ctx, rm.Options{Settings: typed, Queues: site, Logger: log, Version: version(), Reload: reload})
		})
}

func runResourceManager(ctx context.Context, options rm.Options) error {
	if options.Settings.Etcd == nil {
		daemon, err := rm.Start(options)
		if err != nil {
			return err
		}
		<-ctx.Done()
		return daemon.Close()
	}
	replica, err := rm.StartReplica(options)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-replica.Done():
	}
	return replica.Close()
}

// maxNodeThreads leaves room for every shuffle connection to be stuck on a hung disk. Past Go's own 10,000 the process would die.
const maxNodeThreads = 1 << 17

func nodeManagerCommand() *cli.Command {
	return daemonCommand("nodemanager", "run a node",
		"On SIGTERM it ends its containers, tells the ResourceManager and stops.\n"+
			"With yarn.nodemanager.recovery.supervised=true it leaves them running, for its next start to adopt.",
		func(ctx context.Context, settings *config.Settings, log *slog.Logger) error {
			typed, err := settings.Node()
			if err != nil {
				return err
			}
			if err := cmp.Or(checkLogin(log, typed.Security, typed.Keytab, "yarn.nodemanager.keytab"), keepDescriptors()); err != nil {
				return err
			}
			doctor.LogForNode(log, settings)
			heap.BeFrugal()
			debug.SetMaxThreads(maxNodeThreads)
			daemon, err := node.Start(node.Options{Settings: typed, Logger: log, Version: version()})
			if err != nil {
				return err
			}
			select {
			case <-ctx.Done():
			case <-daemon.Done():
			}
			return daemon.Close()
		})
}

// measureHost tells doctor what a node would find on this machine.
func measureHost() (host doctor.Host, err error) {
	host.Has, host.Offers, err = node.Measure()
	return host, err
}

// startingTime is ample for a daemon with little to recover. One with more collects garbage as it goes.
const startingTime = 2 * time.Second

func daemonCommand(name, usage, description string, run func(context.Context, *config.Settings, *slog.Logger) error) *cli.Command {
	return &cli.Command{
		Name:        name,
		Usage:       usage,
		Description: description,
		Flags: append(settingsFlags(),
			&cli.StringFlag{Name: "log-level", Value: "info", Usage: "log from `LEVEL` up: debug, info, warn or error"},
			&cli.StringFlag{Name: "log-format", Value: "text", Usage: "log as `FORMAT`: text or json"}),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return misuse(cmd, "%s takes no argument, but got %q", name, cmd.Args().First())
			}
			log, err := daemonLogger(cmd)
			if err != nil {
				return err
			}
			settings, err := loadSettings(cmd, nil)
			if err != nil {
				return err
			}
			logWarnings(log, settings)
			// An idle daemon would keep the garbage of its start for hours.
			defer time.AfterFunc(startingTime, debug.FreeOSMemory).Stop()
			if err := run(ctx, settings, log); err != nil {
				return err
			}
			log.Info(name + " stopped")
			return nil
		},
	}
}

func daemonLogger(cmd *cli.Command) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(cmd.String("log-level"))) != nil {
		return nil, misuse(cmd, "--log-level is debug, info, warn or error, not %q", cmd.String("log-level"))
	}
	out, options := cmd.Root().ErrWriter, &slog.HandlerOptions{Level: level}
	switch format := cmd.String("log-format"); format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	default:
		return nil, misuse(cmd, "--log-format is text or json, not %q", format)
	}
}

func logWarnings(log *slog.Logger, settings *config.Settings, more ...config.Problem) {
	for _, warning := range append(settings.Warnings(), more...) {
		log.Warn("doubtful setting", "at", warning.Origin.String(), "problem", warning.Message)
	}
}
