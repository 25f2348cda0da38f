package rm

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestARestartKeepsApplicationsKeysAndContainers(t *testing.T) {
	f := newFixture(t, func(s *config.ResourceManager) { s.SchedulingWait = time.Hour })
	before := f.join(someNode)
	attempt, amrm, am := f.unmanagedAM()
	held := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: askForOne()}).GetAllocatedContainers()[0]
	killed := f.run(yarn.Submission{Name: "killed", Tags: []string{"Nightly"}, Unmanaged: true, Lifetime: time.Hour})
	f.end(killed)
	killedReport := f.report(killed).Yarn()

	f.restart()
	if diff := cmp.Diff(killedReport, f.report(killed).Yarn()); diff != "" || !strings.HasSuffix(killedReport.Diagnostics, "enough") {
		t.Errorf("the report with %q changed:\n%s", killedReport.Diagnostics, diff)
	}
	if id := f.newSubmission(yarn.Submission{}).GetApplicationId().Yarn(); id.ClusterTimestamp <= killed.ClusterTimestamp {
		t.Errorf("%s does not follow %s", id, killed)
	}

	am = f.dialAsAM(amrm)
	_, err := protocol.Allocate.Call(t.Context(), am, &pb.AllocateRequest{ResponseId: new(int32(1))})
	wantRefusal(t, err, yarn.ErrNotRegistered, attempt.String())
	call(t, protocol.RegisterAM, am, &pb.RegisterAMRequest{})

	f.join(yarn.NodeID{Host: "127.0.0.1", Port: 2})
	if early := call(t, protocol.Allocate, am, &pb.AllocateRequest{Ask: askForOne()}).GetAllocatedContainers(); len(early) > 0 {
		t.Errorf("%v was granted before the roster was back", early)
	}
	after := f.join(someNode, &pb.NodeContainer{ContainerId: held.GetId(), ContainerState: pb.FromContainerState(yarn.ContainerRunning), Resource: held.GetResource()})
	if !bytes.Equal(before.GetNmTokenMasterKey().GetBytes(), after.GetNmTokenMasterKey().GetBytes()) || after.GetRmIdentifier() <= before.GetRmIdentifier() {
		t.Error("want the same key, and a later identifier")
	}
	granted := call(t, protocol.Allocate, am, &pb.AllocateRequest{ResponseId: new(int32(1))}).GetAllocatedContainers()
	if len(granted) != 1 || granted[0].Yarn().ID.Epoch != 1 || f.report(attempt.Application).Yarn().Usage.Containers != 2 {
		t.Errorf("want one container of epoch 1 beside the old one, got %v", granted)
	}
}

func TestAWaitingApplicationIsLaunchedAfterARestart(t *testing.T) {
	f := newFixture(t)
	var credentials token.Credentials
	credentials.Add("hdfs", yarn.Token{Identifier: []byte("i"), Password: []byte("p"), Kind: "HDFS_DELEGATION_TOKEN"})
	id := f.run(yarn.Submission{AMSize: yarn.Resources{MemoryMiB: 1300}, AMLaunch: yarn.LaunchContext{Commands: []string{"true"}, Credentials: credentials.Marshal()}})
	f.restart()

	pad := f.newLaunchPad(yarn.ErrNodeNotReady)
	joined := f.join(pad.id)
	start := <-pad.starts
	launch, signed := start.GetContainerLaunchContext().Yarn(), start.GetContainerToken().Yarn()
	grant, err := token.ParseContainer(signed.Identifier)
	must(t, err)
	if key := (token.Key{Secret: joined.GetContainerTokenMasterKey().GetBytes()}); !key.Signed(signed) ||
		!grant.IsAM || grant.User != "alice" || grant.Resources.MemoryMiB != 2048 || grant.RMIdentifier != joined.GetRmIdentifier() {
		t.Errorf("the container token says %+v", grant)
	}
	if launch.Commands[0] != "true" || launch.Env["APPLICATION_WEB_PROXY_BASE"] != "/proxy/"+id.String() {
		t.Errorf("launched %q with %q", launch.Commands, launch.Env)
	}
	credentials, err = token.ParseCredentials(launch.Credentials)
	must(t, err)
	if _, kept := credentials.Find("HDFS_DELEGATION_TOKEN"); !kept {
		t.Error("the submitter's token is gone")
	}
	amrm, _ := credentials.Find(token.KindAMRM)
	call(t, protocol.RegisterAM, f.dialAsAM(amrm), &pb.RegisterAMRequest{})

	f.end(id)
	if _, err := f.archive.Launch(id); err == nil {
		t.Error("the launch context outlives its application")
	}
}

func TestADamagedRecordCostsOneApplication(t *testing.T) {
	f := newFixture(t)
	f.run(yarn.Submission{Name: "doomed", Unmanaged: true})
	f.run(yarn.Submission{Name: "sound", Unmanaged: true})
	f.stop()
	path := filepath.Join(f.settings.StateDir, "state.db")
	file, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.ReplaceAll(file, []byte("doomed"), []byte("domed!")), 0o600))

	f.start()
	if got := f.list(&pb.ApplicationsRequest{}); got != "sound (lost record)" || !strings.Contains(f.logs.String(), `-0000000001\" is damaged`) {
		t.Errorf("lists %q, and logs:\n%s", got, f.logs.String())
	}
}

func TestTheEraRisesWhenTheClockGoesBack(t *testing.T) {
	f := newFixture(t)
	era, _, err := f.archive.NextEra(time.UnixMilli(5))
	if err != nil || era.Epoch != 1 || era.Timestamp != f.era.Timestamp+1 {
		t.Errorf("after %+v comes %+v, %v", f.era, era, err)
	}
}
