//go:build linux

package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// leavesItsJobRunning knows Flink's application mode, whose client has no way to wait.
func leavesItsJobRunning(argv []string) bool {
	return slices.ContainsFunc(argv, func(word string) bool {
		return word == "yarn-application" || strings.HasSuffix(word, "target=yarn-application")
	})
}

// awaitApplications returns once all that were submitted to this run of the cluster have ended, with 1 if any did not succeed.
func (c *localCluster) awaitApplications(ctx context.Context, stderr io.Writer) (status int, err error) {
	cluster, err := client.New(client.Config{Dir: c.ConfDir()})
	if err != nil {
		return 1, err
	}
	defer cluster.Close() //nolint:errcheck // cannot fail
	defer func() {
		if ctx.Err() != nil {
			status, err = signalStatus(signalOf(ctx)), nil
		}
	}()
	next, _, err := cluster.NewApplication(ctx) // its id tells this run's from an earlier one's
	if err != nil {
		return 1, err
	}
	ended := map[yarn.ApplicationID]bool{}
	for { // one application may submit another
		apps, err := cluster.Applications(ctx, client.Filter{})
		apps = slices.DeleteFunc(apps, func(app yarn.ApplicationReport) bool {
			return ended[app.ID] || app.ID.ClusterTimestamp != next.ClusterTimestamp
		})
		if err != nil || len(apps) == 0 {
			return status, err
		}
		for _, app := range apps {
			if app.Finished.IsZero() {
				fmt.Fprintf(stderr, "bobbin: waiting for %s to end; Ctrl-C kills it\n", app.ID)
				if app, err = cluster.Wait(ctx, app.ID); err != nil {
					return 1, err
				}
			}
			if ended[app.ID] = true; app.FinalStatus != yarn.FinalSucceeded {
				cause, _, _ := strings.Cut(strings.TrimSpace(app.Diagnostics), "\n")
				fmt.Fprintln(stderr, strings.TrimSpace(fmt.Sprintf("bobbin: %s ended as %s. %s", app.ID, app.FinalStatus, explain.Inert(cause))))
				status = 1
			}
		}
	}
}
