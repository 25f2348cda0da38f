package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
)

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "print the version and the commit",
		Action: func(_ context.Context, cmd *cli.Command) error {
			text := fmt.Sprintf("Bobbin %s, which speaks the protocols of Hadoop %s\n%s\nBuilt with %s for %s/%s\n",
				version(), protocol.HadoopVersion, describeCommit(buildInfo().Settings), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			if cmd.Root().Name == yarnName { // scripts take the second word to learn what they may use
				text = "Hadoop " + protocol.HadoopVersion + "\nThis is " + text
			}
			_, err := io.WriteString(cmd.Root().Writer, text)
			return err
		},
	}
}

// version is the one that Go derives from the commit: its tag, or else a pseudo-version with its time and hash.
func version() string { return cmp.Or(buildInfo().Main.Version, "(devel)") }

func buildInfo() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return &debug.BuildInfo{}
}

func describeCommit(settings []debug.BuildSetting) string {
	stamp := map[string]string{}
	for _, setting := range settings {
		stamp[setting.Key] = setting.Value
	}
	if stamp["vcs.revision"] == "" {
		return "Commit not recorded: `make build` in a git clone records it"
	}
	text := fmt.Sprintf("Commit %s of %s", stamp["vcs.revision"], stamp["vcs.time"])
	if stamp["vcs.modified"] == "true" {
		text += ", with uncommitted changes"
	}
	return text
}
