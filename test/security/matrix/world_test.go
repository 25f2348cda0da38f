package matrix

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { stock.Main(m) }

const (
	marker = "PrivateMarker"
	// subjectName is no secret, unless the site filters its lists.
	subjectName = "QuarterlyFigures"
	// newNodeHost has no node but the one that the tables register, which offers too little to be given a container.
	newNodeHost = "127.0.0.2"
)

// A world is a cluster in which the owner and the stranger each run an application.
type world struct {
	t       *testing.T
	kdc     *stock.KDC
	realm   *kerberos.Site
	logins  map[string]*kerberos.Login
	cluster *testcluster.Cluster
	// addresses are by protocol.
	addresses map[string]string
	rmWeb     string
	node      yarn.NodeReport
	dir       string

	// subject is the owner's, with a container that runs and one that failed. ended failed as a whole.
	subject, theirs, ended *master
	running, failed        yarn.ContainerID
	nextMaster             yarn.Token
}

// prepare returns the settings of a cluster that is yet to start.
func prepare(t *testing.T) (*world, map[string]string) {
	t.Helper()
	w := &world{t: t, kdc: stock.StartKDC(t, ""), logins: map[string]*kerberos.Login{}, dir: t.TempDir()}
	w.realm = kerberos.NewSite(w.kdc.Conf, kerberos.Rules{MIT: true})
	settings := w.kdc.Site(t)
	maps.Copy(settings, map[string]string{
		"yarn.acl.enable": "true",
		"yarn.admin.acl":  " operators",
		"hadoop.user.group.static.mapping.overrides": admin + "=operators;" + viewer + "=auditors;" + owner + "=;" + stranger + "=",
		"hadoop.security.authorization":              "true",
		"hadoop.proxyuser." + gateway + ".users":     "*",
		"hadoop.proxyuser." + gateway + ".hosts":     "127.0.0.0/8",

		"yarn.scheduler.capacity.root.acl_administer_queue": " ",
		"yarn.scheduler.capacity.root.queues":               "default,other",
		"yarn.scheduler.capacity.root.default.capacity":     "90",
		"yarn.scheduler.capacity.root.other.capacity":       "10",
		"yarn.cluster.max-application-priority":             "10",
		"yarn.node-labels.enabled":                          "true",
		"yarn.nodemanager.resource.memory-mb":               "16384",
	})
	return w, settings
}

// locate reads the addresses of the ResourceManager whose keys have the suffix.
func (w *world) locate(confDir, suffix string) {
	address := func(port string) string {
		return drive.Setting(w.t, confDir, "yarn.resourcemanager."+port+"address"+suffix)
	}
	w.rmWeb, w.addresses = address("webapp."), map[string]string{
		protocol.Client: address(""), protocol.Master: address("scheduler."), protocol.Tracker: address("resource-tracker."),
		protocol.Admin: address("admin."), protocol.Availability: address("admin."),
	}
}

func start(t *testing.T, overrides map[string]string) *world {
	t.Helper()
	w, settings := prepare(t)
	maps.Copy(settings, overrides)
	w.cluster = testcluster.Start(t, settings)
	w.locate(w.cluster.ConfDir, "")
	w.populate()
	return w
}

func (w *world) populate() {
	w.node = call(w, w.as(owner), protocol.GetNodes, &pb.NodesRequest{}).GetNodeReports()[0].Yarn()
	w.addresses[protocol.Containers] = w.node.ID.String()

	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, marker) }))
	w.t.Cleanup(page.Close)
	w.subject = w.managed(page.URL + "/" + marker)
	w.running = w.subject.start(w.subject.grant(), w.lasting())
	w.failed = w.subject.start(w.subject.grant(), plant+"exit 1")
	w.subject.until("its container to fail", func(reply *pb.AllocateResponse) bool { return len(reply.GetCompletedContainerStatuses()) > 0 })

	w.theirs = w.unmanaged(w.as(stranger)).register()
	w.theirs.grant()
	w.ended = w.unmanaged(w.as(owner)).register()
	call(w, w.ended.caller(), protocol.FinishAM, &pb.FinishAMRequest{FinalApplicationStatus: pb.FinalStatus_FINAL_STATUS_FAILED.Enum(), Diagnostics: new(marker)})
	stock.Await(w.t, "an application to end", func() bool { return w.report(w.ended.attempt.Application).State.Ended() })
}

// plant leaves the marker in a log, as the cause of a failure, and as the name of another.
const plant = `echo java.lang.OutOfMemoryError: ` + marker + ` >$LOG_DIRS/stderr; : >$LOG_DIRS/` + marker + `; `

// lasting is a command that runs for as long as the test. It says so once its logs are written.
func (w *world) lasting() string {
	return fmt.Sprintf(`%s trap : QUIT; : >%s/$CONTAINER_ID; while [ -d %[2]s ]; do sleep 1; done`, plant, w.dir)
}

