//go:build linux

package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/runner"
)

// runPrivately runs a job on a cluster that lasts as long as the job.
func runPrivately(ctx context.Context, cmd *cli.Command, job runner.Job, options runner.Options) (status int, err error) {
	if options.Detach {
		return 0, errors.New("--detach needs a cluster that outlives this command, and none is configured: " +
			"start one with `bobbin dev`, or name one with --conf or HADOOP_CONF_DIR")
	}

	self, err := os.Executable() // whatever --am-binary says, as the node is this machine
	if err != nil {
		return 0, err
	}
	options.Master = []string{self, runAMName}

	fmt.Fprintln(options.Stderr, "bobbin: no cluster is configured, so starting a private one")
	settings, err := loadSettings(cmd, laptopDefaults)
	if err != nil {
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
	options.Cluster, options.Private = client.Config{Dir: local.ConfDir()}, true
	if err := checkRoom(ctx, local, job, options.Stderr); err != nil {
		return 0, err
	}
	return runner.Run(ctx, job, options)
}
