package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Those that change the servers for good come last.
func TestHDFS(t *testing.T) {
	h := stock.StartHDFS(t, stock.HDFSOptions{HA: true, DataNodes: 3, Settings: stock.Settings{
		"dfs.blocksize": "2m", "dfs.replication": "2", "dfs.ls.limit": "2",
		"dfs.namenode.state.context.enabled": "true", // as observers need
		"hadoop.security.key.provider.path":  "jceks://file" + filepath.Join(t.TempDir(), "keys.jceks"),
	}})
	h.Run(t, "dfs", "-mkdir", "/plain", "/striped", "/web")
	h.Run(t, "dfs", "-chown", "ann", "/plain", "/striped", "/web")
	h.Run(t, "ec", "-enablePolicy", "-policy", "XOR-2-1-1024k")
	h.Run(t, "ec", "-setPolicy", "-path", "/striped", "-policy", "XOR-2-1-1024k")
	ann := open(t, h.Settings, "ann", h.URL)
	both := func(name string, test func(t *testing.T, dir string)) {
		for _, kind := range []string{"plain", "striped"} {
			t.Run(name+" "+kind, func(t *testing.T) { test(t, "/"+kind+"/"+name) })
		}
	}

	both("contract", func(t *testing.T, dir string) { testContract(t, ann, dir, true) })
	t.Run("contract webhdfs", func(t *testing.T) { testContract(t, open(t, h.Settings, "ann", "web"+h.URL), "/web", true) })
	both("stock", func(t *testing.T, dir string) { testAgainstStockClient(t, h, ann, dir) })
	both("users", func(t *testing.T, dir string) { testUsers(t, h, ann, dir) })
	both("cancelled", func(t *testing.T, dir string) { testCancelling(t, ann, dir) })
	t.Run("cluster", func(t *testing.T) {
		s := startSite(t, h.Settings, h.URL, ann)
		both("job", func(t *testing.T, dir string) { testJob(t, s, dir) })
		t.Run("rights", func(t *testing.T) { testRightsToResources(t, h, s) })
	})
	both("failover", func(t *testing.T, dir string) { testFailover(t, h, ann, dir) })
	t.Run("observer", func(t *testing.T) { testObserver(t, h) })
	t.Run("encrypted", func(t *testing.T) { testEncryptionZone(t, h, ann) })
	t.Run("damaged", func(t *testing.T) { testDamagedBlock(t, h, ann) })
	t.Run("datanode down", func(t *testing.T) { testDataNodeDown(t, h, ann) })
}

func testAgainstStockClient(t *testing.T, h *stock.HDFS, ann files.System, dir string) {
	content, local := noise(5<<20), filepath.Join(t.TempDir(), "copy")
	ours := put(t, ann, dir+"/ours", content)
	h.Run(t, "dfs", "-get", dir+"/ours", local)
	if got, _ := os.ReadFile(local); !bytes.Equal(got, content) {
		t.Errorf("Hadoop read %d other bytes", len(got))
	}
	copies, policy := 2, "unspecified"
	if strings.HasPrefix(dir, "/striped") {
		copies, policy = 1, "XOR-2-1"
	}
	want := fmt.Sprintf("ann 644 %d %d %d\n", ours.Modified.UnixMilli(), 2<<20, copies)
	if got := h.Run(t, "dfs", "-stat", "%u %a %Y %o %r", dir+"/ours"); got != want || ours.Owner != "ann" {
		t.Errorf("Hadoop sees %q, want %q", got, want)
	}
	if got := h.Run(t, "ec", "-getPolicy", "-path", dir+"/ours"); !strings.Contains(got, policy) {
		t.Errorf("its policy is %s", got)
	}
	h.Run(t, "dfs", "-put", local, dir+"/theirs")
	wantContent(t, ann, dir+"/theirs", 0, files.Rest, content)
	wantContent(t, open(t, h.Settings.With(stock.Settings{"dfs.client.use.datanode.hostname": "true"}), "ann", "hdfs:///"), dir+"/theirs", 0, files.Rest, content)
}

