package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/peer"
	"github.com/bobbin-cluster/bobbin/internal/web"
)

func whyCommand() *cli.Command {
	return &cli.Command{
		Name:      "why",
		Usage:     "say why something waits, or why it ended",
		ArgsUsage: "ID",
		Description: "ID is an application, attempt, container, node or queue. A URL or a line of a log that holds one will do.\n\n" +
			"  bobbin why application_1700000000000_0001\n" +
			"  bobbin why root.default --json",
		HideHelpCommand: true,
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "all", Usage: "print everything, even if that is more than a screen"},
			&cli.BoolFlag{Name: "json", Usage: "print everything as JSON"},
		}, settingsFlags()...),
		Action: why,
	}
}

func why(ctx context.Context, cmd *cli.Command) error {
	subject := strings.TrimSpace(strings.Join(cmd.Args().Slice(), " ")) // a pasted line need not be quoted
	if subject == "" {
		return misuse(cmd, "name an application, attempt, container, node or queue")
	}
	settings, err := loadSettings(cmd, nil)
	if err != nil {
		return err
	}
	site, err := settings.Client()
	if err != nil {
		return err
	}
	e, err := askWhy(ctx, site, subject)
	if errors.Is(err, web.ErrCannotExplain) {
		err = fmt.Errorf("%w; `yarn application -status ID` prints what it does say", err)
	}
	if err != nil {
		return errors.New(explain.Inert(err.Error()))
	}

	out := cmd.Root().Writer
	if cmd.Bool("json") {
		encoded, err := json.MarshalIndent(e, "", "  ")
		if err == nil {
			_, err = fmt.Fprintln(out, explain.InertJSON(string(encoded)))
		}
		return err
	}
	screen := explain.Screen{Columns: columns(out), Lines: explain.ScreenLines}
	if cmd.Bool("all") {
		screen.Lines = 0
	}
	_, err = io.WriteString(out, e.Render(screen))
	return err
}

func askWhy(ctx context.Context, site config.Client, subject string) (explain.Explanation, error) {
	caller, err := peer.NewCaller(site)
	if err != nil {
		return explain.Explanation{}, err
	}
	// First as any command calls, so that one who is not let in hears the same words, and at once.
	rm := caller.ForClients()
	defer rm.Close() //nolint:errcheck // only read
	if _, err := peer.AskOnce(ctx, rm, protocol.GetMetrics, &pb.Empty{}); err != nil && (!rm.Several || !errors.Is(err, peer.ErrUnreachable)) {
		return explain.Explanation{}, err
	}
	return web.ClientFor(caller).Why(ctx, subject)
}
