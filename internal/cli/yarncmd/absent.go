package yarncmd

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"
)

const (
	needsJVM      = "needs a JVM and Hadoop's jars; use Hadoop's own bin/yarn for it"
	isForServices = "is for YARN services, whose client " + needsJVM
	isFederation  = "is for federation, which these commands do not support"
)

// absentCommands are the rest of bin/yarn's. Each says why it is not here.
func absentCommands() (commands []*cli.Command) {
	add := func(why string, names ...string) {
		for _, name := range names {
			commands = append(commands, &cli.Command{
				Name: name, Hidden: true, HideHelp: true, SkipFlagParsing: true,
				Action: func(context.Context, *cli.Command) error { return fmt.Errorf("`yarn %s` %s", name, why) },
			})
		}
	}
	add(needsJVM, "envvars", "daemonlog", "fs2cs", "nodeattributes", "schedulerconf", "scmadmin", "routeradmin")
	add("starts a daemon that Bobbin does not have, and "+needsJVM, "timelineserver", "timelinereader", "historyserver",
		"proxyserver", "registrydns", "router", "globalpolicygenerator", "sharedcachemanager")
	return commands
}
