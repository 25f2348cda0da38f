//go:build linux

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/state"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func stateCommand() *cli.Command {
	skipDamaged := func() cli.Flag {
		return &cli.BoolFlag{Name: "skip-damaged", Usage: "leave out damaged records, which otherwise stop it"}
	}
	commands := []*cli.Command{{
		Name:      "inspect",
		Usage:     "show what a store holds, and check every record",
		ArgsUsage: "[FILE]",
		Description: "Reads the ResourceManager's store, or a FILE: a backup, or any daemon's state.db or history.db.\n" +
			"The daemon may be running. It exits 1 if anything is damaged.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "node", Usage: "read the store of this machine's node"},
			&cli.StringFlag{Name: "application", Usage: "show the records of the application `ID`"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Action: inspectState,
	}, {
		Name:      "backup",
		Usage:     "copy the ResourceManager's store to a new file",
		ArgsUsage: "FILE",
		Description: "The ResourceManager may be running. FILE holds the keys that sign tokens, so keep it private.\n" +
			"It does not hold history.db, which has the details of containers that have ended.",
		Flags:  []cli.Flag{skipDamaged()},
		Action: copyState("Backed up", 1, state.Backup),
	}, {
		Name:      "restore",
		Usage:     "make the ResourceManager's store from a backup",
		ArgsUsage: "FILE",
		Description: "Stop every ResourceManager first. Applications that were live in the backup carry on, or run again\n" +
			"if they have finished since. Later ones are unknown, and their containers will be stopped.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "replace", Usage: "replace the store that is there. A file is kept under another name; a store in etcd is lost"},
			&cli.BoolFlag{Name: "kill-live", Usage: "restore the live applications as killed, so that none runs again"},
			skipDamaged(),
		},
		Action: copyState("Restored", 1, state.Restore),
	}, {
		Name:        "move",
		Usage:       "move the ResourceManager's embedded store to etcd",
		Description: "Stop the ResourceManager and set bobbin.store.etcd.endpoints first. Containers run on.",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "replace", Usage: "replace the store that etcd has, which is lost"}, skipDamaged()},
		Action: copyState("Moved", 0, func(ctx context.Context, site config.Stores, _ string, options state.Options) (*state.Outcome, error) {
			return state.Move(ctx, site, options)
		}),
	}}
	for _, cmd := range commands {
		cmd.HideHelpCommand = true // help may be a FILE
	}
	return &cli.Command{
		Name:        "state",
		Usage:       "inspect, back up, restore or move a store",
		Description: "The settings say which store is meant, as they do for the daemons.",
		Flags:       settingsFlags(),
		Commands:    commands,
		Action: func(_ context.Context, cmd *cli.Command) error {
			return misuse(cmd, "state takes inspect, backup, restore or move")
		},
	}
}

func loadStores(cmd *cli.Command) (config.Stores, error) {
	settings, err := loadSettings(cmd, nil)
	if err != nil {
		return config.Stores{}, err
	}
	return settings.Stores()
}

func copyState(did string, files int, run func(context.Context, config.Stores, string, state.Options) (*state.Outcome, error)) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		if cmd.NArg() != files || files > 0 && cmd.Args().First() == "" {
			return misuse(cmd, "%s takes %s FILE", cmd.Name, []string{"no", "one"}[files])
		}
		site, err := loadStores(cmd)
		if err != nil {
			return err
		}
		outcome, err := run(ctx, site, cmd.Args().First(), state.Options{SkipDamaged: cmd.Bool("skip-damaged"), Replace: cmd.Bool("replace"), KillLive: cmd.Bool("kill-live")})
		if err != nil {
			return err
		}
		text := fmt.Sprintf("%s %s to %s, and verified %d records.\n", did, outcome.From, outcome.To, outcome.Records)
		if outcome.Epoch > 0 {
			text += fmt.Sprintf("The epoch is now %d.\n", outcome.Epoch)
		}
		if outcome.Kept != "" {
			text += fmt.Sprintf("The old file is kept as %s.\n", outcome.Kept)
		}
		_, err = io.WriteString(cmd.Root().Writer, text)
		for _, warning := range outcome.Warnings {
			fmt.Fprintln(cmd.Root().ErrWriter, "warning:", warning)
		}
		return err
	}
}

func inspectState(ctx context.Context, cmd *cli.Command) (err error) {
	if cmd.NArg() > 1 || cmd.NArg() == 1 && cmd.Bool("node") {
		return misuse(cmd, "inspect takes one FILE, or --node, or neither")
	}
	var only yarn.ApplicationID
	if cmd.IsSet("application") {
		if only, err = yarn.ParseApplicationID(cmd.String("application")); err != nil {
			return misuse(cmd, "%v", err)
		}
	}
	source, err := openState(ctx, cmd)
	if err != nil {
		return err
	}
	report, err := state.Inspect(ctx, source, only)
	source.Close() // before a slow reader of the output can keep a daemon from starting
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		err = printJSON(cmd.Root().Writer, report)
	} else {
		err = printState(cmd.Root().Writer, report)
	}
	if err == nil && !report.Sound() {
		err = errors.New("the store is not sound")
	}
	return err
}

func openState(ctx context.Context, cmd *cli.Command) (*state.Source, error) {
	if cmd.Args().Present() {
		return state.OpenFile(ctx, cmd.Args().First(), os.TempDir())
	}
	site, err := loadStores(cmd)
	switch {
	case err != nil:
		return nil, err
	case cmd.Bool("node"):
		return state.OpenNode(ctx, site, os.TempDir())
	}
	return state.Open(ctx, site, os.TempDir())
}

func printState(out io.Writer, r *state.Report) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...any) {
		words := make([]string, len(cells))
		for i, cell := range cells {
			words[i] = quoteIfUnclear(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(words, "\t"))
	}
	row("Store", r.Store)
	row("Format", fmt.Sprint(r.Format, " ", r.Version))
	if !r.Taken.IsZero() {
		row("Backup taken", r.Taken.Format(time.RFC3339))
	}
	if r.Era != nil {
		row("Era", fmt.Sprintf("epoch %d, cluster timestamp %d", r.Era.Epoch, r.Era.ClusterTimestamp))
		row("Live applications", r.Live)
	}
	if r.Leader != "" {
		row("Leader", r.Leader)
	}
	row("Damaged records", r.Damaged)
	for _, key := range r.DamagedKeys {
		row("Damaged", key)
	}
	for _, problem := range r.Problems {
		fmt.Fprintf(table, "Problem\t%s\n", problem)
	}

	fmt.Fprintln(table, "\nKEY\tRECORDS\tBYTES")
	for _, kind := range r.Kinds {
		row(kind.Name, kind.Records, kind.Bytes)
	}
	if len(r.Applications) > 0 {
		fmt.Fprintln(table, "\nAPPLICATION\tSAVED AS\tATTEMPT\tUSER\tQUEUE\tNAME")
	}
	for _, app := range r.Applications {
		row(app.ID, app.State, app.Attempt, app.User, app.Queue, app.Name)
	}
	_ = table.Flush() // a Builder takes everything
	_, err := io.WriteString(out, text.String())
	return err
}
