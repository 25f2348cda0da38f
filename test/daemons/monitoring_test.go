package daemons

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// awaitReply waits for a status, and a body that has every one of some texts.
func awaitReply(t *testing.T, url string, status int, texts ...string) (body string) {
	t.Helper()
	want := "a reply"
	defer func() {
		if want != "" {
			t.Logf("%s lacks %s:\n%s", url, want, body)
		}
	}()
	stock.Await(t, url, func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return false
		}
		defer response.Body.Close() //nolint:errcheck // only read
		read, _ := io.ReadAll(response.Body)
		body, want = string(read), http.StatusText(status)
		for _, text := range texts {
			if !strings.Contains(body, text) {
				want = text
				return false
			}
		}
		return response.StatusCode == status
	})
	want = ""
	return body
}

func TestMetricsHealthAndReadiness(t *testing.T) {
	t.Parallel()
	site := writeSite(t)
	node := "http://" + start(t, "nodemanager", "--conf", site, "-Dyarn.nodemanager.resource.cpu-vcores=3",
		"-Dyarn.nodemanager.aux-services=mapreduce_shuffle", "-Dmapreduce.shuffle.port=0").await(`node started.* web=(\S+)`)[0]
	awaitReply(t, node+"/api/v1/health", 200, `{"problems":[]}`)
	awaitReply(t, node+"/api/v1/ready", 503, "no active ResourceManager")
	manager := start(t, "resourcemanager", "--conf", site)
	rm := "http://" + manager.await(`resourcemanager started.* web=(\S+)`)[0]
	awaitReply(t, node+"/api/v1/ready", 200)
	awaitReply(t, rm+"/api/v1/ready", 200)

	c := drive.Connect(t, site)
	submit := func(memory int64, command ...string) {
		launch, err := client.Command(command, nil)
		must(t, err)
		drive.Submit(t, c, yarn.Submission{AMSize: yarn.Resources{MemoryMiB: memory, VCores: 1}, AMLaunch: launch, MaxAttempts: 1})
	}
	submit(128, "false")
	awaitReply(t, rm+"/metrics", 200, `bobbin_queue_applications_ended_total{leaf="true",queue="root.default",state="failed"} 1`)
	submit(256, "sleep", "600")
	submit(128, "true")
	submit(384, "true")

	const share = `{never="false",queue="root.default",reason="am-share"} `
	scrapes := []string{
		awaitReply(t, rm+"/metrics", 200,
			"bobbin_rm_active 1", "bobbin_cluster_capacity_vcores 3", `bobbin_cluster_nodes{state="RUNNING"} 1`, "bobbin_cluster_capacity_memory_bytes 1.073741824e+09",
			`bobbin_queue_used_memory_bytes{label="",leaf="false",queue="root"} 2.68435456e+08`,
			"bobbin_waiting_applications"+share+"2", "bobbin_waiting_memory_bytes"+share+"5.36870912e+08",
			`bobbin_rm_containers_ended_total{status="failed"} 1`, `bobbin_rm_containers_ended_total{status="-104"} 0`,
			`bobbin_rm_rpc_duration_seconds_count{method="submitApplication"} 4`),
		awaitReply(t, node+"/metrics", 200,
			"bobbin_node_registered 1", "bobbin_node_offered_vcores 3", "bobbin_node_containers 1", "bobbin_node_granted_memory_bytes 2.68435456e+08",
			`bobbin_node_containers_ended_total{status="failed"} 1`, `bobbin_node_rpc_duration_seconds_count{method="startContainers"} 2`),
	}
	manager.signal(syscall.SIGTERM)
	awaitReply(t, node+"/metrics", 200, "bobbin_node_registered 0", "bobbin_node_healthy 1")

	for _, file := range []string{"../../deploy/alerts.yml", "../../docs/monitoring.md"} {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, name := range regexp.MustCompile(`bobbin_[a-z_]+`).FindAllString(string(text), -1) {
			if !strings.Contains(scrapes[0]+scrapes[1], "\n"+name) {
				t.Errorf("%s names %s, which neither daemon has", file, name)
			}
		}
	}
	for _, scrape := range scrapes {
		lint := stock.Promtool(t, "check", "metrics")
		lint.Stdin = strings.NewReader(scrape)
		stock.Output(t, lint)
	}
}

func TestAStandbyIsHealthyButNotReady(t *testing.T) {
	t.Parallel()
	cluster := stock.StartHACluster(t, stock.HAOptions{})
	active, standby := cluster.AwaitRoles(t)
	awaitReply(t, "http://"+active.WebAddress+"/api/v1/ready", 200)
	awaitReply(t, "http://"+standby.WebAddress+"/api/v1/ready", 503, "is a standby")
	if scrape := awaitReply(t, "http://"+standby.WebAddress+"/metrics", 200, "bobbin_rm_active 0", "bobbin_rm_healthy 1"); strings.Contains(scrape, "bobbin_cluster") {
		t.Errorf("a sum over both would count the cluster twice:\n%s", scrape)
	}
}
