//go:build !linux

package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/doctor"
	"github.com/bobbin-cluster/bobbin/internal/runner"
)

func devCommand(*signals) *cli.Command {
	return needsLinux("dev", "run a whole cluster in this process", "in a Linux virtual machine or container")
}

func resourceManagerCommand() *cli.Command {
	return needsLinux("resourcemanager", "run the ResourceManager", "on one of the cluster's machines")
}

func nodeManagerCommand() *cli.Command {
	return needsLinux("nodemanager", "run a node", "on one of the cluster's machines")
}

func stateCommand() *cli.Command {
	return needsLinux("state", "inspect, back up, restore or move a store", "on the daemon's machine")
}

// needsLinux keeps a command's place in the help, and answers any use of it with where to run it.
func needsLinux(name, usage, where string) *cli.Command {
	return &cli.Command{
		Name:            name,
		Usage:           usage + " (Linux only)",
		SkipFlagParsing: true,
		HideHelp:        true,
		Action: func(context.Context, *cli.Command) error {
			return fmt.Errorf("%s needs Linux, and this build has only the client commands: run it %s", name, where)
		},
	}
}

func runPrivately(context.Context, *cli.Command, runner.Job, runner.Options) (int, error) {
	return 0, errors.New("no cluster is configured, and a private one needs Linux: name a cluster with --conf or HADOOP_CONF_DIR")
}

func measureHost() (doctor.Host, error) {
	return doctor.Host{}, errors.New("nodes run only on Linux, so run doctor on one to check its size too")
}
