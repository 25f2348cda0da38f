package storage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var small = yarn.Resources{MemoryMiB: 128, VCores: 1}

// A site is two of Bobbin's nodes, and a file system that they can reach.
type site struct {
	*stock.Cluster
	root   string
	system files.System
}

func startSite(t *testing.T, settings stock.Settings, root string, system files.System) site {
	t.Helper()
	s := site{stock.StartCluster(t, stock.Bobbin, 2, patient.With(settings)), root, system}
	stock.ShowLogsOnFailure(t, s.Dir)
	s.AwaitListening(t)
	drive.AwaitNodes(t, s.client(t, "ann"), 2)
	return s
}

func (s site) client(t *testing.T, user string) *client.Client {
	t.Helper()
	t.Setenv("HADOOP_USER_NAME", user)
	return drive.Connect(t, s.ConfDir)
}

// resource describes what is at a path now.
func (s site) resource(t *testing.T, name string, kind yarn.ResourceType, visibility yarn.Visibility) yarn.LocalResource {
	t.Helper()
	info, err := s.system.Stat(t.Context(), name)
	must(t, err)
	on, err := url.Parse(s.root)
	must(t, err)
	on.Path = name
	return yarn.LocalResource{URL: *on, Size: info.Size, Modified: info.Modified, Type: kind, Visibility: visibility}
}

// runOnEachNode runs a script once on each node, and returns what each printed.
func (s site) runOnEachNode(t *testing.T, user, script string, resources map[string]yarn.LocalResource) (outputs []string) {
	t.Helper()
	c, ctx := s.client(t, user), t.Context()
	id := drive.Submit(t, c, yarn.Submission{Name: t.Name(), Unmanaged: true})
	master := drive.Register(t, c, id, yarn.Endpoint{})
	nodes, err := c.Nodes(ctx, yarn.NodeRunning)
	must(t, err)
	for i, node := range nodes {
		master.Request(client.Request{Size: small, Count: 1, Priority: int32(i), Locality: &client.Locality{Required: true, Places: []client.Place{{Host: node.ID.Host}}}})
	}
	launch, err := client.Command([]string{"bash", "-ec", script}, nil)
	must(t, err)
	launch.Resources = resources
	for ended := 0; ended < len(nodes); {
		update, err := master.Next(ctx)
		must(t, err)
		for _, container := range update.Granted {
			must(t, master.Start(ctx, container, launch))
		}
		for _, status := range update.Ended {
			if ended++; status.ExitStatus != yarn.ExitSuccess {
				t.Fatalf("%s ended with %d: %s", status.ID, status.ExitStatus, status.Diagnostics)
			}
		}
	}
	must(t, master.Finish(ctx, yarn.FinalSucceeded, ""))
	for _, node := range []string{"node1", "node2"} {
		logs, err := filepath.Glob(filepath.Join(s.Dir, node, "logs", id.String(), "*", "stdout"))
		if err != nil || len(logs) != 1 {
			t.Fatalf("%s has the logs %v, want one", node, logs)
		}
		output, err := os.ReadFile(logs[0])
		must(t, err)
		outputs = append(outputs, string(output))
	}
	return outputs
}

// testJob has both nodes fetch every kind of resource, twice, and checks each byte of them.
func testJob(t *testing.T, s site, dir string) {
	data := noise(3<<20 + 1)
	tree := fstest.MapFS{"lib/data": {Data: data}, "note": {Data: []byte("note")}}
	var zipped, tarred bytes.Buffer
	zipper, compressor := zip.NewWriter(&zipped), gzip.NewWriter(&tarred)
	must(t, zipper.AddFS(tree))
	must(t, zipper.Close())
	packer := tar.NewWriter(compressor)
	must(t, packer.AddFS(tree))
	must(t, packer.Close())
	must(t, compressor.Close())
	for name, content := range map[string][]byte{
		"a b.dat": data, "job.jar": zipped.Bytes(), "env.tar.gz": tarred.Bytes(), "tree/lib/data": data, "tree/note": []byte("note"),
	} {
		put(t, s.system, dir+"/"+name, content)
	}
	resources := map[string]yarn.LocalResource{
		"file":    s.resource(t, dir+"/a b.dat", yarn.ResourceFile, yarn.VisibilityPublic),
		"zip":     s.resource(t, dir+"/job.jar", yarn.ResourceArchive, yarn.VisibilityPrivate),
		"tar":     s.resource(t, dir+"/env.tar.gz", yarn.ResourceArchive, yarn.VisibilityApplication),
		"tree":    s.resource(t, dir+"/tree", yarn.ResourceFile, yarn.VisibilityPublic),
		"pattern": s.resource(t, dir+"/job.jar", yarn.ResourcePattern, yarn.VisibilityApplication),
	}
	pattern := resources["pattern"]
	pattern.Pattern = "lib/.*"
	resources["pattern"] = pattern

	var sums strings.Builder
	for name := range strings.FieldsSeq("file pattern/job.jar pattern/lib/data tar/lib/data tar/note tree/lib/data tree/note zip/lib/data zip/note") {
		content := map[string][]byte{"file": data, "data": data, "note": []byte("note"), "job.jar": zipped.Bytes()}[filepath.Base(name)]
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	for _, counts := range []string{"5,0", "2,3"} { // of those fetched, and those found in the cache
		for _, got := range s.runOnEachNode(t, "ann", `find -L file pattern tar tree zip -type f | LC_ALL=C sort | xargs sha256sum; cut -d, -f3,4 <<<$LOCALIZATION_COUNTERS`, resources) {
			if want := sums.String() + counts + "\n"; got != want {
				t.Errorf("got:\n%swant:\n%s", got, want)
			}
		}
	}
}

// mustFail submits an application whose master needs the resource, and wants `bobbin why` to find the code, in these words.
func (s site) mustFail(t *testing.T, user string, resource yarn.LocalResource, code explain.Code, phrases ...string) {
	t.Helper()
	c := s.client(t, user)
	launch := yarn.LaunchContext{Commands: []string{"true"}, Resources: map[string]yarn.LocalResource{"r": resource}}
	id := drive.Submit(t, c, yarn.Submission{Name: t.Name(), AMSize: small, AMLaunch: launch, MaxAttempts: 1})
	report, err := c.Wait(t.Context(), id)
	must(t, err)
	findings := s.Why(t, id.String()).Findings
	if len(findings) == 0 || findings[0].Code != code {
		t.Fatalf("why found %+v, want %s, for: %s", findings, code, report.Diagnostics)
	}
	check.Contains(t, fmt.Sprint(findings[0]), phrases...)
}
