package incidents

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Logs are wanted just after the end. The user gets them whole, or hears which node is outstanding, or when and why they were deleted.

// padding prints a line that is longer than what a node searches at each end of a log when its container ends.
const (
	paddingBytes = 1_100_000
	padding      = `head -c 1099999 /dev/zero | tr '\0' x; echo`
)

const allUploaded = `"status":"SUCCEEDED","outstanding":\[\]`

func TestLogsAreWholeAcrossTheUpload(t *testing.T) {
	t.Parallel()
	const overflow = "java.lang.StackOverflowError\n"
	s := startLogSite(t, true, stock.Settings{"yarn.nodemanager.log-aggregation.compression-type": "gz", "yarn.resourcemanager.max-completed-applications": "1"})
	mend := s.breakStore()
	id, containers, finish := s.run("echo first", "seq 20000; { "+padding+"; printf '"+overflow+"'; "+padding+"; } >&2; exit 3")
	whole, _, _ := s.logs(id, "--raw")
	whole = strings.Join(slices.Sorted(strings.Lines(whole)), "")
	if strings.Count(whole, "\n") != 20_004 {
		t.Fatalf("while it runs there are %d lines", strings.Count(whole, "\n"))
	}
	finish()
	s.want(0, whole, "", id)
	s.awaitUploads(id, `(cannot upload.*){2}`)
	s.want(0, whole, fmt.Sprintf("node %s .*upload.*: .*not a directory", containers[1].Node), id)
	if page := s.get(s.web + "/cluster/container/" + containers[1].ID.String() + "/logs"); !strings.Contains(page, "not a directory") {
		t.Errorf("the viewer does not say why: %s", page)
	}

	// One reader of each kind has listed the nodes' logs, and stalls on a full pipe until they have been uploaded and deleted.
	var stalled []func()
	for _, how := range []string{"", "--follow"} {
		cmd := s.command(containers[1].ID, "--json", how)
		pipe, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		printed := bufio.NewReader(pipe)
		_, err = printed.Peek(1)
		must(t, err)
		stalled = append(stalled, func() {
			text, _ := io.ReadAll(printed)
			if err := cmd.Wait(); err != nil || strings.Count(string(text), `"file":"stdout"`) != 20_000 || !strings.HasSuffix(string(text), `"text":"20000"}`+"\n") {
				t.Errorf("logs %s across the upload: %v, after %d lines", how, err, strings.Count(string(text), "\n"))
			}
		})
	}
	mend()
	stock.Await(t, "the uploads", func() bool {
		s.want(0, whole, "", id)
		return regexp.MustCompile(allUploaded).MatchString(s.get(s.web + "/api/v1/applications/" + id.String() + "/uploads"))
	})
	for _, resume := range stalled {
		resume()
	}
	s.want(0, whole, "^$", id)

	link := fmt.Sprintf("http://%s/node/containerlogs/%s/%s/stdout?start=-6", containers[1].NodeHTTPAddress, containers[1].ID, config.UserName())
	if got := s.get(link); got != "20000\n" {
		t.Errorf("the link to the node gives %q", got)
	}
	must(t, s.second.Close())
	s.want(0, whole, "^$", id)
	stock.Await(t, "why to quote the store", func() bool {
		return slices.ContainsFunc(s.Why(t, id.String()).Findings, func(f explain.Finding) bool {
			return slices.ContainsFunc(f.Quotes, func(q explain.Quote) bool { return q.File == "stderr" && q.Text+"\n" == overflow })
		})
	})

	next := drive.Submit(t, s.client, yarn.Submission{Unmanaged: true})
	must(t, s.client.Kill(t.Context(), next, ""))
	stock.Await(t, "the ResourceManager to forget it", func() bool {
		_, err := s.client.Application(t.Context(), id)
		return errors.Is(err, yarn.ErrApplicationNotFound)
	})
	s.want(0, whole, `^[^\n]*does not know[^\n]*\n$`, id)
	s.want(0, "first\n", "does not know", id, "-am 1")
	for path, want := range map[string]string{
		"/cluster/app/" + id.String():                                                     "aggregated logs",
		"/cluster/app/" + id.String() + "/logs":                                           containers[1].ID.String(),
		"/api/v1/containers/" + containers[1].ID.String() + "/logs/stdout/search?q=19999": `"text":"19999"`,
		"/api/v1/containers/" + containers[1].ID.String() + "/clues":                      "stack-overflow",
	} {
		if got := s.get(s.web + path); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s: %s", path, want, got)
		}
	}

	s.StopRM()
	s.want(0, whole, "reading only the aggregated logs", id)
	s.want(1, "", "(?s)cannot reach.*nor were aggregated logs found", next)
	log, err := s.client.OpenLog(t.Context(), containers[1].NodeHTTPAddress, containers[1].ID, "stderr", paddingBytes)
	must(t, err)
	if text, err := io.ReadAll(log); errors.Join(err, log.Close()) != nil || !strings.HasPrefix(string(text), overflow) || len(text) != len(overflow)+paddingBytes {
		t.Errorf("the library reads %.100q, %v", text, err)
	}
}