func testUsers(t *testing.T, h *stock.HDFS, ann files.System, dir string) {
	bob := open(t, h.Settings, "bob", h.URL)
	put(t, ann, dir+"/open", []byte("open"))
	must(t, ann.Write(t.Context(), dir+"/closed", 0o600, writing([]byte("closed"))))
	wantContent(t, bob, dir+"/open", 0, files.Rest, []byte("open"))
	for _, length := range []int64{0, files.Rest} {
		_, err := bob.Read(t.Context(), dir+"/closed", 0, length)
		wantError(t, "reading another's file", err, fs.ErrPermission)
	}
	wantError(t, "writing in another's directory", bob.Write(t.Context(), dir+"/new", 0o644, writing(noise(1<<20))), fs.ErrPermission)
	wantError(t, "making a directory there", bob.MakeDirs(t.Context(), dir+"/a/b", 0o755), fs.ErrPermission)
	wantError(t, "removing from it", bob.RemoveAll(t.Context(), dir+"/open"), fs.ErrPermission)
	wantError(t, "giving a file to a strange group", ann.SetGroup(t.Context(), dir+"/open", "strangers"), fs.ErrPermission)
	superuser := strings.TrimSpace(h.Run(t, "dfs", "-stat", "%u", "/"))
	must(t, open(t, h.Settings, superuser, h.URL).SetGroup(t.Context(), dir+"/open", "strangers"))
	if got := h.Run(t, "dfs", "-stat", "%u %g", dir+"/open"); got != "ann strangers\n" {
		t.Errorf("it belongs to %q", got)
	}
}

func testCancelling(t *testing.T, ann files.System, dir string) {
	put(t, ann, dir+"/file", noise(5<<20))
	ctx, cancel := context.WithCancel(t.Context())
	content, err := ann.Read(ctx, dir+"/file", 0, files.Rest)
	must(t, err)
	_, err = content.Read(make([]byte, 1))
	must(t, err)
	wantError(t, "the write", ann.Write(ctx, dir+"/file", 0o644, func(to io.Writer) error {
		must(t, writing(noise(3<<20))(to))
		cancel()
		return writing(noise(3 << 20))(to)
	}), context.Canceled)
	_, err = io.ReadAll(content)
	wantError(t, "the read", err, context.Canceled)
	must(t, content.Close())
	wantContent(t, ann, dir+"/file", 0, files.Rest, noise(5<<20))
	stock.Await(t, "the client's goroutines to end, and with them its leases", func() bool {
		var stacks strings.Builder
		must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return !strings.Contains(stacks.String(), "colinmarc/hdfs") && !strings.Contains(stacks.String(), "files.pipe")
	})
}

func testRightsToResources(t *testing.T, h *stock.HDFS, s site) {
	const dir = "/plain/rights"
	put(t, s.system, dir+"/shared", []byte("shared"))
	public := s.resource(t, dir+"/shared", yarn.ResourceFile, yarn.VisibilityPublic)
	private := s.resource(t, dir+"/shared", yarn.ResourceFile, yarn.VisibilityPrivate)
	s.runOnEachNode(t, "ann", "true", map[string]yarn.LocalResource{"public": public, "private": private})
	for _, got := range s.runOnEachNode(t, "bob", "cat public; cut -d, -f3,4 <<<$LOCALIZATION_COUNTERS", map[string]yarn.LocalResource{"public": public}) {
		if got != "shared0,1\n" {
			t.Errorf("bob got %q, want ann's copy", got)
		}
	}
	// Both nodes have copies now, and its mode still says that anyone may read it.
	h.Run(t, "dfs", "-setfacl", "-m", "user:eve:---", dir+"/shared")
	s.mustFail(t, "eve", public, "resource-denied", h.URL+dir+"/shared", "user=eve", "as the submitter")
	s.mustFail(t, "eve", private, "resource-denied", "user=eve")

	put(t, s.system, dir+"/closed/file", nil)
	put(t, s.system, dir+"/tree/open", nil)
	must(t, s.system.Write(t.Context(), dir+"/tree/closed", 0o640, writing(nil)))
	h.Run(t, "dfs", "-chmod", "750", dir+"/closed")
	s.mustFail(t, "ann", s.resource(t, dir+"/closed/file", yarn.ResourceFile, yarn.VisibilityPublic), "launch-failed", "not publicly accessible", dir+"/closed is")
	s.mustFail(t, "ann", s.resource(t, dir+"/tree", yarn.ResourceFile, yarn.VisibilityPublic), "launch-failed", "not publicly accessible", dir+"/tree/closed is")

	private.Modified = private.Modified.Add(time.Millisecond)
	s.mustFail(t, "ann", private, "resource-changed")
	private.URL.Host, private.URL.Path = "", dir+"/absent"
	s.mustFail(t, "ann", private, "resource-missing", h.URL+dir+"/absent")
}

