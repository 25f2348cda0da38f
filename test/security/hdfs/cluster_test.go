package hdfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/spnego"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const logRoot = "/yarn/logs"

// A cluster is Bobbin's daemons as processes, which aggregate logs on the site's HDFS.
type cluster struct {
	*site
	*stock.Cluster
	settings stock.Settings
}

func startCluster(t *testing.T, s *site) *cluster {
	s.Run(t, "dfs", "-mkdir", path.Dir(logRoot))
	s.Run(t, "dfs", "-chown", "yarn", path.Dir(logRoot))
	c := &cluster{site: s, settings: s.daemons.With(stock.Settings{
		"bobbin.security.shared-container-user": "true",
		"yarn.log-aggregation-enable":           "true",
		config.RemoteLogDirKey:                  s.URL + logRoot,
		config.RemoteLogDirKey + ".groupname":   "hadoop",
	})}
	c.Cluster = stock.StartCluster(t, stock.Bobbin, 1, c.settings)
	stock.ShowLogsOnFailure(t, c.Dir)
	c.AwaitListening(t)
	return c
}

func testCluster(t *testing.T, s *site) {
	c := startCluster(t, s)
	ann := s.holder(t, "ann", s.URL, s.Token(t, "ann", "yarn"))
	must(t, write(t, ann, "/ann/private", 0o600))
	must(t, write(t, ann, "/ann/public", 0o644))

	t.Run("a job and its logs", c.testJob)
	t.Run("refusals", c.testRefusals)
	t.Run("logs without a token", c.testTokenlessLogs)
	t.Run("a later container's token", c.testLaterToken)
	t.Run("logs that the ResourceManager may not read", c.testClosedLogs)
	t.Run("sweep", c.testSweep)
}

type job struct {
	*cluster
	t      *testing.T
	user   string
	id     yarn.ApplicationID
	client *client.Client
	master *client.Master
}

func (c *cluster) submit(t *testing.T, user string) *job {
	t.Helper()
	j := &job{cluster: c, t: t, user: user}
	j.client = drive.Connect(t, c.ConfDir, ticketKey+"="+c.kdc.Kinit(t, user))
	j.id = drive.Submit(t, j.client, yarn.Submission{Name: t.Name(), Unmanaged: true})
	j.master = drive.Register(t, j.client, j.id, yarn.Endpoint{})
	return j
}

// run has a container print the checksum of a resource, and returns how it ended.
func (j *job) run(name string, visibility yarn.Visibility, tokens ...yarn.Token) yarn.ContainerStatus {
	t, ctx := j.t, j.t.Context()
	t.Helper()
	daemon := j.daemon(t, nil)
	info, err := open(t, daemon, files.Self(daemon), j.URL).Stat(ctx, name)
	must(t, err)
	return j.launch([]string{"sha256sum", "data"}, map[string]yarn.LocalResource{
		"data": {URL: parse(t, j.URL+name), Size: info.Size, Modified: info.Modified, Type: yarn.ResourceFile, Visibility: visibility},
	}, tokens...)
}

func (j *job) launch(command []string, resources map[string]yarn.LocalResource, tokens ...yarn.Token) yarn.ContainerStatus {
	t, ctx := j.t, j.t.Context()
	t.Helper()
	launch, err := client.Command(command, nil)
	must(t, err)
	launch.Credentials, launch.Resources = credentials(tokens...), resources
	j.master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: 1})
	for {
		update, err := j.master.Next(ctx)
		must(t, err)
		for _, container := range update.Granted {
			must(t, j.master.Start(ctx, container, launch))
		}
		if len(update.Ended) > 0 {
			return update.Ended[0]
		}
	}
}

func (j *job) succeed(name string, visibility yarn.Visibility, tokens ...yarn.Token) yarn.ContainerID {
	j.t.Helper()
	end := j.run(name, visibility, tokens...)
	if end.ExitStatus != yarn.ExitSuccess {
		j.t.Fatalf("%s ended with %d: %s", end.ID, end.ExitStatus, end.Diagnostics)
	}
	return end.ID
}

func (j *job) fail(end yarn.ContainerStatus, phrases ...string) {
	j.t.Helper()
	if end.ExitStatus != yarn.ExitInvalid {
		j.t.Errorf("%s ended with %d", end.ID, end.ExitStatus)
	}
	check.Contains(j.t, end.Diagnostics, phrases...)
}

func (j *job) logDir() string {
	return fmt.Sprintf("%s/%s/bucket-logs-tfile/%04d/%s", logRoot, j.user, j.id.Sequence, j.id)
}

// finish returns once the node has uploaded the logs, and deleted its own.
func (j *job) finish() {
	t := j.t
	t.Helper()
	must(t, j.master.Finish(t.Context(), yarn.FinalSucceeded, ""))
	stock.Await(t, "the upload", func() bool {
		_, err := os.Stat(path.Join(j.Dir, "node1", "logs", j.id.String()))
		return errors.Is(err, fs.ErrNotExist) && strings.Contains(j.LogLines(t, "uploaded logs"), j.id.String())
	})
}

// awaitPage asks more than once, as the ResourceManager gives up on an HDFS that is slow.
func (j *job) awaitPage(id yarn.ContainerID, wanted func(string) bool) (text string) {
	j.t.Helper()
	var found bool
	defer func() {
		if !found {
			j.t.Logf("the ResourceManager shows %q", text)
		}
	}()
	stock.Await(j.t, "the page", func() bool {
		text = j.page(id)
		found = wanted(text)
		return found
	})
	return text
}