func (w *world) awaitRunning(id yarn.ContainerID) {
	stock.Await(w.t, "a container to run", func() bool {
		_, err := os.Stat(filepath.Join(w.dir, id.String()))
		return err == nil
	})
}

func launching(command string) yarn.LaunchContext {
	return yarn.LaunchContext{Commands: []string{command}, ViewACL: " auditors"}
}

func (w *world) newID() yarn.ApplicationID {
	return call(w, w.as(owner), protocol.NewApplication, &pb.Empty{}).GetApplicationId().Yarn()
}

func (w *world) submit(c caller, s yarn.Submission) yarn.ApplicationID {
	s.ID, s.Queue = w.newID(), "default"
	call(w, c, protocol.SubmitApplication, &pb.SubmitRequest{ApplicationSubmissionContext: pb.FromSubmission(s)})
	return s.ID
}

func (w *world) report(id yarn.ApplicationID) yarn.ApplicationReport {
	return call(w, w.as(admin), protocol.GetApplication, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(id)}).GetApplicationReport().Yarn()
}

func (w *world) unmanaged(c caller) *master {
	id := w.submit(c, yarn.Submission{Unmanaged: true, AMLaunch: launching("")})
	var report *pb.ApplicationReport
	stock.Await(w.t, "an AMRM token", func() bool {
		report = call(w, c, protocol.GetApplication, &pb.ApplicationRequest{ApplicationId: pb.FromApplicationID(id)}).GetApplicationReport()
		return report.GetAmRmToken() != nil
	})
	return &master{w: w, attempt: report.GetCurrentApplicationAttemptId().Yarn(), amrm: report.GetAmRmToken().Yarn()}
}

// managed has a real ApplicationMaster's container, which hands its token to the test.
func (w *world) managed(trackingURL string) *master {
	handed := filepath.Join(w.dir, "tokens")
	command := fmt.Sprintf(`cp $HADOOP_TOKEN_FILE_LOCATION %s.new; mv %[1]s.new %[1]s; %s`, handed, w.lasting())
	id := w.submit(w.as(owner), yarn.Submission{Name: subjectName, AMSize: small, AMLaunch: launching(command)})
	var file []byte
	stock.Await(w.t, "the ApplicationMaster to start", func() bool {
		file, _ = os.ReadFile(handed)
		return file != nil
	})
	credentials, err := token.ParseCredentials(file)
	must(w.t, err)
	amrm, _ := credentials.Find(token.KindAMRM)
	return (&master{w: w, attempt: yarn.AttemptID{Application: id, Number: 1}, amrm: amrm}).registerAt(marker, trackingURL)
}

// A filling is the values of one call's $NAMES.
type filling struct {
	*world
	// fresh is the application that was made for the call to change, and before how it stood.
	fresh  *master
	before string
}

// standing is all that a call may change.
func (f *filling) standing() string {
	r := f.report(f.fresh.attempt.Application)
	return fmt.Sprint(r.State.Ended(), r.Attempt, r.Queue, r.Priority, r.Deadline)
}

func (f *filling) changed() *bool {
	if f.fresh == nil {
		return nil
	}
	return new(f.standing() != f.before)
}

// value gives a name's text for HTTP, and its message for RPC.
func (f *filling) value(name string) (string, proto.Message) {
	application := func(id yarn.ApplicationID) (string, proto.Message) { return id.String(), pb.FromApplicationID(id) }
	attempt := func(id yarn.AttemptID) (string, proto.Message) { return id.String(), pb.FromAttemptID(id) }
	container := func(id yarn.ContainerID) (string, proto.Message) { return id.String(), pb.FromContainerID(id) }
	node := func(id yarn.NodeID) (string, proto.Message) { return id.String(), pb.FromNodeID(id) }
	if strings.HasPrefix(name, "FRESH") {
		f.fresh = f.unmanaged(f.as(owner))
		f.before = f.standing()
	}
	switch name {
	case "APP":
		return application(f.subject.attempt.Application)
	case "ENDED":
		return application(f.ended.attempt.Application)
	case "FRESH":
		return application(f.fresh.attempt.Application)
	case "NEW_ID":
		return application(f.newID())
	case "ATTEMPT":
		return attempt(f.subject.attempt)
	case "ENDED_ATTEMPT":
		return attempt(f.ended.attempt)
	case "FRESH_ATTEMPT":
		return attempt(f.fresh.attempt)
	case "RUNNING":
		return container(f.running)
	case "FAILED":
		return container(f.failed)
	case "SPARE":
		return container(f.spare())
	case "GRANT":
		return "", f.subject.grant().GetContainerToken()
	case "INCREASE":
		return "", f.subject.increase(f.spare())
	case "NODE":
		return node(f.node.ID)
	case "NEW_NODE":
		return node(yarn.NodeID{Host: newNodeHost, Port: 1})
	case "DELEGATION":
		issued := f.delegationToken(f.as(owner))
		return token.Encode(issued.Yarn()), issued
	}
	f.t.Fatalf("$%s stands for nothing", name)
	return "", nil
}