func testFailover(t *testing.T, h *stock.HDFS, ann files.System, dir string) {
	content := noise(9 << 20)
	must(t, ann.MakeDirs(t.Context(), dir, 0o755))
	failedOver := false
	must(t, ann.Write(t.Context(), dir+"/file", 0o644, func(to io.Writer) error {
		if err := writing(content[:3<<20])(to); err != nil {
			return err
		}
		if !failedOver {
			failOver(t, h)
			failedOver = true
		}
		return writing(content[3<<20:])(to)
	}))
	wantNames(t, ann, dir, "file")

	reader, err := ann.Read(t.Context(), dir+"/file", 0, files.Rest)
	must(t, err)
	start := make([]byte, 1000)
	_, err = io.ReadFull(reader, start)
	must(t, err)
	failOver(t, h)
	rest, err := io.ReadAll(reader)
	must(t, errors.Join(err, reader.Close()))
	if !bytes.Equal(append(start, rest...), content) {
		t.Error("other bytes were read across the failover")
	}
}

// A NameNode that is made active again loses a thread to an exception, which belongs in its log and not in the reply.
func failOver(t *testing.T, h *stock.HDFS) {
	t.Helper()
	if reply := h.Run(t, "failover"); reply != "" {
		t.Errorf("the failover printed:\n%s", reply)
	}
}

// testObserver also has a second name service, whose NameNodes are the first's in another order, after one that is down.
func testObserver(t *testing.T, h *stock.HDFS) {
	h.Run(t, "observe")
	site := h.Settings.With(stock.Settings{"dfs.nameservices": "stock,other", "dfs.ha.namenodes.other": "down,nn1,nn2"})
	for _, kind := range []string{"dfs.namenode.rpc-address", "dfs.namenode.http-address"} {
		site[kind+".other.down"], site[kind+".other.nn1"], site[kind+".other.nn2"] = stock.ReserveAddress(t, "127.0.0.1"), site[kind+".stock.nn1"], site[kind+".stock.nn2"]
	}
	other := open(t, site, "ann", "hdfs://other")
	for _, name := range []string{"/plain/observed", "/striped/observed"} {
		put(t, other, name, []byte("observed"))
		wantContent(t, other, name, 0, files.Rest, []byte("observed"))
	}
}

func testEncryptionZone(t *testing.T, h *stock.HDFS, ann files.System) {
	must(t, ann.MakeDirs(t.Context(), "/plain/zone", 0o755))
	h.Run(t, "encrypt", "/plain/zone")
	put(t, ann, "/plain/clear", []byte("secret"))
	h.Run(t, "dfs", "-cp", "/plain/clear", "/plain/zone/file")
	_, err := read(t.Context(), ann, "/plain/zone/file", 0, files.Rest)
	wantError(t, "reading", err, errors.ErrUnsupported)
	must(t, ann.MakeDirs(t.Context(), "/plain/zone/below", 0o755))
	err = ann.Write(t.Context(), "/plain/zone/below/new", 0o644, writing([]byte("secret")))
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "encryption zone") {
		t.Errorf("writing: %v", err)
	}
	wantNames(t, ann, "/plain/zone/below")
}

// A DataNode that cannot read a block agrees to send it, and then hangs up.
func testDamagedBlock(t *testing.T, h *stock.HDFS, ann files.System) {
	put(t, ann, "/plain/damaged", noise(1<<20))
	h.Run(t, "damage", "/plain/damaged")
	once := open(t, h.Settings.With(stock.Settings{"bobbin.files.retry-ms": "0"}), "ann", h.URL)
	_, err := read(t.Context(), once, "/plain/damaged", 0, files.Rest)
	if !errors.Is(err, files.ErrUnavailable) || !strings.Contains(err.Error(), "no DataNode gave") {
		t.Error(err)
	}
}

func testDataNodeDown(t *testing.T, h *stock.HDFS, ann files.System) {
	content := noise(9 << 20) // enough blocks for each DataNode to have some
	put(t, ann, "/plain/before", content)
	put(t, ann, "/striped/before", content)
	h.Run(t, "stop-datanode", "0")
	for _, dir := range []string{"/plain", "/striped"} {
		wantContent(t, ann, dir+"/before", 0, files.Rest, content)
		put(t, ann, dir+"/after", content)
		wantContent(t, ann, dir+"/after", 0, files.Rest, content)
	}
}
