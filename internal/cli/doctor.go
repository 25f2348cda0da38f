package cli

import (
	"context"
	"io"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/doctor"
	"github.com/bobbin-cluster/bobbin/internal/explain"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check a settings directory, with no cluster running",
		Description: "Lists what Bobbin does with each setting, and then each fault with its file, line and fix.\n" +
			"It exits 1 if there is an error, and 0 on warnings alone.\n\n" +
			"   bobbin doctor --conf /etc/hadoop/conf",
		Flags:  append(settingsFlags(), &cli.BoolFlag{Name: "json", Usage: "print JSON"}),
		Action: runDoctor,
	}
}

func runDoctor(_ context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() {
		return misuse(cmd, "doctor takes no argument, but got %q; name a directory with --conf", cmd.Args().First())
	}
	host, unmeasured := measureHost()
	report := doctor.Examine(config.Options{Dir: cmd.String("conf"), Overrides: cmd.StringSlice("D")}, host)
	if unmeasured != nil {
		report.Unknown = append(report.Unknown, "This host could not be measured: "+unmeasured.Error()+".")
	}
	text := report.Text()
	if cmd.Bool("json") {
		var encoded strings.Builder
		if err := printJSON(&encoded, report); err != nil {
			return err
		}
		text = explain.InertJSON(encoded.String())
	}
	_, err := io.WriteString(cmd.Root().Writer, text)
	if err == nil && report.Errors > 0 {
		return cli.Exit("", 1)
	}
	return err
}