func TestADeadNodeIsNamed(t *testing.T) {
	t.Parallel()
	for aggregate, more := range map[bool]string{false: "", true: `; it did not upload its logs within yarn.log-aggregation-status.time-out.ms \(TIME_OUT\)`} {
		s := startLogSite(t, aggregate, stock.Settings{config.UploadTimeoutKey: "1"})
		mend := s.breakStore()
		id, containers, finish := s.run("echo first", "echo second")
		must(t, s.second.Close())
		mend()
		if finish(); aggregate {
			s.awaitUploads(id, fmt.Sprintf(`"status":"TIME_OUT","outstanding":\[{"node":"%s"[^}]*}\]`, containers[1].Node))
		}
		s.want(1, "first\n", fmt.Sprintf("missing the logs of %s: node %s did not answer: [^;]*%s.*; the ResourceManager has it as SHUTDOWN", containers[1].ID, containers[1].Node, more), id)
	}
}

func TestDeletedLogsAreAccountedFor(t *testing.T) {
	t.Parallel()
	for aggregate, setting := range map[bool]string{false: "yarn.nodemanager.log.retain-seconds", true: config.RemoteRetentionKey} {
		s := startLogSite(t, aggregate, stock.Settings{setting: "1"})
		id, containers, finish := s.run("echo first", "echo second")
		if finish(); aggregate {
			s.awaitUploads(id, allUploaded)
		}
		stock.Await(t, "the logs to go", func() bool {
			_, said, status := s.logs(id)
			return status == 255 && strings.Count(said, setting) >= 2
		})
		account := `until .*20\d\d-\d\d-\d\d \d\d:\d\d:\d\d UTC.* then deleted.*` + setting
		s.want(255, "", account, id)
		if got := s.get(s.web + "/api/v1/containers/" + containers[0].ID.String() + "/logs"); !regexp.MustCompile(account).MatchString(got) {
			t.Errorf("the viewer is told: %s", got)
		}
	}
}

// The store takes connections and says nothing. Only the second node, which has settings of its own, can upload.
func TestAStoreThatHangsHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, silent.Close()) })
	s := startLogSite(t, true, stock.Settings{config.RemoteLogDirKey: "hdfs://" + silent.Addr().String() + "/logs"})
	s.second = s.AddNode(map[string]string{"yarn.nodemanager.resource.memory-mb": "8192", config.RemoteLogDirKey: "file://" + s.root})
	_, containers, finish := s.run("echo first", "{ "+padding+"; "+padding+"; } >&2; exit 3")
	finish()
	stock.Await(t, "why to answer without the store", func() bool {
		return slices.ContainsFunc(s.Why(t, containers[1].ID.String()).Unknown, func(words string) bool { return strings.Contains(words, "aggregated") })
	})
	id, _, _ := s.run("echo work", "echo goes on")
	s.want(0, "goes on\nwork\n", "^$", id)
}
