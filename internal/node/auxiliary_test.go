package node

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/writable"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

const shuffleName, jobKey = "mapreduce_shuffle", "the job's key"

var jobToken = map[string][]byte{shuffleName: writable.AppendStrings(nil, []byte("job"), []byte(jobKey), nil, nil)}

func (r *rig) withShuffle() (port int) {
	address, err := net.ResolveTCPAddr("tcp", stock.ReserveAddress(r, "127.0.0.1"))
	must(r, err)
	r.settings.Shuffle = []config.ShuffleService{{
		Name: shuffleName, Address: config.Address{Host: "127.0.0.1", Port: address.Port}, MaxConnections: 10, MapReduce: &config.MapReduceShuffle{},
	}}
	return address.Port
}

func (r *rig) fetchOutput(port int) (status int, body string) {
	target := "/mapOutput?reduce=0&map=m&job=" + strings.Replace(app.String(), "application", "job", 1)
	mac := hmac.New(sha1.New, []byte(jobKey))
	fmt.Fprint(mac, port, target)
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, fmt.Sprint("http://127.0.0.1:", port, target), nil)
	must(r, err)
	request.Header = http.Header{"Name": {"mapreduce"}, "Version": {"1.0.0"}, "Urlhash": {base64.StdEncoding.EncodeToString(mac.Sum(nil))}}
	response, err := http.DefaultClient.Do(request)
	must(r, err)
	text, err := io.ReadAll(response.Body)
	must(r, err, response.Body.Close())
	return response.StatusCode, string(text)
}

func TestShuffleOutlastsItsContainerAndTheNodeButNotTheApplication(t *testing.T) {
	r := newRig(t).lively()
	port := r.withShuffle()
	kill := r.startDaemonWith(Options{})
	var index []byte
	for _, n := range []uint64{0, 4, 4} {
		index = binary.BigEndian.AppendUint64(index, n)
	}
	must(t, os.WriteFile(filepath.Join(r.dir, "index"), binary.BigEndian.AppendUint64(index, uint64(crc32.ChecksumIEEE(index))), 0o644))
	launch := bash(`echo $NM_AUX_SERVICE_mapreduce_shuffle; cd ${LOCAL_DIRS##*,} && mkdir -p output/m && cd output/m && ` +
		`printf data >file.out && cp ` + r.dir + `/index file.out.index`)
	launch.ServiceData = jobToken
	grant := r.grant()
	reply, err := protocol.StartContainers.Call(t.Context(), r.am(), &pb.StartContainersRequest{
		StartContainerRequest: []*pb.ContainerStart{{ContainerToken: pb.FromToken(r.sign(grant)), ContainerLaunchContext: launch}},
	})
	must(t, err, protocol.FirstFailure(reply.GetFailedRequests()))
	r.mustEnd(grant.ID, 0)
	metadata := binary.BigEndian.AppendUint32(nil, uint32(port))
	if told, inherited := reply.ServicesMetaData[shuffleName], r.log(grant.ID, "stdout"); string(told) != string(metadata) || inherited != base64.StdEncoding.EncodeToString(metadata)+"\n" {
		t.Errorf("port %d was given to the AM as %x and to the container as %q", port, told, inherited)
	}

	kill()
	r.startDaemonWith(Options{})
	if status, body := r.fetchOutput(port); status != http.StatusOK || !strings.HasSuffix(body, "data") {
		t.Errorf("after a restart: %d %q", status, body)
	}
	r.order(cleanUpOf(app))
	if status, body := r.fetchOutput(port); status != http.StatusUnauthorized {
		t.Errorf("after the application's end: %d %q", status, body)
	}
}

func TestNotesGoWithTheirApplication(t *testing.T) {
	r := newRig(t).lively()
	r.withShuffle()
	r.startNode()
	r.launch(bash("true"))
	if _, found := r.node.auxiliary.find(shuffleName, app); found {
		t.Error("the service has an application that gave it nothing")
	}
	r.launch(&pb.LaunchContext{ServiceData: jobToken})
	served, _ := r.node.auxiliary.find(shuffleName, app)
	must(t, served.Notes.Put(t.Context(), "name", []byte("value")))
	if value, err := served.Notes.Get("name"); string(value) != "value" {
		t.Errorf("the note is %q (%v)", value, err)
	}

	r.order(cleanUpOf(app))
	<-served.Life.Done()
	if served.Notes.Put(t.Context(), "late", nil) == nil {
		t.Error("a finished application took a note")
	}
	must(t, r.node.journal.Wait(t.Context(), r.node.journal.Last()))
	if left, err := r.node.db.LastKey(noteKeys); left != "" || err != nil {
		t.Errorf("%s is left (%v)", left, err)
	}
}

func TestATakenPortCostsOnlyItsService(t *testing.T) {
	r := newRig(t)
	other, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", r.withShuffle()))
	must(t, err)
	t.Cleanup(func() { must(t, other.Close()) })
	r.startNode().mustEnd(r.launch(bash("true")), 0)
	r.mustBe(r.tryStart(r.am(), r.sign(r.grant()), &pb.LaunchContext{ServiceData: jobToken}).container, ".InvalidAuxServiceException", "runs no auxiliary services")
}

func TestServiceDataThatCannotBeUsedIsRefused(t *testing.T) {
	r := newRig(t)
	r.withShuffle()
	am := r.startNode().am()
	start := func(service string, data []byte) error {
		return r.tryStart(am, r.sign(r.grant()), &pb.LaunchContext{ServiceData: map[string][]byte{service: data}}).container
	}
	r.mustBe(start("tez_shuffle", nil), ".InvalidAuxServiceException", "tez_shuffle does not exist: this node runs only mapreduce_shuffle")
	r.mustBe(start(shuffleName, []byte("junk")), ".YarnException", "not a job's token")
	r.mustBe(start(shuffleName, make([]byte, maxServiceData+1)), ".YarnException", "larger than 16 KiB")
}
