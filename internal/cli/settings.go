package cli

import (
	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/config"
)

// settingsFlags are the flags of every command that reads settings.
func settingsFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name:  "conf",
			Usage: "read Hadoop's XML files from `DIR` (default: $YARN_CONF_DIR, else $HADOOP_CONF_DIR)",
		},
		&cli.StringSliceFlag{Name: "D", Usage: "set `key=value`, over the files"},
	}
}

// loadSettings reads what settingsFlags name, on top of the command's own defaults.
func loadSettings(cmd *cli.Command, defaults map[string]string) (*config.Settings, error) {
	return config.Load(config.Options{Dir: cmd.String("conf"), Overrides: cmd.StringSlice("D"), Defaults: defaults})
}
