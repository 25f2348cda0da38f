package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/config/queues"
)

func configCommand() *cli.Command {
	return &cli.Command{
		Name:      "config",
		Usage:     "show the effective settings and where each comes from",
		ArgsUsage: "[KEY]",
		Description: "Without a KEY, lists every setting with its file and line, and masks secrets.\n" +
			"With a KEY, prints its value alone. Where the site has Kerberos, a secret needs --reveal.\n\n" +
			"   bobbin config --conf /etc/hadoop/conf\n" +
			"   bobbin config yarn.resourcemanager.address",
		Flags: append(settingsFlags(),
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
			&cli.BoolFlag{Name: "reveal", Usage: "print KEY's value even if it is a secret"}),
		Action: showConfig,
	}
}

// A shownSetting is the JSON form of a value.
type shownSetting struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Used   bool   `json:"used"`
	Masked bool   `json:"masked,omitempty"`
}

func newShownSetting(settings *config.Settings, v config.Value) shownSetting {
	return shownSetting{Key: v.Key, Value: v.Text, Origin: v.Origin.String(), File: v.Origin.File, Line: v.Origin.Line, Used: settings.Uses(v.Key)}
}

func showConfig(_ context.Context, cmd *cli.Command) error {
	if cmd.NArg() > 1 {
		return misuse(cmd, "config takes at most one KEY, not %d", cmd.NArg())
	}
	settings, err := loadSettings(cmd, nil)
	if err != nil {
		return err
	}
	site, faults := queues.Load(settings)
	if faults != nil && cmd.NArg() == 0 { // the listing still helps to mend them
		fmt.Fprintf(cmd.Root().ErrWriter, "warning: a ResourceManager would refuse these settings:\n%v\n", faults)
	}
	for _, warning := range append(settings.Warnings(), site.Warnings...) {
		fmt.Fprintln(cmd.Root().ErrWriter, "warning:", warning)
	}
	if cmd.NArg() == 0 {
		return listSettings(cmd.Root().Writer, settings, cmd.Bool("json"))
	}
	key := cmd.Args().First()
	if settings.IsPerRM(key) {
		fmt.Fprintf(cmd.Root().ErrWriter, "warning: under HA, %s is not used; ask for %[1]s.ID, with an id from yarn.resourcemanager.ha.rm-ids\n", key)
	}
	if settings.Withholds(key) && !cmd.Bool("reveal") {
		return fmt.Errorf("%s may hold a secret; add --reveal to print it", key)
	}
	return showSetting(cmd.Root().Writer, settings, key, cmd.Bool("json"))
}

func showSetting(out io.Writer, settings *config.Settings, key string, asJSON bool) error {
	value, ok, err := settings.Lookup(key)
	switch {
	case err != nil:
		return err
	case !ok:
		return settings.Missing(key)
	case asJSON:
		return printJSON(out, newShownSetting(settings, value))
	}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		value.Text = quoteIfUnclear(value.Text) // a script gets the exact bytes
	}
	_, err = fmt.Fprintln(out, value.Text)
	return err
}

// listSettings prints everything, and only then reports values that cannot be expanded.
func listSettings(out io.Writer, settings *config.Settings, asJSON bool) error {
	values, unexpanded := settings.All()
	rows := make([]shownSetting, len(values))
	for i, value := range values {
		if rows[i] = newShownSetting(settings, value); settings.IsSecret(value.Key) {
			rows[i].Value, rows[i].Masked = "********", true
		}
	}
	if asJSON {
		return errors.Join(printJSON(out, rows), unexpanded)
	}
	var text strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&text, "%s = %s  # %s", quoteIfUnclear(row.Key), quoteIfUnclear(row.Value), quoteIfUnclear(row.Origin))
		if !row.Used {
			text.WriteString(", not used by Bobbin")
		}
		text.WriteByte('\n')
	}
	_, err := io.WriteString(out, text.String())
	return errors.Join(err, unexpanded)
}