// page fetches a container's output from the ResourceManager, with the user's ticket.
func (j *job) page(id yarn.ContainerID) string {
	t := j.t
	t.Helper()
	address := drive.Setting(t, j.ConfDir, "yarn.resourcemanager.webapp.address")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://%s/api/v1/containers/%s/logs/stdout", address, id), nil)
	must(t, err)
	response, err := (&spnego.Transport{Base: &http.Transport{DisableKeepAlives: true}, Login: j.command(t, j.user, nil).Login()}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return string(text)
}

func isChecksum(text string) bool { return text == fmt.Sprintf("%x  data\n", sha256.Sum256(content)) }

func (c *cluster) testJob(t *testing.T) {
	j, issued := c.submit(t, "ann"), c.Token(t, "ann", "yarn")
	ids := []yarn.ContainerID{
		j.succeed("/ann/private", yarn.VisibilityApplication, issued),
		j.succeed("/ann/private", yarn.VisibilityPrivate, issued),
		j.succeed("/ann/public", yarn.VisibilityPublic, issued),
	}
	j.finish()
	if got, want := c.Run(t, "dfs", "-stat", "%u:%g %a", logRoot, j.logDir(), j.logDir()+"/*"), "yarn:hadoop 1777\nann:hadoop 770\nann:hadoop 640\n"; got != want {
		t.Errorf("the logs are\n%swant\n%s", got, want)
	}
	for _, id := range ids {
		j.awaitPage(id, isChecksum)
	}
	wantNoSecret(t, c.NodeLog(t, 1), issued)
}

func (c *cluster) testRefusals(t *testing.T) {
	bob := c.submit(t, "bob")
	// The node has a copy, and could read the source itself.
	bob.fail(bob.run("/ann/public", yarn.VisibilityPublic), "there is no HDFS delegation token for "+parse(t, c.URL).Host)
	issued := c.Token(t, "bob", "yarn")
	bob.fail(bob.run("/ann/private", yarn.VisibilityPrivate, issued), "Access to "+c.URL+"/ann/private was denied for bob", "user=bob, access=READ")
	bob.succeed("/ann/public", yarn.VisibilityPublic, issued)

	must(t, files.CancelToken(t.Context(), c.daemon(t, nil), issued))
	end := bob.run("/ann/public", yarn.VisibilityApplication, issued)
	bob.fail(end, "the HDFS delegation token has expired or was cancelled", "can't be found in cache")
	must(t, bob.master.Finish(t.Context(), yarn.FinalFailed, ""))
	stock.Await(t, "the upload to fail", func() bool {
		return strings.Contains(c.LogLines(t, "cannot upload logs"), "has expired or was cancelled")
	})
	wantNoSecret(t, end.Diagnostics+c.NodeLog(t, 1), issued)
}

// HDFS would let the node act for ann, and write in her directory as itself.
func (c *cluster) testTokenlessLogs(t *testing.T) {
	j := c.submit(t, "ann")
	if end := j.launch([]string{"echo", "hello"}, nil); end.ExitStatus != yarn.ExitSuccess {
		t.Fatal(end.Diagnostics)
	}
	must(t, j.master.Finish(t.Context(), yarn.FinalSucceeded, ""))
	stock.Await(t, "the upload to fail", func() bool {
		return strings.Contains(c.LogLines(t, "there is no HDFS delegation token"), "cannot upload logs")
	})
	if listing, found := c.Try(t, "", "dfs", "-ls", j.logDir()); found {
		t.Errorf("the node has made %s: %s", j.logDir(), listing)
	}
}

func (c *cluster) testLaterToken(t *testing.T) {
	j, first := c.submit(t, "ann"), c.Token(t, "ann", "yarn")
	id := j.succeed("/ann/private", yarn.VisibilityApplication, first)
	j.succeed("/ann/private", yarn.VisibilityApplication, c.Token(t, "ann", "yarn"))
	must(t, files.CancelToken(t.Context(), c.daemon(t, nil), first))
	c.CrashNode(t, 1)
	j.finish()
	j.awaitPage(id, isChecksum)
}

func (c *cluster) testClosedLogs(t *testing.T) {
	j := c.submit(t, "ann")
	id := j.succeed("/ann/public", yarn.VisibilityPublic, c.Token(t, "ann", "yarn"))
	j.finish()
	c.Run(t, "dfs", "-chgrp", "-R", "others", j.logDir())
	check.Contains(t, j.awaitPage(id, func(text string) bool { return strings.Contains(text, "uses HDFS as yarn") }), "in the group of "+c.URL+logRoot)
}

// testSweep starts a ResourceManager that keeps logs for a second. It finds those of the tests before.
func (c *cluster) testSweep(t *testing.T) {
	count := func() int {
		listing, whole := c.Try(t, "", "dfs", "-ls", "-R", logRoot) // which fails if a directory goes under it
		if !whole {
			return -1
		}
		return strings.Count(listing, "\n-rw")
	}
	before := count()
	sweeper := stock.StartCluster(t, stock.Bobbin, 0, c.settings.With(stock.Settings{
		config.RemoteRetentionKey: "1", "yarn.log-aggregation.retain-check-interval-seconds": "1",
	}))
	stock.Await(t, "the sweep", func() bool { return count() == 1 && sweeper.LogLines(t, "uses HDFS as yarn") != "" })
	if before != 3 {
		t.Errorf("there were %d files, want two to be swept and one that may not be", before)
	}
	check.Contains(t, sweeper.LogLines(t, "uses HDFS as yarn"), "could not be checked")
}
