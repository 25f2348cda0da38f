package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// evidenceOf asks as an RM or an AM does, of a container that is live or has just ended.
func (r *rig) evidenceOf(id yarn.ContainerID) *yarn.Evidence {
	r.Helper()
	reply, err := protocol.GetContainerStatuses.Call(r.Context(), r.am(), &pb.ContainerIDs{ContainerId: ids(id)})
	must(r, err, protocol.FirstFailure(reply.GetFailedRequests()))
	return reply.Status[0].Evidence.Yarn()
}

func TestEvidenceHasTheCommandAndItsEmptyVariables(t *testing.T) {
	r := newRig(t).startNode()
	id := r.launch(&pb.LaunchContext{
		Command:     []string{"{{NO_JAVA}}/no/java -Xmx1g --password hush $SET", "2><LOG_DIR>/stderr"},
		Environment: map[string]string{"SET": "private"},
	})
	r.mustEnd(id, exitNotFound, "empty on node")
	e := r.evidenceOf(id)
	if e.Command != "{{NO_JAVA}}/no/java -Xmx1g --password *** $SET 2><LOG_DIR>/stderr" || !slices.Equal(e.EmptyVariables, []string{"NO_JAVA"}) {
		t.Errorf("got %+v", e)
	}
	if !e.Logs.Finished || len(e.Logs.Clues) != 1 || e.Logs.Clues[0].Kind != yarn.ClueCommandNotFound {
		t.Errorf("got %+v", e.Logs)
	}
}

func TestOnlyAFailureKeepsClues(t *testing.T) {
	r := newRig(t)
	kill := r.startDaemon()
	const complain = `echo 'Exception in thread "main" java.lang.StackOverflowError' >&2; `
	failed, succeeded := r.idle(fmt.Sprintf(`yes | head -c %d >&2; `, 4*glanceBytes)+complain+"exit 3"), r.idle(complain+"exit 0")
	kill()
	r.startDaemon()
	if e := r.evidenceOf(failed); e.EndedBy != "" || e.Logs != nil {
		t.Errorf("while it runs: %+v", e)
	}
	r.release(failed)
	r.release(succeeded)
	r.mustEnd(failed, 3)
	r.mustEnd(succeeded, 0)

	if e := r.evidenceOf(succeeded); e.Logs != nil || !strings.HasSuffix(e.Command, "exit 0") {
		t.Errorf("after a success: %+v", e)
	}
	found := r.evidenceOf(failed).Logs
	if found.Finished || len(found.Clues) != 1 || found.Clues[0].Offset != 4*glanceBytes || found.Clues[0].Thread != "main" {
		t.Errorf("after a failure: %+v", found)
	}
}

func TestProcessesShowNoSecrets(t *testing.T) {
	r := newRig(t)
	r.settings.Limits.Interval = 20 * time.Millisecond
	r.startNode()
	id := r.idle("true --password hush")
	var processes []yarn.ProcessShare
	r.await("a sample of the shell", func() bool {
		processes = r.evidenceOf(id).Processes
		return strings.Contains(fmt.Sprint(processes), "--password")
	})
	if strings.Contains(fmt.Sprint(processes), "hush") {
		t.Errorf("got %+v", processes)
	}
}

func TestTheEndOfALogShowsNoSecrets(t *testing.T) {
	r := newRig(t).startNode()
	// The last tailBytes start within the first secret.
	id := r.launch(&pb.LaunchContext{Command: []string{
		fmt.Sprintf(`printf 'token=hushhush\n%%%ds\nERROR password=hush\n' '' > <LOG_DIR>/stderr; exit 1`, tailBytes-28),
	}})
	end := r.mustEnd(id, 1, "ERROR password=***")
	if said := fmt.Sprint(end.Diagnostics, r.evidenceOf(id).Logs); strings.Contains(said, "hush") {
		t.Errorf("got %s", said)
	}
}
