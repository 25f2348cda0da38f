package incidents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// work is what memory.Hog takes, in MiB, and for how long.
type work struct {
	inside, outside int64
	hold            time.Duration
}

// A hogSite runs memory.Hog in the place of a framework's JVM.
type hogSite struct {
	endingSite
	java []string
	// tokens is where client.NewMaster looks, for one AM at a time.
	tokens     string
	tokensLock *sync.Mutex
}

// hogJava starts a JVM with no -Xmx, and none of Hadoop's jars.
func hogJava(t *testing.T) []string {
	java := stock.Compile(t, "java/memory")[:1].ForContainers(t)
	return append(slices.DeleteFunc(java, func(word string) bool { return strings.HasPrefix(word, "-Xmx") }), "-Xms8m")
}

// run has an application succeed if the JVM does, and returns the JVM's container once the node has reported on it.
func (s hogSite) run(t *testing.T, as standIn, size, heap int64, w work) yarn.ContainerReport {
	t.Helper()
	command := fmt.Sprintf("%s -Xmx%dm -XX:MaxDirectMemorySize=4g memory.Hog %d %d %d %s 2><LOG_DIR>/stderr",
		strings.Join(s.java, " "), heap, w.inside, w.outside, w.hold.Milliseconds(), as.words)
	if as.isAM {
		return s.awaitEvidence(t, s.runAsMaster(t, size, command))
	}
	return s.awaitEvidence(t, s.runAsWorker(t, size, command))
}

func (s hogSite) awaitEvidence(t *testing.T, id yarn.ContainerID) (report yarn.ContainerReport) {
	t.Helper()
	stock.Await(t, "the evidence on "+id.String(), func() bool {
		var err error
		report, err = s.client.Container(t.Context(), id)
		must(t, err)
		return report.Evidence != nil
	})
	return report
}

func (s hogSite) runAsWorker(t *testing.T, size int64, command string) yarn.ContainerID {
	master, held := s.hold(t, 1, size)
	must(t, master.Start(t.Context(), held[0], yarn.LaunchContext{Commands: []string{command}}))
	nextEnding(t, master)
	report, err := s.client.Container(t.Context(), held[0].ID)
	must(t, err)
	outcome := yarn.FinalFailed
	if report.ExitStatus == yarn.ExitSuccess {
		outcome = yarn.FinalSucceeded
	}
	must(t, master.Finish(t.Context(), outcome, ""))
	return held[0].ID
}

// runAsMaster makes the AM's calls for it, with the token that it hands over once the JVM has done its work.
func (s hogSite) runAsMaster(t *testing.T, size int64, command string) yarn.ContainerID {
	tokens := filepath.Join(stock.OpenDir(t), "tokens")
	gate, open := closedGate(t)
	defer open()
	id := s.submit(t, "", func(s *yarn.Submission) {
		s.AMSize.MemoryMiB = size
		s.AMLaunch.Commands = []string{fmt.Sprintf(`%s && cp "$HADOOP_TOKEN_FILE_LOCATION" %[2]s.new && mv %[2]s.new %[2]s && flock -s %s true`, command, tokens, gate)}
	})
	var token []byte
	stock.Await(t, "the JVM to end", func() bool {
		app, err := s.client.Application(t.Context(), id)
		must(t, err)
		token, err = os.ReadFile(tokens)
		return err == nil || app.State.Ended()
	})
	if token != nil {
		master := s.masterWith(t, token)
		_, err := master.Register(t.Context(), yarn.Endpoint{})
		must(t, err)
		must(t, master.Finish(t.Context(), yarn.FinalSucceeded, ""))
		must(t, master.Close())
	}
	return yarn.ContainerID{Attempt: yarn.AttemptID{Application: id, Number: 1}, Sequence: 1}
}

func (s hogSite) masterWith(t *testing.T, token []byte) *client.Master {
	s.tokensLock.Lock()
	defer s.tokensLock.Unlock()
	must(t, os.WriteFile(s.tokens, token, 0o600))
	master, err := client.NewMaster(client.Config{Dir: s.ConfDir})
	must(t, err)
	return master
}

func (s hogSite) wantSuccess(t *testing.T, report yarn.ContainerReport) {
	t.Helper()
	id := report.ID.Attempt.Application
	app, err := s.client.Wait(patiently(t), id)
	must(t, err)
	if app.FinalStatus != yarn.FinalSucceeded {
		t.Fatalf("it did not run: %+v", s.Why(t, id.String()).Findings)
	}
}
