// Package drive takes the steps of a cluster's user that many end-to-end tests begin with.
// A step that fails ends the test, and what a step opens is closed when the test ends.
package drive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// patience makes a fault fail one test, and not hang them all.
const patience = 5 * time.Minute

// Setting is the text of a key in a directory of settings.
func Setting(t testing.TB, confDir, key string) string {
	t.Helper()
	settings, err := config.Load(config.Options{Dir: confDir})
	check.OK(t, err)
	value, _, err := settings.Lookup(key)
	check.OK(t, err)
	return value.Text
}

// Connect makes a client from a directory of settings. An override is KEY=VALUE.
func Connect(t testing.TB, confDir string, overrides ...string) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{Dir: confDir, Overrides: overrides})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, c.Close()) })
	return c
}

// AwaitNodes returns the running nodes, once there are just so many.
func AwaitNodes(t testing.TB, c *client.Client, count int) (nodes []yarn.NodeReport) {
	t.Helper()
	stock.Await(t, fmt.Sprint(count, " running nodes"), func() bool {
		var err error
		nodes, err = c.Nodes(t.Context(), yarn.NodeRunning)
		return err == nil && len(nodes) == count
	})
	return nodes
}

// Submit submits an application under a new id.
func Submit(t testing.TB, c *client.Client, application yarn.Submission) yarn.ApplicationID {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var err error
	application.ID, _, err = c.NewApplication(ctx)
	check.OK(t, err)
	check.OK(t, c.Submit(ctx, application))
	return application.ID
}

// Register makes the test the ApplicationMaster of an unmanaged application.
func Register(t testing.TB, c *client.Client, id yarn.ApplicationID, at yarn.Endpoint) *client.Master {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	master, err := c.UnmanagedMaster(ctx, id)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, master.Close()) })
	_, err = master.Register(ctx, at)
	check.OK(t, err)
	return master
}

// Run runs a command that may fail.
func Run(t testing.TB, cmd *exec.Cmd) (stdout, stderr string, status int) {
	t.Helper()
	var out, complaints strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &complaints
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		check.OK(t, err)
	}
	return out.String(), complaints.String(), cmd.ProcessState.ExitCode()
}

// Get fetches a URL, and follows redirects.
func Get(t testing.TB, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	check.OK(t, err)
	text, err := io.ReadAll(response.Body)
	check.OK(t, err, response.Body.Close())
	return response.StatusCode, string(text)
}
